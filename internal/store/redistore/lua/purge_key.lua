-- Purges one key. A value or a field that is somebody else's stays.
-- KEYS: the entry. ARGV: 1 for a soft purge.
local key, ours = KEYS[1], {}
if redis.call('TYPE', key).ok ~= 'hash' then return 0 end
local fields = redis.call('HKEYS', key)
for _, field in ipairs(fields) do
  if string.sub(field, 1, 1) == '~' then ours[#ours + 1] = field end
end
if #ours < #fields then
  for _, field in ipairs(ours) do redis.call('HDEL', key, field) end
  return 1
end
if ARGV[1] ~= '1' then return redis.call('UNLINK', key) end

for _, field in ipairs(ours) do
  if string.sub(field, 1, 2) == '~~' then redis.call('HDEL', key, field) end
end
if redis.call('EXISTS', key) == 1 and type(redis.pcall('HINCRBY', key, '~', 1)) ~= 'number' then
  redis.call('UNLINK', key) -- out of memory
end
return 1
