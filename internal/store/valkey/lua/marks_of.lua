-- Returns the marks of a job's receipt, as scan_receipts.lua does.
local row = loadRow(text())
local d = row and row.marks
if not d then return out end
emit(d.body, d.perBody and 1 or 0, d.arrived or 0, d.path or '', d.variant or '', d.name or '', d.endpoint or '')
-- A guard that is shorter than the id has only what is left of its time.
local guardFor = d.guardFor
if guardFor < d.idFor then guardFor = math.min(guardFor, call('PTTL', base .. 'G' .. d.guard)) end
return emit(d.id, d.idFor, d.guard, guardFor)
