-- Notes purged groups in the root mark, for fills that do not know their groups yet and hits that do not read them.
-- KEYS: the root mark. ARGV: the most groups to hold, then the groups.
local root = KEYS[1]
local latest = tonumber(redis.call('ZRANGE', root, -1, -1, 'WITHSCORES')[2])
if not latest then return 0 end -- without it, no fill can commit

-- Once a script has written, Redis lets it go on when out of memory; so this comes first.
redis.call('ZREMRANGEBYRANK', root, 1, -ARGV[1] - 1)
for i = 2, #ARGV do
  redis.call('ZADD', root, math.max(latest, 0) + i - 1, ARGV[i])
end
return 1
