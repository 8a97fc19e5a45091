-- Ends all reads and writes of an owner, or its wait, and wakes those who can go on.
--
-- Keys:   lock, waiting writers, waiting readers, invited readers
-- Args:   owner, channel, time for which the key stays taken (mostly 0), scope of the read keys
-- Reply:  0, or -1 when the owner did not hold it
--- @include "includes/batch"
--- @include "includes/publish"
--- @include "includes/read-leases"
--- @include "includes/shorten"
--- @include "includes/sweep"

-- Longer than a waiter's poll, so that a reader who missed the message still gets its turn.
local INVITATION = 1500

return run_batch(function(keys, owner, channel, keep, scope)
  local lock, writers, readers, invited = unpack(keys)
  local writing, reads = unpack(redis.call('HMGET', lock, owner .. ':write', owner))
  local function time_left(reader, count)
    return read_time_left(lock, scope, reader, count)
  end

  if writing then
    drop_reads(scope, owner, 1, tonumber(reads or 0))
    if keep ~= '0' then
      shorten(lock, keep)
    else
      redis.call('DEL', lock)
      if redis.call('EXISTS', readers) == 1 then
        redis.call('RENAME', readers, invited)
        redis.call('PEXPIRE', invited, INVITATION)
      end
    end
    publish(channel, '1')
    return 0
  end

  if reads then
    local held = time_left(owner, reads) > 0
    drop_reads(scope, owner, keep == '0' and 1 or 2, tonumber(reads))
    if keep == '0' then
      redis.call('HDEL', lock, owner)
    else
      shorten(read_key(scope, owner, 1), keep)
    end
    if not sweep(lock, time_left) or keep ~= '0' then
      publish(channel, '0')
    end
    return held and 0 or -1
  end

  redis.call('ZREM', readers, owner)
  if redis.call('ZREM', writers, owner) + redis.call('ZREM', invited, owner) > 0 then
    publish(channel, '1')
  end
  return -1
end)
