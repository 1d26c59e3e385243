-- Voids all that carries a mark by changing its nonce, whatever their number.
-- KEYS: the mark, and where its members wait to be swept. ARGV: 1 for a soft purge, ms to keep those.
-- Returns the time in ms, or 0 if there is nothing to sweep.
local mark = KEYS[1]
if redis.call('EXISTS', mark) == 0 then return 0 end
if ARGV[1] == '1' and type(redis.pcall('ZADD', mark, 'XX', 'INCR', -1, '')) == 'string' then return 0 end
if not KEYS[2] then
  redis.call('UNLINK', mark)
  return 0
end
redis.call('RENAME', mark, KEYS[2])
redis.call('ZREM', KEYS[2], '')
redis.call('PEXPIRE', KEYS[2], ARGV[2])
return clock()
