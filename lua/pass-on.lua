-- update.lua for a hold that was passed on inside its process: it first gives the lock the name of its new owner.
--
-- Keys:   lock
-- Args:   owner, lease (0 leaves the expiry alone), count (empty leaves it alone), previous owner
-- Reply:  1, or 0 when neither owner holds it
--- @include "includes/batch"
--- @include "includes/prolong"

return run_batch(function(keys, owner, lease, count, previous)
  local lock = keys[1]
  local held, own = unpack(redis.call('HMGET', lock, previous, owner))
  if not held and not own then
    return 0
  end
  -- It removes nothing, but a server that is out of memory lets a script go on after this.
  redis.call('HDEL', lock, '')
  -- In this order, or the key would go with its only field, and its expiry too.
  redis.call('HSET', lock, owner, count ~= '' and count or own or '1')
  redis.call('HDEL', lock, previous)
  prolong(lock, lease)
  return 1
end)
