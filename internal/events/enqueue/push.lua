-- Pushes a job once, although the call may be repeated after an answer was lost.
-- KEYS: the list, and the job's receipt. ARGV: the job, ms to keep the receipt.
if redis.call('EXISTS', KEYS[2]) == 1 then return 0 end
redis.call('LPUSH', KEYS[1], ARGV[1])
redis.call('SET', KEYS[2], 1, 'PX', ARGV[2])
return 1
