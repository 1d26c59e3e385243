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
  enlist(mark, ARGV[3], keep, tonumber(ARGV[4]), 1)
else
  keepFor(mark, keep)
end
return -tonumber(nonce)
