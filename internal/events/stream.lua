-- Takes the next events of a stream, and notes if some were lost.
-- A note is an idle consumer of the group. It stays until a node has made up for the loss.
-- KEYS: the stream. ARGV: group, count, ms after which to take over, where a new group starts, an id for a note.
-- Returns the notes, the stream's last id, and the entries.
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

---@return table<string, any>? # nil if the group does not exist
local function ourGroup()
  if redis.call('EXISTS', stream) == 0 then return nil end
  for _, each in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    if named(each).name == group then return named(each) end
  end
end

local ours = ourGroup()
local new = not ours
if new then
  redis.call('XGROUP', 'CREATE', stream, group, ARGV[4], 'MKSTREAM')
  ours = assert(ourGroup())
end
local info = named(redis.call('XINFO', 'STREAM', stream))
local last, added, reached = info['last-generated-id'], info['entries-added'], ours['last-delivered-id']
local removed, oldest = added - info.length, info['first-entry'] and info['first-entry'][1] or last
local trimmed = (ours['entries-read'] or 0) < removed and before(reached, oldest)
local deleted = before(reached, info['max-deleted-entry-id'])
if trimmed then redis.call('XGROUP', 'SETID', stream, group, reached, 'ENTRIESREAD', removed) end

-- All nodes read as one consumer: an event goes to whoever asks, and none is left behind to clean up.
local claimed = redis.call('XAUTOCLAIM', stream, group, 'caddy', ARGV[3], '0', 'COUNT', ARGV[2])
local read = redis.call('XREADGROUP', 'GROUP', group, 'caddy', 'COUNT', ARGV[2], 'STREAMS', stream, '>')
local entries, fresh, trimmedInHand = claimed[2], read and read[1][2] or {}, #claimed[3] > 0
for _, entry in ipairs(fresh) do entries[#entries + 1] = entry end

-- At the stream's end the group leaves all gaps behind, or it would find them again.
if (new or trimmed or deleted) and #fresh < tonumber(ARGV[2]) then
  redis.call('XGROUP', 'SETID', stream, group, last, 'ENTRIESREAD', added)
end
if trimmed or deleted or trimmedInHand or new and (added > 0 or ARGV[4] ~= '$') then
  redis.call('XGROUP', 'CREATECONSUMER', stream, group, 'gap:' .. ARGV[5])
end
local notes = {}
for _, each in ipairs(redis.call('XINFO', 'CONSUMERS', stream, group)) do
  local name = named(each).name
  if string.sub(name, 1, 4) == 'gap:' then notes[#notes + 1] = name end
end
return { notes, last, entries }
