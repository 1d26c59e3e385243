-- Notes that all nodes have dropped their copies, unless a later purge of the same credentials is under way.
-- KEYS: the record. ARGV: the id of the purge.
if redis.call('HGET', KEYS[1], '~ending') == ARGV[1] then redis.call('HDEL', KEYS[1], '~ending') end
return 0
