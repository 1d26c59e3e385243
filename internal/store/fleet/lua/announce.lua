-- Publishes a purge.
-- Further ARGV: the channel, the message. Returns the register.
redis.call('PUBLISH', ARGV[3], ARGV[4])
return (readRegister())
