-- Converts one batch of what format 1 has left in a shard. That listed new jobs in fresh, and some that may be tried
-- early in suspects. It also kept a replayed job in the shard of its receipt, and named its endpoint in guests there.
-- Returns the bound on queues to go on from, or nothing at the end, how many jobs it listed anew, and rows to move.
local from, batch = text(), number()
local converted = 0
local queues = call('ZRANGE', base .. 'queues', from, '+', 'BYLEX', 'LIMIT', 0, batch)
for _, queue in ipairs(queues) do
  for _, set in ipairs({'fresh', 'suspects'}) do
    local popped = call('ZPOPMIN', of(queue, set), batch - converted)
    for i = 1, #popped, 2 do schedule(popped[i], loadRow(popped[i])) end
    converted = converted + #popped / 2
    if converted == batch then return emit('[' .. queue, converted) end
  end
end
if #queues == batch then return emit('(' .. queues[batch], converted) end

local guest = call('SRANDMEMBER', base .. 'guests')
if not guest then return emit('', converted) end
emit('+', converted)
for _, state in ipairs({'pending', 'dead', 'delivered'}) do
  local ids = call('ZRANGE', of(guest, state), 0, batch - 1)
  for _, id in ipairs(ids) do
    local row = loadRow(id)
    if row then emit(id, row.record) else call('ZREM', of(guest, state), id) end
  end
  if #ids > 0 then return out end
end
call('SREM', base .. 'guests', guest)
return out
