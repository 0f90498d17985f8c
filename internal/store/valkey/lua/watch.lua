-- Runs on the first shard. Records the format if there is none, or with upgrade in place of the previous one.
-- Returns the format that it found, whether instances are at work, the latest change to an
-- endpoint, and the ids of those since the one given. An empty id stands for all.
local format, previous, upgrade, serving, servingFor, seen = text(), text(), flag(), flag(), number(), text()
local stored = call('GET', base .. 'format')
if not stored or stored == previous and upgrade then
  call('SET', base .. 'format', format)
elseif stored ~= format and stored ~= previous then
  return emit(stored, 0, seen)
end
local alive = call('PTTL', base .. 'serving')
if serving and alive < servingFor / 2 then call('SET', base .. 'serving', 1, 'PX', servingFor) end

local latest = call('LINDEX', base .. 'endpoint_changes', 0) or ''
emit(stored or format, alive > 0 and 1 or 0, latest)
if latest == seen then return out end
local since = call('LPOS', base .. 'endpoint_changes', seen)
if not since then return emit('') end
for _, change in ipairs(call('LRANGE', base .. 'endpoint_changes', 0, since - 1)) do emit(string.sub(change, 17)) end
return out
