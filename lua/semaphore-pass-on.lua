-- semaphore-update.lua for a hold that was passed on inside its process: it first gives the permits to their new owner.
-- That owner's work has begun, so unlike a hand-over it is not refused in an overfilled semaphore.
--
-- Keys:   lock
-- Args:   owner, lease (0 leaves the expiry alone), count (empty leaves it alone), previous owner
-- Reply:  1, or 0 when neither owner holds it
--- @include "includes/batch"
--- @include "includes/permits"
--- @include "includes/prolong"

return run_batch(function(keys, owner, lease, count, previous)
  local lock = keys[1]
  local held, own = unpack(redis.call('HMGET', lock, previous, owner))
  local time_left = math.max(permit_time_left(previous, held), permit_time_left(owner, own))
  if time_left <= 0 then
    return 0
  end
  local share = share_of(held or own)
  drop_permit(lock, previous, share)
  count = count ~= '' and count or string.match(own or '1', '^%d+')
  write_permit(lock, owner, count, math.max(time_left, tonumber(lease)), share)
  prolong(lock, lease)
  return 1
end)
