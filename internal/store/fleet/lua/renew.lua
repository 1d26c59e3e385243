-- Renews a node's place in the register, and settles the epoch. That is the hash of Redis's history, unless a node
-- has seen the history get a new name and lose nothing. A node of version 1 cannot follow, so with one it is the hash.
-- Further KEYS: the fences, the kept epoch.
-- Further ARGV: the node's channel, a message for it, its id, its line less SEEN, its epoch, ms to keep that.
-- Returns {register, ids of the standing fences, epoch}.
redis.call('HSET', register, ARGV[5], string.format('%d ', now) .. ARGV[6])
redis.call('PUBLISH', ARGV[3], ARGV[4])
local all, _, older = readRegister()

local keptFor, kept = string.match(redis.call('GET', KEYS[3]) or '', '^(%d+) (%d+)$')
local epoch = keptFor == history and kept or ARGV[7]
if older then epoch = history end
if epoch ~= history then
  redis.call('SET', KEYS[3], history .. ' ' .. epoch, 'PX', ARGV[8])
elseif older and kept then
  redis.call('UNLINK', KEYS[3])
end
return { all, redis.call('HKEYS', KEYS[2]), epoch }
