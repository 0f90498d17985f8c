-- Checks that a shard still has the generation and the count of writes that an instance last saw, and
-- counts its new writes. Returns the generation, the count, and how the shard has lost data if it has.
local seen, seenWrites, instance, newWrites = text(), number(), text(), number()
local key = base .. 'generation'
local id, writes = unpack(call('HMGET', key, 'id', 'writes'))
writes = tonumber(writes) or 0

local verdict = ''
if seen ~= '' and (id ~= seen or writes < seenWrites) then
  -- Only the instance that finds a loss is told of it, and again if it has missed the reply.
  call('HSETNX', key, 'lost:' .. seen, instance .. (id == seen and 'older' or 'gone'))
  local found = call('HGET', key, 'lost:' .. seen)
  if string.sub(found, 1, #instance) == instance then verdict = string.sub(found, #instance + 1) end
  if id == seen then id = nil end
end
if not id then
  id = string.format('%s@%.0f', instance, micros)
  call('HSET', key, 'id', id)
end
if newWrites > 0 then writes = call('HINCRBY', key, 'writes', newWrites) end
return emit(id, writes, verdict)
