-- Renews a hold's permits and writes its hold count.
--
-- Keys:   lock
-- Args:   owner, lease (0 leaves the expiry alone), count (empty leaves it alone)
-- Reply:  1, or 0 when the owner does not hold it
--- @include "includes/batch"
--- @include "includes/permits"
--- @include "includes/prolong"

return run_batch(function(keys, owner, lease, count)
  local lock = keys[1]
  local own = redis.call('HGET', lock, owner)
  local time_left = permit_time_left(owner, own)
  if time_left <= 0 then
    return 0
  end
  prolong(lock, lease)
  count = count ~= '' and count or string.match(own, '^%d+')
  write_permit(lock, owner, count, math.max(time_left, tonumber(lease)), share_of(own))
  return 1
end)
