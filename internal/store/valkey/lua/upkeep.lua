-- Takes back lapsed leases and removes expired jobs, a batch at a time. Returns
-- whether more are left, where to go on in ready, and the queues that have a job to lease.
local callerNow, from = number(), number()
local BATCH = 200
local function passed(key, limit, offset) return call('ZRANGE', base .. key, '-inf', limit, 'BYSCORE', 'LIMIT', offset, BATCH) end

-- A damaged job stays listed, and so is reported again until it has been set aside.
local lapsed = passed('leases', now, 0)
for _, id in ipairs(lapsed) do
  local row, damaged = loadRow(id)
  if not damaged then endLease(id) end
  schedule(id, row)
end
local expired = passed('expiry', now, 0)
for _, id in ipairs(expired) do
  local row, damaged = loadRow(id)
  if not damaged then call('ZREM', base .. 'expiry', id) end
  if row and row.state ~= 'pending' then remove(id, row) end
end
local candidates = passed('ready', callerNow, from)
emit(math.max(#lapsed, #expired) == BATCH and 1 or 0, #candidates == BATCH and from + BATCH or 0)

for _, queue in ipairs(candidates) do
  local at = tonumber(call('ZRANGE', of(queue, 'due'), 0, 0, 'WITHSCORES')[2])
  if not at or call('SISMEMBER', base .. 'paused', queue) == 1 then
    call('ZREM', base .. 'ready', queue)
  elseif at > callerNow then
    call('ZADD', base .. 'ready', at, queue)
  else
    emit(queue)
  end
end
return out
