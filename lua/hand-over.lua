-- Passes an exclusive lock to the next caller in the same process. It is never free, so nobody is woken.
--
-- Keys:   lock, token counter (only with fencing)
-- Args:   previous owner, next owner, lease, retention of the counter (only with fencing)
-- Reply:  the token or 0, or -1 when the previous owner did not hold it
--- @include "includes/batch"
--- @include "includes/prolong"
--- @include "includes/token"

return run_batch(function(keys, previous, owner, lease, retention)
  local lock = keys[1]
  local held, handed = unpack(redis.call('HMGET', lock, previous, owner))
  if not held and not handed then
    return -1
  end
  local token = next_token(keys[2], retention)
  if held then
    redis.call('HDEL', lock, previous)
    redis.call('HSET', lock, owner, '1')
    redis.call('PEXPIRE', lock, lease)
  else
    prolong(lock, lease)
  end
  return token
end)
