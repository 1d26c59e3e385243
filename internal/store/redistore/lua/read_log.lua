-- Reads one page of the root mark's log of group purges.
-- KEYS: the root mark. ARGV: the place after which to begin, the size of a page, the most groups that the log holds.
-- Returns {nonce, the place after which the log is whole, {group, place, ...}}. The nonce is 0 if there is no root.
local root = KEYS[1]
local nonce = tonumber(redis.call('ZSCORE', root, '')) or 0
local wholeAfter = 0
if redis.call('ZCARD', root) > tonumber(ARGV[3]) then
  wholeAfter = redis.call('ZRANGE', root, 1, 1, 'WITHSCORES')[2] - 1
end
local page = redis.call('ZRANGE', root, '(' .. ARGV[1], '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[2], 'WITHSCORES')
return { -nonce, wholeAfter, page }
