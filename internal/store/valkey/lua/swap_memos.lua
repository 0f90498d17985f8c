-- Replaces memos, if each has the data that the caller has read.
local swaps = {}
while more() do
  local key, old, new = text(), text(), text()
  if loadMemo(key) ~= old then return emit('changed') end
  swaps[#swaps + 1] = {key, new}
end

for _, swap in ipairs(swaps) do
  local key, new = swap[1], swap[2]
  if new == '' then
    call('HDEL', memos, key)
    call('ZREM', memoKeys, key)
  else
    call('HSET', memos, key, new .. trailer(key, new))
    call('ZADD', memoKeys, 0, key)
  end
end
return out
