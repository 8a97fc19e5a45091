-- Takes an exclusive lock, unless another process has waited longer.
--
-- Keys:   lock, process queue, token counter (only with fencing)
-- Args:   owner, lease, turn, retention of the counter
-- Reply:  as acquire.lua; as a pair with the number of other processes in the queue if there are any
--- @include "includes/batch"
--- @include "includes/busy"
--- @include "includes/exclusive"
--- @include "includes/process-queue"

return run_batch(function(keys, owner, lease, turn, retention)
  local lock, queue, counter = unpack(keys)
  local free = redis.call('EXISTS', lock) == 0
  if not free and redis.call('HEXISTS', lock, owner) == 1 then
    return grant(lock, false, owner, lease, counter, retention)
  end
  local refusal = not free and busy(lock)
  local may_go, others, invitation = take_turn(queue, turn, free and 1 or 0)
  if not may_go then
    return with_others(refusal or -1 - invitation, others)
  end
  return with_others(grant(lock, true, owner, lease, counter, retention), others)
end)
