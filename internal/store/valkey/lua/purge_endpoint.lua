-- Erases an endpoint's record.
local id, stamp = text(), text()
removeEndpoint(id, peekEndpoint(id) or NO_ENDPOINT)
announce(id, stamp)
return out
