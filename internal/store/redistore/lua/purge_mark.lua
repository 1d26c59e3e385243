-- Voids all entries that carry a mark, in one step, by removing or changing its nonce.
-- KEYS: the mark, and the name to which its list is moved for the sweep.
-- ARGV: 1 for a soft purge, the ms to keep the moved list.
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
