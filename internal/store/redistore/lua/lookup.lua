-- Finds a variant, and leases it if it needs a fill.
-- KEYS: the entry, and if the slot has an owner that owner's hash.
-- ARGV: variant field, max age in ms (-1: never lease), lease id, lease ms, the most bytes to return, owner.
-- Returns {age in ms, value, generation, found apart, soft, lease holder, fill apart, time in ms, soft purges},
-- without the empty ones at the end. "Apart" means in the owner's hash. It returns 0 instead for a key that the cache
-- did not write, and only the size for a value that is too large.
local key = KEYS[1]
local field = ARGV[1]
local maxAge = tonumber(ARGV[2])

-- The size is checked first, since Redis takes milliseconds to hand a large value to a script.
-- An ACL that lacks HSTRLEN leaves the size to the check further down.
if not redis.acl_check_cmd or redis.acl_check_cmd('HSTRLEN', key, field) then
  for _, hash in ipairs(KEYS) do
    local size = redis.pcall('HSTRLEN', hash, field)
    if type(size) == 'number' and size > tonumber(ARGV[5]) then return size end
  end
end

local found = redis.pcall('HMGET', key, field, '~', '~~')
if found.err then
  if string.find(found.err, 'WRONGTYPE', 1, true) then return 0 end
  return found
end
local value = found[1]
local generation = generationOf(found[3])
local foundApart = 0
if KEYS[2] and generation ~= '' then
  local apart = redis.call('HMGET', KEYS[2], field, '~~')
  if apart[1] and generationOf(apart[2]) == generation then
    value = apart[1]
    foundApart = 1
  end
end

local now = clock()
local age = 0
local soft = 0
local softPurges = tonumber(found[2]) or 0
if value and #value > 17 and string.byte(value) == 1 then
  if #value > tonumber(ARGV[5]) then return #value end
  local stored, softCount, lasts = struct.unpack('>I6I4I6', value, 2)
  -- A clock that was set back must not make an entry young again.
  age = now >= stored and now - stored or 2 ^ 41
  if lasts == 2 ^ 48 - 1 then -- a signpost, which never goes stale
    if maxAge ~= 0 then return { 0, value, generation, foundApart } end
  elseif softCount ~= softPurges then
    soft = 1
  elseif age < maxAge and age < lasts then
    return { age, value, generation, foundApart }
  end
else
  value = ''
end
if maxAge < 0 then return { age, value, generation, foundApart, soft } end
if not isOurs(key) then return 0 end

local holder, left = leaseOf(key, field, now)
if left <= 0 or left > tonumber(ARGV[4]) then
  holder = ARGV[3]
  hold(key, field, holder, now, tonumber(ARGV[4]))
end

-- The first owner gets the key's own hash, so that a key with one user needs no second one.
local fillApart = false
if KEYS[2] and generation == '' then
  fillApart = redis.call('HLEN', key) > 1
elseif KEYS[2] then
  fillApart = string.match(found[3], '^[^:]+:([^:]*)') ~= ARGV[6]
end
return { age, value, generation, foundApart, soft, holder, fillApart and 1 or 0, now, softPurges }
