-- Renews a read or write hold and writes its counts. With no writes left, a write hold becomes a read hold.
--
-- Keys:   lock
-- Args:   owner, lease (0 leaves the expiry alone), writes, reads (both empty leaves them alone),
--         scope of the read keys, channel
-- Reply:  1, or 0 when the owner does not hold it
--- @include "includes/batch"
--- @include "includes/prolong"
--- @include "includes/publish"
--- @include "includes/read-leases"

return run_batch(function(keys, owner, lease, writes, reads, scope, channel)
  local lock, write_field = keys[1], owner .. ':write'
  local writing, stored_reads = unpack(redis.call('HMGET', lock, write_field, owner))
  if writes == '' then
    writes, reads = writing or '0', stored_reads or 0
  end
  stored_reads, reads = tonumber(stored_reads or 0), tonumber(reads)
  -- Every update writes the key of the first read, so none of the others lasts longer.
  local time_left = writing and redis.call('PTTL', lock)
    or read_time_left(lock, scope, owner, math.min(stored_reads, 1))
  if not writing and time_left == 0 then
    return 0
  end
  if not writing and writes ~= '0' then
    -- Sent before the hold became a read hold, so its counts are out of date.
    reads = stored_reads
  end

  prolong(lock, lease)
  time_left = math.max(time_left, tonumber(lease), 1)
  local function lease_reads(from, to)
    for number = from, to do
      redis.call('SET', read_key(scope, owner, number), '1', 'PX', time_left)
    end
  end
  -- Only a renewal writes them all, or each of many nested reads would cost as much as all before it.
  local renewal = reads == stored_reads and lease ~= '0'
  lease_reads(1, renewal and reads or math.min(reads, 1))
  lease_reads(math.max(stored_reads, 1) + 1, reads)
  drop_reads(scope, owner, reads + 1, stored_reads)
  if reads > 0 then
    redis.call('HSET', lock, owner, reads)
  else
    redis.call('HDEL', lock, owner)
  end

  if writing and writes ~= '0' then
    redis.call('HSET', lock, write_field, writes)
  elseif writing then
    redis.call('HDEL', lock, write_field)
    redis.call('HSET', lock, 'mode', 'read')
    publish(channel, '1')
  end
  return 1
end)
