-- Lets one node a term add a leader to a fill that is overdue.
-- KEYS: the fill's claim. ARGV: the term in ms.
-- Returns 0 to the winner, and to the others the ms until the next term.
if redis.call('SET', KEYS[1], '', 'NX', 'PX', ARGV[1]) then return 0 end
return math.max(redis.call('PTTL', KEYS[1]), 0) + 1
