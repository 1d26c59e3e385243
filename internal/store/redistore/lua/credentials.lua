-- Reads the record of one set of credentials, and keeps it alive. It is a hash: ~~ holds a nonce, spelled like
-- the generation of an entry's hash, and ~filled is set once an entry has been stored under that nonce.
-- KEYS: the record. ARGV: a nonce, the ms to keep the record, and 1 for a commit.
-- A lookup passes a new nonce, for a record that has none. A commit passes the one that its fill began with.
-- Returns {the record's nonce, 1 if it is filled}, or {0, 0} to a commit whose credentials have ended.
local record = KEYS[1]
local fields = redis.call('HMGET', record, '~~', '~filled')
local nonce = generationOf(fields[1])
local filled = fields[2]
if ARGV[3] == '1' then
  if nonce ~= ARGV[1] then return { 0, 0 } end
  if not filled then redis.call('HSET', record, '~filled', 1) end
  filled = true
elseif nonce == '' then
  nonce = ARGV[1]
  redis.call('HSET', record, '~~', nonce .. ':')
end
keepFor(record, tonumber(ARGV[2]))
return { tonumber(nonce), filled and 1 or 0 }
