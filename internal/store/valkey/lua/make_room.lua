-- Removes history and then a batch of delivered jobs from a full server, until the bytes asked for are free. With the id of a
-- Cluster's node, it does nothing on any other. Returns about how many bytes it has freed, and this node's id.
local wanted, batch, fullNode = number(), number(), text()
local node = redis.pcall('CLUSTER', 'MYID')
if type(node) ~= 'string' then node = '' end
if fullNode ~= '' and fullNode ~= node then return emit(0, node) end

-- A job takes about so much besides its message.
local OVERHEAD = 500
-- Of a sample of the queues, those that keep the most come first.
local sample, queues = call('HRANDFIELD', base .. 'delivered_bytes', 32, 'WITHVALUES'), {}
for i = 1, #sample, 2 do table.insert(queues, {name = sample[i], bytes = tonumber(sample[i + 1]) or 0}) end
table.sort(queues, function(a, b) return a.bytes > b.bytes end)
-- Refused requests go before all of them.
for _, name in ipairs(call('SRANDMEMBER', base .. 'refused_queues', 32)) do table.insert(queues, 1, {name = name}) end

local freed = shedHistory(wanted)
for _, queue in ipairs(queues) do
  while freed < wanted and batch > 0 do
    local size = makeWay(queue.name)
    if not size then
      call('HDEL', base .. 'delivered_bytes', queue.name)
      break
    end
    freed, batch = freed + size + OVERHEAD, batch - 1
  end
end
return emit(freed, node)
