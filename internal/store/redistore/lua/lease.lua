-- Asks about, renews or releases a lease.
-- KEYS: the entry. ARGV: variant field, lease id, and ms to renew for, 0 to release or -1 to ask.
-- Returns the ms that it had left, or -1 if it is gone.
local now = clock()
local ms = tonumber(ARGV[3])
local holder, left = leaseOf(KEYS[1], ARGV[1], now)
if holder ~= ARGV[2] then return -1 end
if ms > 0 then
  hold(KEYS[1], ARGV[1], holder, now, ms)
elseif ms == 0 then
  redis.call('HDEL', KEYS[1], '~' .. ARGV[1])
end
return math.max(left, 0)
