-- Epoch milliseconds. Only the server's clock counts, as those of the clients may differ.
local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
