-- Reads a mark's nonce, making one if there is none, and keeps the mark alive for a fill.
-- A mark is a sorted set: the member "" scores minus its nonce, and each key that carries it the time it expires.
-- KEYS: the mark. ARGV: a new nonce, ms to keep it, and to join it a key and the most members.
local mark = KEYS[1]
local keep = tonumber(ARGV[2])
local nonce = redis.call('ZSCORE', mark, '')
if not nonce then
  nonce = '-' .. ARGV[1]
  redis.call('ZADD', mark, nonce, '')
end
if ARGV[3] then
  local now = clock()
  redis.call('ZADD', mark, 'GT', now + keep, ARGV[3])
  -- A few at a time, so that no fill pays for many.
  local shed = math.max(redis.call('ZCOUNT', mark, 0, now), redis.call('ZCARD', mark) - 1 - ARGV[4])
  if shed > 0 then redis.call('ZREMRANGEBYRANK', mark, 1, math.min(shed, 64)) end
end
keepFor(mark, keep)
return -tonumber(nonce)
