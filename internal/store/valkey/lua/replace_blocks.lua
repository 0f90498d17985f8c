-- Removes blocks, and stores another unless that is empty. If one is gone it changes nothing.
local name, last, data = text(), number(), text()
local old = {}
while more() do
  table.insert(old, text())
  if call('HEXISTS', BLOCKS, old[#old]) == 0 then return emit('gone') end
end
if #old == 0 and excess(#data) > 0 then return emit('full') end
for _, gone in ipairs(old) do removeBlock(gone) end
if data ~= '' then
  putBlock(name, data)
  call('SET', base .. 'history_end', whole(math.max(lastNumber(), last)))
end
return out
