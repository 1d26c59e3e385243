-- Reads a shared mark's nonce as one carrier has it, making one if there is none, and keeps the mark alive.
-- A carrier that the latest purge spared is a member, and scores minus its own nonce.
-- KEYS: the mark. ARGV: a new nonce, ms to keep it, the carrier.
local mark = KEYS[1]
local nonce = redis.call('ZSCORE', mark, ARGV[3]) or redis.call('ZSCORE', mark, '')
if not nonce then
  nonce = '-' .. ARGV[1]
  redis.call('ZADD', mark, nonce, '')
end
keepFor(mark, tonumber(ARGV[2]))
return -tonumber(nonce)
