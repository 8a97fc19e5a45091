-- Takes a write lock.
--
-- Keys:   lock, waiting writers, waiting readers, invited readers, token counter (only with fencing)
-- Args:   owner, lease, retention of the counter, 1 if the caller will wait
-- Reply:  the token or 0 when granted; else minus the time after which to try again
--- @include "includes/batch"
--- @include "includes/busy"
--- @include "includes/prolong"
--- @include "includes/read-write-turns"
--- @include "includes/token"

return run_batch(function(keys, owner, lease, retention, waits)
  local lock, writers, _, invited, counter = unpack(keys)
  local field = owner .. ':write'
  if redis.call('EXISTS', lock, invited) == 0 then
    redis.call('HSET', lock, 'mode', 'write', field, '1')
    redis.call('ZREM', writers, owner)
  elseif redis.call('HEXISTS', lock, field) == 0 then
    local reply = busy(lock)
    if waits == '1' then
      enlist(writers, owner)
    end
    return reply
  end
  prolong(lock, lease)
  return next_token(counter, retention)
end)
