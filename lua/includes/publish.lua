-- Returns the number of listeners. A message is only a hint, so an ACL that forbids it fails nothing.
local function publish(channel, message)
  local listeners = redis.pcall(ARGV[1], channel, message)
  return type(listeners) == 'number' and listeners or 0
end
