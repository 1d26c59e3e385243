-- Reads a mark's nonce, making one if there is none, and keeps the mark alive for a fill.
-- A mark is a sorted set. The member "" scores minus the nonce, and each hash that it lists scores when that expires.
-- KEYS: the mark. ARGV: a new nonce, the ms to keep the mark, and for a commit the hash to list and the list's limit.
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
