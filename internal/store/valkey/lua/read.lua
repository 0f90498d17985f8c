-- Returns the row and, if asked, the message of each job that is here.
local withMessage = flag()
while more() do
  local id = text()
  local row = loadRow(id)
  if row then emit(id, row.record, withMessage and call('GET', messageKey(id)) or '') end
end
return out
