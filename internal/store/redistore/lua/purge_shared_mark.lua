-- Changes a shared mark's nonce for all its carriers but those that are spared.
-- KEYS: the mark. ARGV: 1 for a soft purge, then the spared carriers.
-- Returns {the time in ms, the list of each carrier that was purged}, or 0 if there is nothing to sweep.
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
  local carrier = ARGV[i]
  if carrier ~= '' then
    after[carrier] = before[carrier] or before['']
    after['list:' .. carrier] = before['list:' .. carrier]
  end
end

-- A full Redis refuses ZADD unless the script has written already, so the removal comes first.
local life = redis.call('PTTL', mark)
redis.call('UNLINK', mark)
if life <= 0 then return 0 end
for member, score in pairs(after) do
  redis.call('ZADD', mark, string.format('%d', score), member)
end
redis.call('PEXPIRE', mark, life)

local reply = { clock() }
for member in pairs(before) do
  if string.find(member, '^list:') and not after[member] then reply[#reply + 1] = member end
end
return #reply > 1 and reply or 0
