-- Changes a shared mark's nonce for all its carriers but those that are spared.
-- KEYS: the mark. ARGV: 1 for a soft purge, then the spared carriers.
local mark = KEYS[1]
local before = {}
local members = redis.call('ZRANGE', mark, 0, -1, 'WITHSCORES')
for i = 1, #members, 2 do
  before[members[i]] = tonumber(members[i + 1])
end

local after = {}
if ARGV[1] == '1' then
  for member, score in pairs(before) do after[member] = score - 1 end
end
for i = 2, #ARGV do
  if ARGV[i] ~= '' then after[ARGV[i]] = before[ARGV[i]] or before[''] end
end

-- Once a script has written, Redis lets it go on when out of memory; so the removal comes first.
local life = redis.call('PTTL', mark)
redis.call('UNLINK', mark)
if life <= 0 then return 0 end
for member, score in pairs(after) do
  redis.call('ZADD', mark, string.format('%d', score), member)
end
redis.call('PEXPIRE', mark, life)
return 0
