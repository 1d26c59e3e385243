-- Reads a shared mark's token as one carrier has it, making one if there is none, and keeps the mark alive.
-- A carrier that the latest purge spared is a member, and scores minus its own token.
-- KEYS: the mark. ARGV: a new token, ms to keep it, the carrier.
local mark = KEYS[1]
local token = redis.call('ZSCORE', mark, ARGV[3]) or redis.call('ZSCORE', mark, '')
if not token then
  token = '-' .. ARGV[1]
  redis.call('ZADD', mark, token, '')
end
keepFor(mark, tonumber(ARGV[2]))
return -tonumber(token)
