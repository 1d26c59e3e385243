-- Goes in front of each script. Every one publishes in the one order of renewals, purges and fences, and returns
-- the register of nodes as it was at that place in the order.
-- The register's fields are "born", "epoch", and for each node "SEEN LEASE CLEAN QUIET" in ms, followed
-- from version 2 on by " v2" and what its long writes could purge.
-- KEYS start with the register. ARGV start with the hash of Redis's history, and the ms to keep a silent node.
local register = KEYS[1]
local history = ARGV[1]
local keep = tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Once a script has written, Redis lets it go on when out of memory; so this comes first.
redis.call('PEXPIRE', register, keep)
if redis.call('HGET', register, 'epoch') ~= history then
  redis.call('HSET', register, 'epoch', history, 'born', string.format('%d', now))
  redis.call('PEXPIRE', register, keep)
end

---@return string[] # the time in ms, then field and value pairs
---@return string[] # the nodes of version 2 or later
---@return boolean # whether there is a node of version 1
local function readRegister()
  local all = redis.call('HGETALL', register)
  local newer = {}
  local older = false
  for i = 1, #all, 2 do
    local seen = string.match(all[i + 1], '^(%d+) ')
    if seen and now - seen > keep then
      redis.call('HDEL', register, all[i])
    elseif string.match(all[i + 1], '^%S+ %S+ %S+ %S+ v') then
      newer[#newer + 1] = all[i]
    elseif seen then
      older = true
    end
  end
  table.insert(all, 1, string.format('%d', now))
  return all, newer, older
end

