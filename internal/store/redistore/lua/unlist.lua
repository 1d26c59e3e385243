-- Takes members off a list, except those that a fill has listed again since they were read.
-- KEYS: the list. ARGV: pairs of a member and the score that it had.
for i = 1, #ARGV, 2 do
  if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i])) == tonumber(ARGV[i + 1]) then
    redis.call('ZREM', KEYS[1], ARGV[i])
  end
end
return 0
