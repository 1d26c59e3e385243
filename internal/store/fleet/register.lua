-- Publishes a message in the one order of renewals and purges, and returns the register of nodes.
-- Its fields are "born", "epoch", and for each node "SEEN LEASE CLEAN QUIET" in ms.
-- KEYS: the register. ARGV: epoch, ms to keep a silent node, channel, message, and to renew a node: its id and "LEASE CLEAN QUIET".
-- Returns {time in ms, field, value, ...}.
local register, keep, time = KEYS[1], tonumber(ARGV[2]), redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Once a script has written, Redis lets it go on when out of memory; so this comes first.
redis.call('PEXPIRE', register, keep)
if redis.call('HGET', register, 'epoch') ~= ARGV[1] then
  redis.call('HSET', register, 'epoch', ARGV[1], 'born', string.format('%d', now))
  redis.call('PEXPIRE', register, keep)
end
if ARGV[5] then redis.call('HSET', register, ARGV[5], string.format('%d %s', now, ARGV[6])) end
redis.call('PUBLISH', ARGV[3], ARGV[4])

local all = redis.call('HGETALL', register)
for i = 1, #all, 2 do
  local seen = string.match(all[i + 1], '^(%d+) ')
  if seen and now - seen > keep then redis.call('HDEL', register, all[i]) end
end
table.insert(all, 1, string.format('%d', now))
return all
