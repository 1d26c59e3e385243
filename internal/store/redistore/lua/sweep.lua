-- Frees the variants that a purge of a mark has voided.
-- KEYS: the entry. ARGV: the time of the purge in ms.
local key = KEYS[1]
if not isOurs(key) then return 0 end
local all = redis.call('HGETALL', key)
for i = 1, #all, 2 do
  local field, value = all[i], all[i + 1]
  if isVariant(field) and storedAt(value) <= tonumber(ARGV[1]) then
    redis.call('HDEL', key, field)
  end
end
return 1
