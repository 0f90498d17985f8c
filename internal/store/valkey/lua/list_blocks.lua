-- Returns each block's name and size.
for _, value in ipairs(call('HGETALL', BLOCKS)) do out[#out + 1] = value end
return out
