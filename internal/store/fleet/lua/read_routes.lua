-- Says of each route whether the latest record has it ("current"), only an earlier one ("lapsed"), or none ("new").
-- KEYS: the record of routes, whose member "" has the latest serial number. ARGV: the routes' ids.
local latest = redis.call('ZSCORE', KEYS[1], '')
local states = {}
for i, id in ipairs(ARGV) do
  local serial = redis.call('ZSCORE', KEYS[1], id)
  states[i] = not serial and 'new' or serial == latest and 'current' or 'lapsed'
end
return states
