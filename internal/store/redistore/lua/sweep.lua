-- Frees the variants that a purge has voided. What it leaves expires, or gives way to later fills.
-- KEYS: the hash of an entry or of one owner. ARGV: the time of the purge in ms, the most bytes of values to read.
local key = KEYS[1]
local purged = tonumber(ARGV[1])
local bytesLeft = tonumber(ARGV[2])
if not isOurs(key) then return 0 end

local state = readState(key)
local refilled = not state or state.committed > purged
local function isVoid(field)
  if not refilled then return true end
  if bytesLeft <= 0 then return false end
  local value = redis.call('HGET', key, field)
  bytesLeft = bytesLeft - #value
  return storedAt(value) <= purged
end

local left = 0
local freed = 0
for _, field in ipairs(redis.call('HKEYS', key)) do
  if isVariant(field) and isVoid(field) then
    freed = freed + redis.call('HDEL', key, field)
  elseif isVariant(field) then
    left = left + 1
  end
end
if state and left == 0 and not state.crowded then
  redis.call('HDEL', key, '~~')
elseif state and freed > 0 then
  state.variants = left
  writeState(key, state)
end
return 1
