-- A mark's key holds a MessagePack list of entries, and lasts as long as the last of them.
-- OWNER is the claim's token, or the id of a pending job. An id's entry names
-- its GUARD, so that both can be forgotten. AT orders receipts.
local KIND, EXPIRES, AT, BODY, OWNER, GUARD, GUARD_EXPIRES, REPLY = 1, 2, 3, 4, 5, 6, 7, 8
-- The facts come last. An entry that lacks them is whole, and a release that does not know them passes them on.
local ARRIVED, PATH, VARIANT, NAME, ENDPOINT = 9, 10, 11, 12, 13
-- A COMPANION is the receipt of a guard that an id's entry names.
local CLAIM, RECEIPT, COMPANION = 0, 1, 2
-- HELD is the expiry of a pending job's receipt.
local HELD = 2 ^ 47
local NEW, IN_PROGRESS, CHANGED, DUPLICATE, NOTED, REPLAYED = 0, 1, 2, 3, 4, 5
local BY_ID, BY_SOUGHT_ID, BY_GUARD, BY_ONCE = 0, 1, 2, 3

local function ends(entry) return math.max(entry[EXPIRES], entry[GUARD_EXPIRES]) end

local function wellFormedMark(entries)
  for _, entry in pairs(entries) do
    if not typed(entry, {'number', 'number', 'number', 'string', 'string', 'string', 'number', 'string'}) then return false end
  end
  return entries[1] ~= nil
end

