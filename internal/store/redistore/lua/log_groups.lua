-- Adds purged groups to the log in the root mark. Fills and hits check their groups against it.
-- KEYS: the root mark. ARGV: the most groups to hold, then the groups.
local root = KEYS[1]
local latest = tonumber(redis.call('ZRANGE', root, -1, -1, 'WITHSCORES')[2])
if not latest then return 0 end -- the root is gone, which has voided all entries and fills

-- A full Redis refuses ZADD unless the script has written already, so the removal comes first.
redis.call('ZREMRANGEBYRANK', root, 1, -ARGV[1] - 1)
for i = 2, #ARGV do
  redis.call('ZADD', root, math.max(latest, 0) + i - 1, ARGV[i])
end
return 1
