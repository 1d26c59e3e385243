-- Stores variants if the lease is still there: a purge or a plain DEL takes it along.
-- KEYS: the entry. ARGV: leased field, lease id, ms to keep, max variants, then field and value pairs.
-- Returns how many variants it evicted, or -1 without the lease.
local key, now = KEYS[1], clock()
if leaseOf(key, ARGV[1], now) ~= ARGV[2] then return -1 end

local head, written = struct.pack('>BI6I4', 1, now, tonumber(redis.call('HGET', key, '~')) or 0), {}
for i = 5, #ARGV, 2 do
  redis.call('HSET', key, ARGV[i], head .. ARGV[i + 1])
  written[ARGV[i]] = true
end
redis.call('HDEL', key, '~' .. ARGV[1])

local size, count, most = redis.call('HLEN', key), (#ARGV - 4) / 2, tonumber(ARGV[4])
if size == count then
  redis.call('PEXPIRE', key, ARGV[3])
else
  keepFor(key, tonumber(ARGV[3]))
end

local evicted = 0
if size > most then
  local others = {}
  for _, field in ipairs(redis.call('HKEYS', key)) do
    if string.sub(field, 1, 2) == '~~' then
      if select(2, leaseOf(key, string.sub(field, 2), now)) <= 0 then redis.call('HDEL', key, field) end
    elseif isVariant(field) and not written[field] then
      others[#others + 1] = field
    end
  end
  while #others > 0 and #others + count > most do
    -- The oldest of a few: variants do not expire one by one, so it may well be dead.
    local oldest, oldestAt = 1, math.huge
    for i = 1, math.min(#others, 4) do
      local pick = (now + i) % #others + 1
      local at = storedAt(redis.call('HGET', key, others[pick]))
      if at < oldestAt then oldest, oldestAt = pick, at end
    end
    redis.call('HDEL', key, table.remove(others, oldest))
    evicted = evicted + 1
  end
end
return evicted