-- open leaves out what has ended, and the claim with this token, noting if that was live.
-- It also leaves out the receipt of a job that is lost or damaged, so that the sender's resend is taken.
local function open(name, token)
  local raw = call('GET', base .. name)
  local mark, entries = {name = name, stored = raw}, decode(name, raw, wellFormedMark)
  if raw and not entries then report('receipt', name) end
  for _, entry in ipairs(entries or {}) do
    if entry[KIND] == CLAIM and entry[OWNER] == token then
      mark.claimed = entry[EXPIRES] > now
    elseif ends(entry) > now and (entry[KIND] == CLAIM or entry[OWNER] == '' or peekRow(entry[OWNER])) then
      mark[#mark + 1] = entry
    end
  end
  return mark
end

-- An id that counts per body has a key for each, and an index of those.
local function openPerBody(id, body, token)
  local mark = open('B' .. id .. body, token)
  mark.index, mark.body = base .. 'X' .. id, body
  return mark
end

local function indexBody(mark, last)
  call('ZREMRANGEBYSCORE', mark.index, '-inf', now)
  call('ZADD', mark.index, last, mark.body)
  last = tonumber(call('ZRANGE', mark.index, -1, -1, 'WITHSCORES')[2])
  if last == HELD then call('PERSIST', mark.index) else call('PEXPIREAT', mark.index, last) end
end

-- save drops the entries that have ended meanwhile.
local function save(mark)
  local entries, last = {}, 0
  for _, entry in ipairs(mark) do
    if ends(entry) > now then entries[#entries + 1], last = entry, math.max(last, ends(entry)) end
  end
  if last == HELD then
    call('SET', base .. mark.name, encode(mark.name, entries))
  elseif last > 0 then
    call('SET', base .. mark.name, encode(mark.name, entries), 'PXAT', last)
  elseif mark.stored then
    call('DEL', base .. mark.name)
  end
  if mark.index then indexBody(mark, last) end
end

-- A delivery's marks each have a key and a life, which is 0 for one that is not used.
local function readMarks()
  local d = {}
  d.id, d.idFor = text(), number()
  d.guard, d.guardFor = text(), number()
  d.nonce, d.nonceFor = text(), number()
  d.body, d.perBody, d.byPath = text(), flag(), flag()
  d.arrived, d.path, d.variant, d.name, d.endpoint = number(), text(), text(), text(), text()
  return d
end

-- openMarks returns the marks that d is stored under, and the other form of its id.
local function openMarks(d, token)
  local marks = {}
  if d.idFor > 0 then
    marks.id, marks.other = open('I' .. d.id, token), openPerBody(d.id, d.body, token)
    if d.perBody then marks.id, marks.other = marks.other, marks.id end
  end
  marks.guard = d.guardFor > 0 and open('G' .. d.guard, token) or nil
  marks.nonce = d.nonceFor > 0 and open('N' .. d.nonce, token) or nil
  return marks
end

-- companionOf returns the guard that an id's entry names, and its entry there if that lasts.
local function companionOf(entry)
  if entry[GUARD_EXPIRES] <= now then return nil end
  local guard = open('G' .. entry[GUARD])
  for _, companion in ipairs(guard) do
    if companion[KIND] == COMPANION and companion[AT] == entry[AT] then return guard, companion end
  end
end

local function differs(tag, other) return tag and other and tag ~= '' and other ~= '' and tag ~= other end

-- apart reports whether d is another delivery than the one of the same id or guard with this variant and path.
local function apart(d, variant, path) return differs(d.variant, variant) or d.byPath and differs(d.path, path) end

-- judge returns the highest state that d meets, the oldest entry that gives it, and which key found that.
local function judge(d, marks, sought)
  local state, found, foundBy = NEW, nil, BY_ID
  local function meet(mark, same, different, by)
    for _, entry in ipairs(mark or {}) do
      local met = entry[EXPIRES] <= now and NEW or entry[BODY] == d.body and same or different
      if apart(d, entry[VARIANT], entry[PATH]) and met ~= REPLAYED and by ~= BY_ONCE then met = NEW end
      if met > NEW and entry[KIND] == CLAIM then met = IN_PROGRESS end
      if met > state or met == state and found and entry[AT] < found[AT] then state, found, foundBy = met, entry, by end
    end
  end
  sought = sought or {}
  meet(marks.id, DUPLICATE, CHANGED, BY_ID)
  meet(marks.other, DUPLICATE, NEW, BY_ID)
  meet(sought.id, DUPLICATE, NEW, BY_SOUGHT_ID)
  meet(sought.perBody, DUPLICATE, NEW, BY_SOUGHT_ID)
  meet(marks.guard, DUPLICATE, DUPLICATE, BY_GUARD)
  meet(sought.guard, DUPLICATE, DUPLICATE, BY_GUARD)
  meet(sought.once, DUPLICATE, DUPLICATE, BY_ONCE)
  meet(sought.note, NOTED, NOTED)
  meet(marks.nonce, REPLAYED, REPLAYED)
  return state, found, foundBy
end

-- superseded is the fence. A claim that has lapsed still counts if nobody came since to its own path.
local function superseded(d, marks)
  local first = marks.id or marks.guard or marks.nonce
  local own = {body = d.body, variant = d.variant, path = d.path, byPath = true}
  return first and not first.claimed and judge(own, marks) ~= NEW
end

-- write adds an entry to each mark, to expire at the time given for it.
local function write(d, marks, kind, owner, reply, id, guard, nonce)
  local function add(mark, ...)
    if not mark then return end
    local entry = {...}
    -- Facts that are empty at the end take no space.
    for last = ENDPOINT, ARRIVED, -1 do
      if entry[last] and entry[last] ~= '' and entry[last] ~= 0 then break end
      entry[last] = nil
    end
    mark[#mark + 1] = entry
    save(mark)
  end
  local paired = kind == RECEIPT and marks.id and marks.guard
  -- A row of an earlier release has no facts. Of an id and its guard, only the guard holds the name.
  local arrived, path, variant, name, endpoint = d.arrived or 0, d.path or '', d.variant or '', d.name or '', d.endpoint or ''
  add(marks.id, kind, id, micros, d.body, owner, paired and d.guard or '', paired and guard or 0, reply,
    arrived, path, variant, paired and '' or name, endpoint)
  add(marks.guard, paired and COMPANION or kind, guard, micros, d.body, owner, '', 0, reply, arrived, path, variant, name, endpoint)
  add(marks.nonce, kind, nonce, micros, d.body, kind == CLAIM and owner or '', '', 0, '', 0, '', '', '', endpoint)
end

local function emitFacts(entry, name)
  return emit(entry[ARRIVED] or 0, entry[PATH] or '', entry[VARIANT] or '', name or '', entry[ENDPOINT] or '')
end

-- scan emits the next cursor, and returns a stretch of the shard's keys that match a pattern, without base.
local function scan(cursor, pattern)
  local page = call('SCAN', cursor, 'MATCH', base .. pattern, 'COUNT', 500)
  emit(page[1])
  for i, key in ipairs(page[2]) do page[2][i] = string.sub(key, #base + 1) end
  return page[2]
end
