-- The functions that read and write the state field of a hash.

---@class State
---@field generation string # names one life of a key: a DEL, an eviction or a hard purge ends it
---@field owner string # whose variants the hash holds
---@field crowded boolean # whether other owners have hashes of their own
---@field variants integer # how many the hash holds, unless an earlier release has written to it
---@field committed integer # the time of its latest commit, in ms

---@param key string
---@return State|nil
local function readState(key)
  local text = redis.call('HGET', key, '~~') or ''
  local generation, owner, crowded, variants, committed = string.match(text, '^([^:]+):([^:]*):([01]):(%d+):(%d+) ')
  return generation and {
    generation = generation,
    owner = owner,
    crowded = crowded == '1',
    variants = tonumber(variants),
    committed = tonumber(committed),
  }
end

-- The state ends like a lease that never runs out. Stored data has this form, and older nodes expect it.
---@param key string
---@param state State
---@return integer # 1 if the hash had none
local function writeState(key, state)
  local crowded = state.crowded and 1 or 0
  local form = '%s:%s:%d:%d:%d 99999999999999'
  local text = string.format(form, state.generation, state.owner, crowded, state.variants, state.committed)
  return redis.call('HSET', key, '~~', text)
end

