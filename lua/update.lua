-- Renews an exclusive or fair lock and writes its hold count. Serves the watchdog, re-entry and its end, and extend.
--
-- Keys:   lock
-- Args:   owner, lease (0 leaves the expiry alone), count (empty leaves it alone)
-- Reply:  1, or 0 when the owner does not hold it
--- @include "includes/batch"
--- @include "includes/prolong"

return run_batch(function(keys, owner, lease, count)
  local lock = keys[1]
  local stored = redis.call('HGET', lock, owner)
  if not stored then
    return 0
  end
  -- Expiry first: a server that is out of memory lets a script go on once it has written.
  prolong(lock, lease)
  if stored ~= count and count ~= '' then
    redis.call('HSET', lock, owner, count)
  end
  return 1
end)
