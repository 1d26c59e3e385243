-- Voids the entries and fills of one set of credentials, by removing the nonce from their record.
-- If they had entries, ~ending stays set until all nodes have dropped their copies. Whoever ends the same
-- credentials meanwhile then tells the nodes too, and does not answer its client too early.
-- KEYS: the record. ARGV: the id of this purge, and the ms to keep ~ending if its node dies.
-- Returns 1 if the nodes must be told.
local record = KEYS[1]
local fields = redis.call('HMGET', record, '~filled', '~ending')
redis.call('HDEL', record, '~~', '~filled')
if not fields[1] and not fields[2] then return 0 end
redis.call('HSET', record, '~ending', ARGV[1])
keepFor(record, tonumber(ARGV[2]))
return 1
