-- Goes in front of each script that uses the register. Redis runs scripts one at a time, so the register that
-- a script returns is the one that held when its message was published.
-- The register's fields are "born", "epoch", "digest", and for each node "SEEN PERMIT CLEAN QUIET v2 EXPECTED".
-- KEYS start with the register. ARGV start with the hash of Redis's history, and the ms to keep a silent node.
local register = KEYS[1]
local history = ARGV[1]
local keep = tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Once a script has written, Redis lets it go on when out of memory. So a script that stores anything calls this first.
-- A purge stores nothing and leaves it out, since Redis would report the register to each node as changed.
local function keepRegister()
  redis.call('PEXPIRE', register, ARGV[2])
end

local storedHistory, storedDigest = unpack(redis.call('HMGET', register, 'epoch', 'digest'))
if storedHistory ~= history then
  keepRegister()
  redis.call('HSET', register, 'epoch', history, 'born', string.format('%d', now))
  keepRegister() -- it may be new
end

-- readRegister also drops the nodes that have been silent for too long.
---@return string[] # the time in ms, then field and value pairs
---@return string[] # the nodes that are kept
---@return integer[] # for how many ms each of those has been silent
local function readRegister()
  local all = redis.call('HGETALL', register)
  local nodes, silences = {}, {}
  for i = 1, #all, 2 do
    local seen = string.match(all[i + 1], '^(%d+) ')
    if seen and now - seen > keep then
      redis.call('HDEL', register, all[i])
    elseif seen then
      nodes[#nodes + 1] = all[i]
      silences[#nodes] = now - seen
    end
  end
  table.insert(all, 1, string.format('%d', now))
  return all, nodes, silences
end
