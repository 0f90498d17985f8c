-- Returns a job's record, and its message's checksum and size. The message follows, unless it is above a limit.
local id, limit = text(), number()
local row = loadRow(id)
if not row then return out end
local size = call('STRLEN', messageKey(id))
return emit(row.record, row.sum or '', size, size <= limit and call('GET', messageKey(id)) or '')
