-- Passes a hold's permits to the next caller in the same process, who asks for the same share.
-- They are never free, so nobody is woken.
--
-- Keys:   lock
-- Args:   previous owner, next owner, lease, channel
-- Reply:  0; -1 when the previous owner did not hold it; -2 when it is released, as the next does not fit
--- @include "includes/batch"
--- @include "includes/overfilled"
--- @include "includes/permits"
--- @include "includes/prolong"
--- @include "includes/publish"

return run_batch(function(keys, previous, owner, lease, channel)
  local lock = keys[1]
  local held, handed = unpack(redis.call('HMGET', lock, previous, owner))
  local time_left, share = permit_time_left(owner, handed), share_of(held or handed)
  local passes = time_left > 0 or permit_time_left(previous, held) > 0
  local _, limit = read_share(share)
  -- Callers with a higher number may have filled it beyond this one's.
  local too_full = passes and time_left <= 0 and limit ~= '0' and permits_in_use(lock) > tonumber(limit)
    or passes and is_overfilled(lock, share)
  if held then
    drop_permit(lock, previous, share)
  end
  if too_full then
    publish(channel, '0')
    return -2
  elseif not passes then
    if held then
      drop_if_unused(lock)
    end
    return -1
  end
  write_permit(lock, owner, 1, math.max(time_left, tonumber(lease)), share)
  prolong(lock, lease)
  return 0
end)
