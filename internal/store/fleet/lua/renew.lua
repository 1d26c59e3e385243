-- The heartbeat. Renews a node's line in the register and stores its will. It goes on to read the whole register only
-- if the node's digest of the fleet is not the stored one, or if no node has checked that digest for a while.
-- Further KEYS: the fences, the kept epoch, the wills.
-- Further ARGV: the node's channel, a message for it, its id, its line less SEEN, its digest, the ms for which a digest
-- holds, its epoch, the ms to keep that, the ms to keep the wills, the ms of a permit,
-- and its will if that has changed ("" withdraws it).
-- Returns {the time, ids of the standing fences}, followed after a whole read by the register, the digest, the epoch
-- and the nodes that have a will.
keepRegister()
redis.call('HSET', register, ARGV[5], string.format('%d ', now) .. ARGV[6])
redis.call('PUBLISH', ARGV[3], ARGV[4])

if ARGV[13] == '' then
  redis.call('HDEL', KEYS[4], ARGV[5])
elseif ARGV[13] then
  redis.call('HSET', KEYS[4], ARGV[5], ARGV[13])
  redis.call('PEXPIRE', KEYS[4], ARGV[11])
end
local fences = redis.call('HKEYS', KEYS[2])

local digest, checked = string.match(storedDigest or '', '^(%x+):(%d+)$')
if digest == ARGV[7] and math.abs(now - checked) < tonumber(ARGV[8]) then
  return { now, fences }
end

-- The epoch is the hash of Redis's history, unless a node has seen the history get a new name and lose nothing.
local keptFor, kept = string.match(redis.call('GET', KEYS[3]) or '', '^(%d+) (%d+)$')
local epoch = keptFor == history and kept or ARGV[9]
if epoch ~= history then
  redis.call('SET', KEYS[3], history .. ' ' .. epoch, 'PX', ARGV[10])
end

local all, nodes, silences = readRegister()
for i, silence in ipairs(silences) do
  if silence >= tonumber(ARGV[12]) then nodes[i] = nodes[i] .. ' silent' end
end
table.sort(nodes)
local wills = redis.call('HKEYS', KEYS[4])
table.sort(wills)
digest = redis.sha1hex(epoch .. ';' .. table.concat(nodes, ',') .. ';' .. table.concat(wills, ','))
redis.call('HSET', register, 'digest', string.format('%s:%d', digest, now))
return { now, fences, all, digest, epoch, wills }
