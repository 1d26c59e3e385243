-- Gives the reader's lease KEYS[1] to the node ARGV[1] for ARGV[2] ms, unless another node holds it.
-- 0 ms gives the lease up. Returns whether it was the node's to take.
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then
  return 0
end
if ARGV[2] == '0' then
  redis.call('DEL', KEYS[1])
else
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
end
return 1
