-- The heartbeat. Renews a node's line in the register, stores its will, and agrees on the epoch.
-- The epoch is the hash of Redis's history, unless a node has seen the history get a new name and lose nothing.
-- Further KEYS: the fences, the kept epoch, the wills.
-- Further ARGV: the node's channel, a message for it, its id, its line less SEEN, its epoch, the ms to keep that,
-- the ms to keep the wills, 1 to list them, and its will if that has changed ("" to withdraw it).
-- Returns {register, ids of the standing fences, epoch, nodes that have a will}.
redis.call('HSET', register, ARGV[5], string.format('%d ', now) .. ARGV[6])
redis.call('PUBLISH', ARGV[3], ARGV[4])

if ARGV[11] == '' then
  redis.call('HDEL', KEYS[4], ARGV[5])
elseif ARGV[11] then
  redis.call('HSET', KEYS[4], ARGV[5], ARGV[11])
  redis.call('PEXPIRE', KEYS[4], ARGV[9])
end
local wills = ARGV[10] == '1' and redis.call('HKEYS', KEYS[4]) or {}

local keptFor, kept = string.match(redis.call('GET', KEYS[3]) or '', '^(%d+) (%d+)$')
local epoch = keptFor == history and kept or ARGV[7]
if epoch ~= history then
  redis.call('SET', KEYS[3], history .. ' ' .. epoch, 'PX', ARGV[8])
end
return { (readRegister()), redis.call('HKEYS', KEYS[2]), epoch, wills }
