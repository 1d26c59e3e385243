-- Estimates the bytes of a hash's values from some of its fields.
-- KEYS: the hash of an entry or of one owner.
local key = KEYS[1]
if not isOurs(key) then return 0 end
local fields = redis.call('HRANDFIELD', key, 16)
if #fields == 0 then return 0 end
local bytes = 0
for _, field in ipairs(fields) do
  local size = redis.pcall('HSTRLEN', key, field) -- an ACL may lack this command
  bytes = bytes + (type(size) == 'number' and size or #redis.call('HGET', key, field))
end
return math.floor(bytes * redis.call('HLEN', key) / #fields)
