-- Gives a hold of any mode to another owner: to a ticket when it is detached, and from one when it is resumed.
-- It is never free, so nobody is woken. A client can make up the arguments, so nothing is written without the hold.
--
-- Keys:   lock, token counter (only with fencing)
-- Args:   previous owner, next owner, lease, scope of the read keys, mode, 1 if the next owner is a ticket,
--         retention of the counter
-- Reply:  for a ticket the time that it has left, else the token or 0; -1 when neither owner holds it
--- @include "includes/batch"
--- @include "includes/overfilled"
--- @include "includes/permits"
--- @include "includes/prolong"
--- @include "includes/read-leases"
--- @include "includes/sweep"
--- @include "includes/token"

return run_batch(function(keys, previous, owner, lease, scope, mode, parks, retention)
  local lock, suffix = keys[1], mode == 'write' and ':write' or ''
  local function time_left(holder, value)
    if not value then
      return 0
    elseif mode == 'semaphore' then
      return permit_time_left(holder, value)
    end
    return mode == 'read' and read_time_left(lock, scope, holder, value) or redis.call('PTTL', lock)
  end

  local held, handed = unpack(redis.call('HMGET', lock, previous .. suffix, owner .. suffix))
  local left = time_left(owner, handed)
  local repeated = left > 0
  if not repeated and time_left(previous, held) <= 0 then
    return -1
  elseif mode == 'semaphore' and parks == '0' and is_overfilled(lock, share_of(handed or held)) then
    return -1
  end
  local token = next_token(keys[2], retention)
  -- A second run still writes, for a WAIT behind it, but a ticket gains no time by it.
  lease = repeated and parks == '1' and left or math.max(left, tonumber(lease))

  if mode == 'semaphore' then
    write_permit(lock, owner, 1, lease, share_of(handed or held))
  elseif mode == 'read' then
    redis.call('SET', read_key(scope, owner, 1), '1', 'PX', lease)
  end
  if not repeated and mode == 'semaphore' then
    drop_permit(lock, previous, share_of(held))
  elseif not repeated then
    redis.call('HSET', lock, owner .. suffix, '1')
    if mode == 'read' or mode == 'write' then
      -- A nested read may have ended without Redis hearing of it.
      drop_reads(scope, previous, 1, tonumber(redis.call('HGET', lock, previous) or 0))
    end
    redis.call('HDEL', lock, previous, previous .. suffix)
  end
  if mode == 'semaphore' or mode == 'read' then
    prolong(lock, lease)
    -- Or a resumed hold whose process dies would leave the key its ticket's expiry.
    sweep(lock, time_left)
  else
    redis.call('PEXPIRE', lock, lease)
  end
  return parks == '1' and lease or token
end)
