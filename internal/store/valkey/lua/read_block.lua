-- Returns a block up to an offset, or nothing if it is not listed. One that was evicted is empty, and so damaged.
local name, last = text(), text()
if call('HEXISTS', BLOCKS, name) == 0 then return out end
return emit(call('GETRANGE', blockKey(name), 0, last))
