-- Returns the positions, from 0, of the queues that are paused, or else of the jobs that are leased.
local ofQueues, position = flag(), 0
while more() do
  local name = text()
  if ofQueues and call('SISMEMBER', base .. 'paused', name) == 1 or not ofQueues and holder(name) then emit(position) end
  position = position + 1
end
return out
