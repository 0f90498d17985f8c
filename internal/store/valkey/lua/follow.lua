-- Has a receipt follow the state of a job in another shard. With a token, it turns that claim into the receipt.
local id, state, d, token = text(), text(), readMarks(), text()
if token ~= '' then accept(id, d, token) else follow(id, d, state) end
return out
