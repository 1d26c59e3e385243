-- Takes the next events of a stream, unless some were lost: then it says so and takes none.
-- KEYS: the stream. ARGV: group, count, ms after which to take over, where a new group starts,
-- and how many trimmed entries the caller has made up for.
-- Returns {"new", entries ever added}, {"gap", entries trimmed} or {"events", events lost in hand, last id, entries}.
local stream, group = KEYS[1], ARGV[1]

---@param list any[] # names and values in turn
---@return table<string, any>
local function named(list)
  local map = {}
  for i = 1, #list, 2 do map[list[i]] = list[i + 1] end
  return map
end

---@param a string
---@param b string
---@return boolean # whether id a is before id b
local function before(a, b)
  local aTime, aCount = string.match(a, '(%d+)-(%d+)')
  local bTime, bCount = string.match(b, '(%d+)-(%d+)')
  if aTime ~= bTime then return tonumber(aTime) < tonumber(bTime) end
  return tonumber(aCount) < tonumber(bCount)
end

local info, ours = { ['entries-added'] = 0 }, nil
if redis.call('EXISTS', stream) == 1 then
  info = named(redis.call('XINFO', 'STREAM', stream))
  for _, each in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    if named(each).name == group then ours = named(each) end
  end
end
if not ours then
  redis.call('XGROUP', 'CREATE', stream, group, ARGV[4], 'MKSTREAM', 'ENTRIESREAD', ARGV[4] == '$' and info['entries-added'] or 0)
  return { 'new', info['entries-added'] }
end

local trimmed, reached = info['entries-added'] - info.length, ours['last-delivered-id']
local oldest = info['first-entry'] and info['first-entry'][1] or info['last-generated-id']
if (ours['entries-read'] or 0) < trimmed and before(reached, oldest) then
  if tonumber(ARGV[5]) < trimmed then return { 'gap', trimmed } end
  redis.call('XGROUP', 'SETID', stream, group, reached, 'ENTRIESREAD', trimmed)
end

-- All nodes read as one consumer: an event goes to whoever asks, and none is left behind to clean up.
local claimed = redis.call('XAUTOCLAIM', stream, group, 'caddy', ARGV[3], '0', 'COUNT', ARGV[2])
local entries, fresh = claimed[2], redis.call('XREADGROUP', 'GROUP', group, 'caddy', 'COUNT', ARGV[2], 'STREAMS', stream, '>')
for _, entry in ipairs(fresh and fresh[1][2] or {}) do entries[#entries + 1] = entry end
return { 'events', #claimed[3], info['last-generated-id'], entries }
