-- Replaces memos, if each has the data that the caller has read.
local keys, olds, news = {}, {}, {}
while more() do
  local i = #keys + 1
  keys[i], olds[i], news[i] = text(), text(), text()
end
for i, data in ipairs(loadMemos(keys)) do
  if data ~= olds[i] then return emit('changed') end
end

for i, key in ipairs(keys) do
  local new = news[i]
  if new == '' then
    call('HDEL', memos, key)
    call('ZREM', memoKeys, key)
  else
    call('HSET', memos, key, new .. trailer(key, new))
    call('ZADD', memoKeys, 0, key)
  end
end
return out
