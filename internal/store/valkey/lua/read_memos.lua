-- Returns the data under each key, or the key and the data of a page of memos.
if text() == 'keys' then
  while more() do emit(loadMemo(text())) end
  return out
end

local from, to, left = '[' .. text(), '(' .. text(), number()
while left > 0 do
  local keys = call('ZRANGE', memoKeys, from, to, 'BYLEX', 'LIMIT', 0, left)
  if #keys == 0 then break end
  for _, key in ipairs(keys) do
    local data = loadMemo(key)
    if data ~= '' then
      emit(key, data)
      left = left - 1
    end
  end
  from = '(' .. keys[#keys]
end
return out
