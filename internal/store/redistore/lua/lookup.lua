-- Finds a variant, and leases it if it needs a fill.
-- KEYS: the entry. ARGV: variant field, max age in ms (-1: never lease), lease id, lease ms.
-- Returns {age in ms, value, soft, lease holder}, cut short where the rest is empty; or 0 for a foreign key.
local found = redis.pcall('HMGET', KEYS[1], ARGV[1], '~')
if found.err then
  if string.find(found.err, 'WRONGTYPE', 1, true) then return 0 end
  return found
end
local now, value, maxAge, age, soft = clock(), found[1], tonumber(ARGV[2]), 0, 0
if value and #value > 17 and string.byte(value) == 1 then
  local stored, softCount, lasts = struct.unpack('>I6I4I6', value, 2)
  -- A clock that was set back must not make an entry young again.
  age = now >= stored and now - stored or 2 ^ 41
  if lasts == 2 ^ 48 - 1 then
    if maxAge ~= 0 then return { 0, value } end
  elseif softCount ~= (tonumber(found[2]) or 0) then
    soft = 1
  elseif age < maxAge and age < lasts then
    return { age, value }
  end
else
  value = ''
end
if maxAge < 0 then return { age, value, soft } end
if not isOurs(KEYS[1]) then return 0 end

local holder, left = leaseOf(KEYS[1], ARGV[1], now)
if left <= 0 or left > tonumber(ARGV[4]) then
  holder = ARGV[3]
  hold(KEYS[1], ARGV[1], holder, now, tonumber(ARGV[4]))
end
return { age, value, soft, holder }
