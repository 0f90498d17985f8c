-- Replaces replies that are still as the caller read them.
while more() do
  local mark, old, new = open(text()), text(), text()
  for _, entry in ipairs(mark) do
    if entry[REPLY] == old then entry[REPLY] = new end
  end
  save(mark)
end
return out
