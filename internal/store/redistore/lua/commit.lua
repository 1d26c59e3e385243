-- Stores variants, but only if their lease is still there. A purge or a plain DEL removes it with the hash.
-- KEYS: the entry, and if the slot has an owner that owner's hash and the key's list of such hashes.
-- If the last value is empty, it is staged, and its stage is a further key.
-- ARGV: leased field, lease id, ms to keep, max variants, the channel for replaced variants, owner, the name under
-- which to list the owner's hash (empty to store in the entry's own), the most to list, then field and value pairs.
-- Returns how many variants it evicted, or -1 without the lease.
local key = KEYS[1]
local keep = tonumber(ARGV[3])
local apart = ARGV[7] ~= ''
local home = apart and KEYS[2] or key
local otherHome = apart and key or ARGV[6] ~= '' and KEYS[2]
local stage = ARGV[#ARGV] == '' and KEYS[#KEYS]
local firstPair = 9
local puts = (#ARGV - firstPair + 1) / 2
local now = clock()

local smallHash = 64 -- a hash with up to so many fields has its variants counted anew at each commit
local written = {}
local replaced = {}

local function countVariants(hash)
  local count = 0
  for _, field in ipairs(redis.call('HKEYS', hash)) do
    if isVariant(field) then count = count + 1 end
  end
  return count
end

local function newState(generation, owner)
  return { generation = generation, owner = owner, crowded = false, variants = 0, committed = now }
end

-- An owner's hash counts only in the generation of the key that it was written in.
local function openOwnersHash(generation)
  local state = readState(home)
  if state and state.generation == generation then return state end
  redis.call('UNLINK', home)
  return newState(generation, ARGV[6])
end

-- Each fill of a response with Vary writes the same signpost again. The nodes may keep their copies of it.
local function isSameSignpost(field, value)
  if struct.unpack('>I6', value) ~= 2 ^ 48 - 1 then return false end
  return string.sub(redis.call('HGET', home, field) or '', 12) == value
end

local function writeVariants(state)
  local head = struct.pack('>BI6I4', 1, now, tonumber(redis.call('HGET', key, '~')) or 0)
  for i = firstPair, #ARGV, 2 do
    local field = ARGV[i]
    local value = ARGV[i + 1]
    local same = value ~= '' and isSameSignpost(field, value)
    local added = value == '' and unstage(home, stage, field, keep) or redis.call('HSET', home, field, head .. value)
    local moved = otherHome and redis.call('HDEL', otherHome, field) == 1
    if moved or added == 0 and not same then replaced[#replaced + 1] = field end
    state.variants = state.variants + added
    written[field] = true
  end
  state.committed = now
end

-- Picks the oldest of a few random variants. Variants do not expire one by one, so it is often stale already.
local function pickVictim()
  local victim
  local victimStored = math.huge
  local tried = 0
  local bytes = 0
  for _, field in ipairs(redis.call('HRANDFIELD', home, 16)) do
    if isVariant(field) and not written[field] then
      local value = redis.call('HGET', home, field)
      if storedAt(value) < victimStored then
        victim = field
        victimStored = storedAt(value)
      end
      tried = tried + 1
      bytes = bytes + #value
      if tried == 4 or bytes > 65536 then break end
    end
  end
  return victim
end

-- Evicts up to 32 variants. After max_variants was lowered, a key comes down to it over several commits.
local function evictExcess(state)
  local evicted = 0
  for _ = 1, 32 do
    if state.variants <= tonumber(ARGV[4]) then break end
    local victim = pickVictim()
    if victim then
      redis.call('HDEL', home, victim)
      replaced[#replaced + 1] = victim
      state.variants = state.variants - 1
      evicted = evicted + 1
    elseif redis.call('HLEN', home) <= 16 then
      break
    end
  end
  return evicted
end

-- Removes a few leases that have run out, which a node that has died leaves behind.
local function dropDeadLeases()
  for _, field in ipairs(redis.call('HRANDFIELD', key, 4)) do
    if isLease(field) and select(2, leaseOf(key, string.sub(field, 2), now)) <= 0 then
      redis.call('HDEL', key, field)
    end
  end
end

-- A stage has two fields: the one that it was made with, and the value, unless Redis has refused or evicted that.
if leaseOf(key, ARGV[1], now) ~= ARGV[2] or stage and redis.call('HLEN', stage) ~= 2 then
  if stage then redis.call('UNLINK', stage) end
  return -1
end

-- A full Redis refuses only a script's first write. So a write that it can refuse comes before any removal, unless it
-- has accepted the value already, in a stage.
if stage then redis.call('HDEL', stage, '~') end
local known = readState(key)
local keyState = known or newState(ARGV[2], apart and '' or ARGV[6])
local state = keyState
if apart then
  if not known then keyState.variants = countVariants(key) end
  keyState.crowded = true
  writeState(key, keyState)
  state = openOwnersHash(keyState.generation)
  enlist(KEYS[3], ARGV[7], keep, tonumber(ARGV[8]), 0)
end
writeVariants(state)
redis.call('HDEL', key, '~' .. ARGV[1])
local size = redis.call('HLEN', home)
if size > puts and (size <= smallHash or not known) then state.variants = countVariants(home) end
state.variants = math.min(state.variants, size)
local evicted = evictExcess(state)
local fields = size - evicted + writeState(home, state)

local onlyThese = fields == puts + 1
if onlyThese and not state.crowded then
  redis.call('PEXPIRE', home, keep)
else
  keepFor(home, keep)
end
if apart then keepFor(key, keep) end
if apart or not onlyThese then dropDeadLeases() end
if #replaced > 0 then redis.call('PUBLISH', ARGV[5], table.concat(replaced, ' ')) end
return evicted
