-- The functions that many scripts share. An entry's hash has these fields:
-- ~VARIANT for a response, ~~VARIANT for its lease, ~ for the count of soft purges, and ~~ for the hash's state.

---@return integer milliseconds
local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

---@param key string
---@return boolean # whether the key is absent or a hash of ours
local function isOurs(key)
  local field = redis.pcall('HRANDFIELD', key)
  if type(field) == 'table' and not string.find(field.err, 'WRONGTYPE', 1, true) then error(field) end
  return not field or type(field) == 'string' and string.sub(field, 1, 1) == '~'
end

---@param key string
---@param ms integer
local function keepFor(key, ms)
  if redis.call('PTTL', key) < ms then redis.call('PEXPIRE', key, ms) end
end

-- Adds a member to a sorted set, scored by when it expires, and drops members that have expired or are past the limit.
---@param list string
---@param member string
---@param keep integer # milliseconds
---@param most integer
---@param first integer # the rank of the first member: 1 in a mark, whose nonce has rank 0
local function enlist(list, member, keep, most, first)
  local now = clock()
  redis.call('ZADD', list, 'GT', now + keep, member)
  local count = redis.call('ZCARD', list) - first
  -- It looks for expired members at each 16th, and drops only a few at a time, so that no single fill pays for many.
  local excess = math.max(count % 16 == 0 and redis.call('ZCOUNT', list, 0, now) or 0, count - most)
  if excess > 0 then redis.call('ZREMRANGEBYRANK', list, first, first + math.min(excess, 64) - 1) end
  keepFor(list, keep)
end

---@param key string
---@param field string
---@param now integer
---@return string|nil holder
---@return integer left # milliseconds
local function leaseOf(key, field, now)
  local lease = redis.pcall('HGET', key, '~' .. field)
  local holder, ends = string.match(type(lease) == 'string' and lease or '', '^(%S+) (%d+)$')
  return holder, holder and ends - now or 0
end

---@param key string
---@param field string
---@param holder string
---@param now integer
---@param ms integer
local function hold(key, field, holder, now, ms)
  redis.call('HSET', key, '~' .. field, string.format('%s %d', holder, now + ms))
  keepFor(key, ms)
end

---@param field string
---@return boolean
local function isVariant(field)
  return string.find(field, '^~[^~]') ~= nil
end

---@param field string
---@return boolean
local function isLease(field)
  return string.find(field, '^~~.') ~= nil
end

---@param state string|false # the value of ~~
---@return string # empty if there is none
local function generationOf(state)
  return state and string.match(state, '^([^:]+):') or ''
end

---@param value string # of a variant
---@return integer milliseconds
local function storedAt(value)
  return #value > 17 and struct.unpack('>I6', value, 2) or 0
end
