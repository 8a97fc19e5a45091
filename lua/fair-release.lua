-- Frees a fair lock or leaves its queue, and wakes the waiter whose turn it is.
--
-- Keys:   lock, queue, deadlines
-- Args:   owner, channel, time for which the key stays taken (mostly 0)
-- Reply:  0, or -1 when the owner did not hold it
--- @include "includes/batch"
--- @include "includes/fair-queue"
--- @include "includes/publish"
--- @include "includes/shorten"

return run_batch(function(keys, owner, channel, keep)
  local lock, queue, deadlines = unpack(keys)
  leave_queue(queue, deadlines, owner)
  local held = redis.call('HEXISTS', lock, owner) == 1
  if held and keep == '0' then
    redis.call('DEL', lock)
  elseif held then
    shorten(lock, keep)
  end
  local head = first_waiter(queue, deadlines)
  if head and (held or redis.call('EXISTS', lock) == 0) then
    publish(channel .. ':' .. head, '0')
  end
  return held and 0 or -1
end)
