-- memos holds each memo with its checksum, and memo_keys orders their keys.
local memos, memoKeys = base .. 'memos', base .. 'memo_keys'

-- loadMemo returns a memo's data, or '' if it is missing or damaged.
local function loadMemo(key)
  local raw = call('HGET', memos, key) or ''
  local data = string.sub(raw, 1, -9)
  return string.sub(raw, -8) == trailer(key, data) and data or ''
end

