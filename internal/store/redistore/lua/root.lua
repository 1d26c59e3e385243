-- Reads the root mark, which every entry carries. In place of keys it holds the
-- groups purged lately, each scoring its place in the order of group purges.
-- KEYS: the root mark. ARGV: a new token, ms to keep it, then to check a fill: the
-- place when it began, the most groups held, and the groups of its response.
-- Returns {token, latest place}; the place is -1 if a checked group may have been purged since.
local root = KEYS[1]
local token = redis.call('ZSCORE', root, '')
if not token then
  token = '-' .. ARGV[1]
  redis.call('ZADD', root, token, '')
end
keepFor(root, tonumber(ARGV[2]))

local latest = math.max(tonumber(redis.call('ZRANGE', root, -1, -1, 'WITHSCORES')[2]), 0)
if ARGV[5] then
  local began = tonumber(ARGV[3])
  if latest - began >= tonumber(ARGV[4]) then latest = -1 end
  for i = 5, #ARGV do
    if (tonumber(redis.call('ZSCORE', root, ARGV[i])) or 0) > began then latest = -1 end
  end
end
return { -tonumber(token), latest }
