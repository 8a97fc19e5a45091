--- @include "includes/waiting"

-- Readers and writers take turns through three sorted sets of owner -> deadline, which Redisson does not know:
-- waiting `writers` hold back new readers, and a write release turns the waiting `readers` into the `invited`,
-- who go before the next writer.
local function enlist(waiters, owner)
  local now = now_ms()
  redis.call('ZREMRANGEBYSCORE', waiters, '-inf', now)
  redis.call('ZADD', waiters, now + PATIENCE, owner)
  redis.call('PEXPIRE', waiters, PATIENCE)
end
