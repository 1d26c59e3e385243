-- Moves the oldest events of a list to the processing list, and returns them.
-- KEYS: the list, the processing list. ARGV: count.
local taken = {}
for i = 1, tonumber(ARGV[1]) do
  local event = redis.call('LMOVE', KEYS[1], KEYS[2], 'RIGHT', 'LEFT')
  if not event then break end
  taken[i] = event
end
return taken
