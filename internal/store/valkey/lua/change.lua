-- Replaces jobs that are still as the caller read them. With an instance, it also ends that one's leases.
-- Returns an outcome for each job, and for a stale one the stored record.
local instance = text()

local function change(id, expected, row, changed)
  local heldBy = instance ~= '' and holder(id)
  if not row then
    if heldBy == instance then endLease(id) end
    return 'gone'
  end
  -- The fence: a lease that has lapsed still counts if nobody came since.
  if instance ~= '' and heldBy ~= instance and (heldBy or row.record ~= expected) then return 'superseded' end
  -- The state moved ends a move to another shard: see move.lua.
  local moved = changed.state == 'moved'
  if row.record ~= expected or moved and not row.leaving then return 'stale', row.record end
  if heldBy or moved then endLease(id) end

  changed.marks = row.marks
  if row.marks and (row.state == 'pending') ~= (changed.state == 'pending') then
    if changed.state == 'pending' then hold(id, row.marks) else letGo(id, row.marks, changed.state == 'delivered') end
  end
  if changed.state == 'dropped' or moved then
    remove(id, row)
  else
    unlist(id, row)
    store(id, changed)
    if changed.queue ~= row.queue then tidy(row.queue) end
  end
  return 'changed'
end

while more() do
  local id, expected = text(), text()
  local outcome, record = change(id, expected, loadRow(id), readRow())
  emit(outcome, record or '')
end
return out
