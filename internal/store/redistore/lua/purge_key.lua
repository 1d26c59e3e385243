-- Purges one key, but leaves any value or field that the cache did not write.
-- Removing the key's state also voids the hashes of its owners.
-- KEYS: the entry, its list of owners' hashes, and the name to which that list is moved for the sweep.
-- ARGV: 1 for a soft purge, the ms to keep the moved list.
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
  redis.call('UNLINK', key) -- a full Redis has refused the count, so the purge is a hard one
  return handOverOwners()
end
return 0
