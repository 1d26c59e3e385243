-- Runs several scripts as one. It follows the table `scripts`, which has each as a function of its KEYS and ARGV.
-- KEYS: those of each call in turn. ARGV: for each call its script's place in the table, how many keys and arguments
-- it has, and the arguments.
-- Returns the calls' replies.
local replies = {}
local key, arg = 1, 1
while ARGV[arg] do
  local script = scripts[tonumber(ARGV[arg])]
  local nextKey = key + ARGV[arg + 1]
  local nextArg = arg + 3 + ARGV[arg + 2]
  replies[#replies + 1] = script({ unpack(KEYS, key, nextKey - 1) }, { unpack(ARGV, arg + 3, nextArg - 1) })
  key, arg = nextKey, nextArg
end
return replies
