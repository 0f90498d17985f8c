-- Removes refused requests, then history, and then a batch of delivered jobs from a full server, until the bytes asked for are free. With the id of a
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

local freed = 0
local function shed(queue)
  while freed < wanted and batch > 0 do
    local size = makeWay(queue)
    if not size then return call('HDEL', base .. 'delivered_bytes', queue) end
    freed, batch = freed + size + OVERHEAD, batch - 1
  end
end

for _, queue in ipairs(call('HRANDFIELD', base .. 'refused_peak', 32)) do
  call('HSET', base .. 'refused_peak', queue, 0)
  shed(queue)
end
if freed < wanted and batch > 0 then freed = freed + shedHistory(wanted - freed) end
for _, queue in ipairs(queues) do shed(queue.name) end
return emit(freed, node)
