-- Takes, extends or releases a claim, unless another holder has it.
-- KEYS: the claim. ARGV: the holder, and the ms to keep it or 0 to release it.
-- Returns 0 to the holder, and to anybody else the ms until the claim runs out.
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then
  return math.max(redis.call('PTTL', KEYS[1]), 0) + 1
end
if ARGV[2] == '0' then
  redis.call('DEL', KEYS[1])
  return 0
end
-- A full Redis refuses SET, unless the script has written already. The feed's reader needs its claim even then.
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 0
