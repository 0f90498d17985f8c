-- Ends a lease if the instance still holds it, and returns the record or nothing.
local instance, id = text(), text()
local row, damaged = loadRow(id)
if holder(id) == instance and not damaged then
  endLease(id)
  schedule(id, row)
end
return row and emit(row.record) or out
