-- Returns the row of each job that is here.
while more() do
  local id = text()
  local row = loadRow(id)
  if row then emit(id, row.record) end
end
return out
