-- Purges one key, unless its value is somebody else's.
-- KEYS: the entry. ARGV: 1 for a soft purge.
local key = KEYS[1]
if not isOurs(key) then return 0 end
if ARGV[1] ~= '1' then return redis.call('UNLINK', key) end

for _, field in ipairs(redis.call('HKEYS', key)) do
  if string.sub(field, 1, 2) == '~~' then redis.call('HDEL', key, field) end
end
if redis.call('EXISTS', key) == 1 and type(redis.pcall('HINCRBY', key, '~', 1)) ~= 'number' then
  redis.call('UNLINK', key) -- out of memory
end
return 1
