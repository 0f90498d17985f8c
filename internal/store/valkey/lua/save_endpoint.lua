-- Stores an endpoint's record if it succeeds the stored one.
local id, version, stamp = text(), number(), text()
local record = {version = version, raw = text(), keys = {}, tags = {''}}
for i = 1, number() do record.keys[i] = text() end
while more() do table.insert(record.tags, text()) end

local old = loadEndpoint(id) or NO_ENDPOINT
if version ~= old.version + 1 then return emit('changed') end
for _, key in ipairs(record.keys) do
  local owner = call('HGET', base .. 'endpoint_keys', key)
  if owner and owner ~= id and peekEndpoint(owner) then return emit('taken') end
end

removeEndpoint(id, old)
for _, key in ipairs(record.keys) do call('HSET', base .. 'endpoint_keys', key, id) end
for _, tag in ipairs(record.tags) do call('ZADD', base .. 'tagged:' .. tag, 0, id) end
call('HSET', base .. 'endpoints', id, encode(id, record))
announce(id, stamp)
return emit('saved')
