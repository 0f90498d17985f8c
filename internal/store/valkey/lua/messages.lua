-- A message comes as its checksum, and either its bytes or the name of the key that it was uploaded to. This needs rows.lua.

-- readMessage is called before anything is written, since it may fail.
local function readMessage()
  local m = {}
  m.sum, m.bytes, m.upload = text(), text(), text()
  if m.upload ~= '' and call('EXISTS', base .. m.upload) == 0 then error('the server has lost the request that was just sent to it') end
  return m
end

local function putMessage(id, m)
  if m.upload == '' then return call('SET', messageKey(id), m.bytes) end
  call('RENAME', base .. m.upload, messageKey(id))
  call('PERSIST', messageKey(id))
end

-- insert stores a new job, and its message unless another job has brought that.
local function insert(id, row, m)
  if not m.stored then
    local _, sibling = next(rowsOf(messageOf(id)))
    if sibling and call('EXISTS', messageKey(id)) == 1 then m.sum = sibling.sum else putMessage(id, m) end
    m.stored = true
  end
  row.sum = m.sum
  call('ZADD', base .. 'deliveries', 0, id)
  store(id, row)
end
