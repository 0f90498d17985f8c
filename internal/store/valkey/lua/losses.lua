-- Runs on the first shard, where losses holds each cause by its time in microseconds. The
-- times that come and go are milliseconds, and the rest keeps the order within one.
local action, losses = text(), base .. 'losses'
if action == 'acknowledge' then return emit(call('ZREMRANGEBYSCORE', losses, '-inf', number() * 1000 + 999)) end

-- Any other call notes a loss, and returns its time unless the cause is listed already.
local at, cause, limit = number() * 1000, text(), number()
at = math.max(at, (tonumber(call('ZRANGE', losses, -1, -1, 'WITHSCORES')[2]) or 0) + 1)
if call('ZADD', losses, 'NX', at, cause) == 0 then return out end
call('ZREMRANGEBYRANK', losses, 0, -limit - 1)
return emit(math.floor(at / 1000))
