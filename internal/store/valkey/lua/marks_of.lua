-- Returns the marks that follow a delivery, as scan_receipts.lua does.
local row = loadRow(text())
local d = row and row.marks
if not d then return out end
-- A guard that is shorter than the id has only what is left of its time.
local guardFor = d.guardFor
if guardFor > 0 and guardFor < d.idFor then guardFor = call('PTTL', base .. 'G' .. d.guard) end
emit(d.body, d.perBody and 1 or 0, d.arrived or 0, d.path or '', d.variant or '', d.name or '')
return emit(d.id, d.idFor, d.guard, math.min(guardFor, d.guardFor))
