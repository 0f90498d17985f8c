-- Erases an endpoint's receipts from a stretch of keys, and returns the next cursor.
local cursor, tag = text(), text()

local function purge(name)
  local perBody = string.sub(name, 1, 1) == 'B'
  local mark = perBody and openPerBody(string.sub(name, 2, 17), string.sub(name, 18)) or open(name)
  for _, entry in ipairs(mark) do
    if entry[ENDPOINT] == tag and entry[KIND] ~= CLAIM then entry[EXPIRES], entry[GUARD_EXPIRES] = 0, 0 end
  end
  save(mark)
end

for _, name in ipairs(scan(cursor, '[IBGN]*')) do
  -- Most are other endpoints', and need not be unpacked.
  if string.find(call('GET', base .. name) or '', tag, 1, true) then purge(name) end
end
return out
