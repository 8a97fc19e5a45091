-- Deletes a lock of any mode and wakes its waiters. It names the holders that the caller saw,
-- so that running twice cannot take the lock from the next holder too.
--
-- Keys:   lock, fair queue, fair deadlines
-- Args:   the holders' fields with spaces between them, lock channel, read/write channel
-- Reply:  1, or 0 when none of them holds it any more
--- @include "includes/batch"
--- @include "includes/fair-queue"
--- @include "includes/publish"

return run_batch(function(keys, fields, channel, read_write_channel)
  local lock, queue, deadlines = unpack(keys)
  for field in string.gmatch(fields, '%S+') do
    if redis.call('HEXISTS', lock, field) == 1 then
      redis.call('DEL', lock)
      publish(channel, '0')
      publish(read_write_channel, '1')
      local head = first_waiter(queue, deadlines)
      if head then
        publish(channel .. ':' .. head, '0')
      end
      return 1
    end
  end
  return 0
end)
