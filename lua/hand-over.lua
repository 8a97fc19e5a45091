-- Passes an exclusive lock to the next caller in the same process. It is never free, so nobody is woken.
--
-- Keys:   lock, token counter (only with fencing)
-- Args:   next owner, lease, retention of the counter, previous owner
-- Reply:  the token or 0, or -1 when the previous owner did not hold it
--- @include "includes/batch"
--- @include "includes/prolong"
--- @include "includes/token"

return run_batch(function(keys, owner, lease, retention, previous)
  local lock = keys[1]
  if redis.call('HDEL', lock, previous) == 1 then
    redis.call('HSET', lock, owner, '1')
    redis.call('PEXPIRE', lock, lease)
  elseif redis.call('HEXISTS', lock, owner) == 1 then
    prolong(lock, lease)
  else
    return -1
  end
  return next_token(keys[2], retention)
end)
