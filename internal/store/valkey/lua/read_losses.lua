-- Returns the time and the cause of each loss, oldest first.
local losses = call('ZRANGE', base .. 'losses', 0, -1, 'WITHSCORES')
for i = 1, #losses, 2 do emit(math.floor(losses[i + 1] / 1000), losses[i]) end
return out
