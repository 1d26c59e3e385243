-- Purges one key. A value or a field that is somebody else's stays. The hashes of its owners are void with its state.
-- KEYS: the entry, its list of owners' hashes, and where that waits to be swept.
-- ARGV: 1 for a soft purge, ms to keep what waits.
-- Returns the time in ms, or 0 if there is nothing to sweep.
local key = KEYS[1]

local function handOverOwners()
  if not KEYS[2] or redis.call('EXISTS', KEYS[2]) == 0 then return 0 end
  redis.call('RENAME', KEYS[2], KEYS[3])
  redis.call('PEXPIRE', KEYS[3], ARGV[2])
  return clock()
end

if redis.call('TYPE', key).ok ~= 'hash' then return handOverOwners() end
local fields = redis.call('HKEYS', key)
local ours = {}
for _, field in ipairs(fields) do
  if string.sub(field, 1, 1) == '~' then ours[#ours + 1] = field end
end
if #ours < #fields then
  for _, field in ipairs(ours) do redis.call('HDEL', key, field) end
  return handOverOwners()
end
if ARGV[1] ~= '1' then
  redis.call('UNLINK', key)
  return handOverOwners()
end

for _, field in ipairs(ours) do
  if isLease(field) then redis.call('HDEL', key, field) end
end
if redis.call('EXISTS', key) == 1 and type(redis.pcall('HINCRBY', key, '~', 1)) ~= 'number' then
  redis.call('UNLINK', key) -- out of memory
  return handOverOwners()
end
return 0
