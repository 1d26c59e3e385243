-- Sends the raw requests of a file in turn. There is no response(), which would slow wrk down.

---@type string[]
local requests = {}
---@type integer
local last = 0

---@param args string[] the file's path
function init(args)
  local file = assert(io.open(args[1], "rb"))
  for text in file:read("*a"):gmatch(".-\r\n\r\n") do
    requests[#requests + 1] = text
  end
  file:close()
end

---@return string
function request()
  last = last % #requests + 1
  return requests[last]
end

---@param summary {requests: integer, duration: integer, errors: table<string, integer>}
function done(summary)
  local e = summary.errors
  io.write(string.format("result %d %d %d\n", summary.requests, summary.duration,
    e.connect + e.read + e.write + e.status + e.timeout))
end
