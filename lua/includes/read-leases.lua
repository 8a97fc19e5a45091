-- Each read has a key whose TTL is its lease. `scope` is the start of those keys' names.
local function read_key(scope, owner, number)
  return scope .. owner .. ':rwlock_timeout:' .. number
end

local function read_time_left(lock, scope, owner, count)
  local longest = 0
  for number = 1, tonumber(count) do
    longest = math.max(longest, redis.call('PTTL', read_key(scope, owner, number)))
  end
  if longest == 0 then
    -- While a Cluster slot migrates, the key may only be on the other node. A command on two keys then fails.
    redis.call('EXISTS', lock, read_key(scope, owner, 1))
  end
  return longest
end

local function drop_reads(scope, owner, from, to)
  for number = from, to do
    redis.call('DEL', read_key(scope, owner, number))
  end
end
