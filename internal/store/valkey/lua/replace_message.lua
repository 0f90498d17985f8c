-- Replaces a message, and edits its jobs in this shard. If the edits do not cover those as they are, it returns their rows.
local id, edits, message = text(), readEdits(), readMessage()
local rows = rowsOf(id)
if not next(rows) or not covers(edits, rows) then return emitRows(rows) end
putMessage(id, message)
for job, row in pairs(rows) do
  local changed = edits[job].changed
  changed.sum, changed.awaitedBy, changed.awaitedUntil = message.sum, row.awaitedBy, row.awaitedUntil
  apply(job, row, changed)
end
return out
