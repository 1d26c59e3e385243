-- Reads the root mark, which every entry carries. It lists no hashes. Its members are the group log instead:
-- the groups that were purged lately, each scoring its place in the order of those purges.
-- KEYS: the root mark. ARGV: a new nonce, ms to keep it.
-- Returns {nonce, latest place}.
local root = KEYS[1]
local nonce = redis.call('ZSCORE', root, '')
if not nonce then
  nonce = '-' .. ARGV[1]
  redis.call('ZADD', root, nonce, '')
end
keepFor(root, tonumber(ARGV[2]))

local latest = math.max(tonumber(redis.call('ZRANGE', root, -1, -1, 'WITHSCORES')[2]), 0)
return { -tonumber(nonce), latest }
