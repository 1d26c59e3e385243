-- Adds a session to its index, which must outlive it.
-- KEYS: the index. ARGV: the member ("": only extend the index), ms to keep the index (-1: for ever).
local left = redis.call('PTTL', KEYS[1])
local keep = tonumber(ARGV[2])
if ARGV[1] ~= '' then redis.call('SADD', KEYS[1], ARGV[1]) end
if keep < 0 then
  redis.call('PERSIST', KEYS[1])
elseif left ~= -1 and left < keep then
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
end
return 1
