-- memos holds each memo with its checksum, and memo_keys orders their keys.
local memos, memoKeys = base .. 'memos', base .. 'memo_keys'

-- dataOf returns a stored memo's data, or '' if it is missing or damaged.
local function dataOf(key, raw)
  local data = string.sub(raw or '', 1, -9)
  return raw and string.sub(raw, -8) == trailer(key, data) and data or ''
end

-- loadMemos returns the data under each key.
local function loadMemos(keys)
  local found = #keys > 0 and call('HMGET', memos, unpack(keys)) or {}
  for i, key in ipairs(keys) do found[i] = dataOf(key, found[i]) end
  return found
end

