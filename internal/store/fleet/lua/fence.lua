-- Raises or lifts a fence, and tells each other node.
-- Further KEYS: the fences.
-- Further ARGV: a node's channel up to its id, this node's id, the message, the fence's id, and to raise it what it covers.
-- Returns the register.
keepRegister()
if ARGV[7] then
  redis.call('HSET', KEYS[2], ARGV[6], ARGV[7])
else
  redis.call('HDEL', KEYS[2], ARGV[6])
end
local all, nodes = readRegister()
for _, node in ipairs(nodes) do
  if node ~= ARGV[4] then redis.call('PUBLISH', ARGV[3] .. node .. '}', ARGV[5]) end
end
return all
