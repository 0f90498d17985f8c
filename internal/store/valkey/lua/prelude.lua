-- Every script starts with this. It touches one shard, whose keys all begin with base.
local call = redis.call
local base = string.sub(KEYS[1], 1, -2)

-- Times are the server's, in milliseconds, unless the first argument sets the clock.
local time = call('TIME')
local micros = time[1] * 1e6 + time[2]
local now = tonumber(ARGV[1]) or math.floor(micros / 1000)

-- The other arguments are read in order.
local read = 1
local function more() return read < #ARGV end
local function text()
  read = read + 1
  return ARGV[read]
end
local function number() return tonumber(text()) end
local function flag() return text() == '1' end

-- A reply is a flat list of strings and integers, after a list with the kind and the name of each damaged record met.
local damage = {}
local out = {damage}
local function emit(...)
  for _, value in ipairs({...}) do out[#out + 1] = value end
  return out
end
