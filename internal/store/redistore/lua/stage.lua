-- The functions that move a staged value to its place. It waits in a hash of its own, with its first bytes complete.

local mostCarriedFields = 16

-- Lists the fields of a hash but one, unless carrying them to the stage would cost more than reading the staged value.
---@param hash string
---@param stage string
---@param field string
---@return string[]|nil
local function fieldsToCarry(hash, stage, field)
  local budget = redis.pcall('HSTRLEN', stage, field) -- an ACL may lack this command
  if type(budget) ~= 'number' or redis.call('HLEN', hash) > mostCarriedFields then return nil end
  local others = {}
  for _, other in ipairs(redis.call('HKEYS', hash)) do
    if other ~= field then
      budget = budget - redis.call('HSTRLEN', hash, other)
      others[#others + 1] = other
    end
  end
  return budget > 0 and others or nil
end

-- Does what HSET does with the staged value, and removes the stage. Where it can, it carries the hash's other fields
-- to the stage and renames that, so that the value is never a string in Lua.
---@param hash string
---@param stage string
---@param field string
---@param keep integer # milliseconds, for a hash that is new
---@return integer # 1 if the field is new
local function unstage(hash, stage, field, keep)
  local others = fieldsToCarry(hash, stage, field)
  if not others then
    local value = redis.call('HGET', stage, field)
    redis.call('UNLINK', stage)
    return redis.call('HSET', hash, field, value)
  end
  local added = #others == redis.call('HLEN', hash) and 1 or 0
  local left = redis.call('PTTL', hash)
  for _, other in ipairs(others) do redis.call('HSET', stage, other, redis.call('HGET', hash, other)) end
  redis.call('RENAME', stage, hash)
  redis.call('PEXPIRE', hash, left > 0 and left or keep)
  return added
end

