-- Records the routes of a config under the next serial number.
-- Further KEYS: the record of routes.
-- Further ARGV: how many ids to keep, the ms to keep them, the routes' ids.
keepRegister()
local serial = (tonumber(redis.call('ZSCORE', KEYS[2], '')) or 0) + 1
for i = 5, #ARGV do redis.call('ZADD', KEYS[2], serial, ARGV[i]) end
redis.call('ZREMRANGEBYRANK', KEYS[2], 0, -1 - tonumber(ARGV[3]))
redis.call('ZADD', KEYS[2], serial, '')
return redis.call('PEXPIRE', KEYS[2], ARGV[4])
