-- Pauses or resumes a queue.
local queue, paused = text(), flag()
if paused then
  call('SADD', base .. 'paused', queue)
  call('ZADD', base .. 'queues', 0, queue)
else
  call('SREM', base .. 'paused', queue)
  call('ZADD', base .. 'ready', 0, queue)
  tidy(queue)
end
return out
