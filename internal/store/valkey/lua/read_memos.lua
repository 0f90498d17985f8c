-- Returns the data under each key, or the key and the data of a page of memos.
if text() == 'keys' then
  local keys = {}
  while more() do keys[#keys + 1] = text() end
  for _, data in ipairs(loadMemos(keys)) do emit(data) end
  return out
end

local from, to, left = '[' .. text(), '(' .. text(), number()
while left > 0 do
  local keys = call('ZRANGEBYLEX', memoKeys, from, to, 'LIMIT', 0, left)
  local isLast = #keys < left
  for _, key in ipairs(keys) do
    local data = dataOf(key, call('HGET', memos, key))
    if data ~= '' then
      emit(key, data)
      left = left - 1
    end
  end
  if isLast then break end
  from = '(' .. keys[#keys]
end
return out
