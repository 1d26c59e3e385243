-- Frees the variants of a hash that were stored up to some time. Those that it leaves expire, or are replaced.
-- KEYS: the hash of an entry or of one owner.
-- ARGV: that time in ms, the most bytes of values to read, and then the fields to look at, unless it is all of them.
-- Returns how many of those variants it has kept.
local key = KEYS[1]
local purged = tonumber(ARGV[1])
local bytesLeft = tonumber(ARGV[2])
local named = #ARGV > 2
if not isOurs(key) then return 0 end

-- Reading a value is slow, and needed only if the hash has had a commit since that time.
local state = readState(key)
local refilled = not state or state.committed > purged
local function isVoid(field)
  if not refilled then return true end
  if bytesLeft <= 0 then return false end
  local value = redis.call('HGET', key, field) or ''
  bytesLeft = bytesLeft - #value
  return storedAt(value) <= purged
end

local kept = 0
local freed = 0
for _, field in ipairs(named and { unpack(ARGV, 3) } or redis.call('HKEYS', key)) do
  if isVariant(field) and isVoid(field) then
    freed = freed + redis.call('HDEL', key, field)
  elseif isVariant(field) then
    kept = kept + 1
  end
end
if not state then return kept end

state.variants = named and math.max(state.variants - freed, kept) or kept
if state.variants == 0 and not state.crowded then
  redis.call('HDEL', key, '~~')
elseif freed > 0 then
  writeState(key, state)
end
return kept
