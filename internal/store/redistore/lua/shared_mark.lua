-- Reads a shared mark's nonce as one carrier has it, making one if there is none, and keeps the mark alive.
-- A carrier that the latest purge spared is a member, and scores minus its own nonce.
-- A commit also adds its variants to the carrier's list, and the member "list:CARRIER" says that this list exists.
-- KEYS: the mark, and for a commit the carrier's list.
-- ARGV: a new nonce, the ms to keep the mark, the carrier, and for a commit the variants and the list's limit.
local mark = KEYS[1]
local keep = tonumber(ARGV[2])
local nonce = redis.call('ZSCORE', mark, ARGV[3]) or redis.call('ZSCORE', mark, '')
if not nonce then
  nonce = '-' .. ARGV[1]
  redis.call('ZADD', mark, nonce, '')
end
if KEYS[2] then
  redis.call('ZADD', mark, 0, 'list:' .. ARGV[3])
  enlist(KEYS[2], ARGV[4], keep, tonumber(ARGV[5]), 0)
end
keepFor(mark, keep)
return -tonumber(nonce)
