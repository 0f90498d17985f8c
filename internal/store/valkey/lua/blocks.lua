-- The history is a hash of its blocks' names and sizes, and a key for each block.
local BLOCKS = base .. 'history'
local function blockKey(name) return BLOCKS .. ':' .. name end

local function putBlock(name, data)
  call('SET', blockKey(name), data)
  -- The allocator rounds up by an eighth on average, and the key and the field take about 200 bytes.
  call('HSET', BLOCKS, name, math.floor(#data * 9 / 8) + 200)
end

local function removeBlock(name)
  call('DEL', blockKey(name))
  call('HDEL', BLOCKS, name)
end

-- shedHistory removes blocks until so many bytes are freed, and returns how many were. Names sort by shelf and
-- then by age, so floods go first. The secrets' last uses, on shelf 4, stay.
local function shedHistory(wanted)
  local names, freed = call('HKEYS', BLOCKS), 0
  table.sort(names)
  for _, name in ipairs(names) do
    if freed >= wanted or string.sub(name, 1, 1) == '4' then break end
    freed = freed + (tonumber(call('HGET', BLOCKS, name)) or 0)
    removeBlock(name)
  end
  return freed
end

-- excess returns by how much so many more bytes would take the server past three quarters of its maxmemory.
local function excess(bytes)
  local info = redis.pcall('INFO', 'memory')
  if type(info) ~= 'string' then return 0 end
  local used, limit = tonumber(string.match(info, 'used_memory:(%d+)')), tonumber(string.match(info, '\nmaxmemory:(%d+)'))
  if not used or not limit or limit == 0 then return 0 end
  return used + bytes - limit * 3 / 4
end

local function lastNumber() return tonumber(call('GET', base .. 'history_end')) or 0 end
local function whole(n) return string.format('%.0f', n) end
