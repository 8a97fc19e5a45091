-- Takes a write lock.
--
-- Keys:   lock, waiting writers, waiting readers, invited readers, process queue (only with a turn),
--         token counter (only with fencing)
-- Args:   owner, lease, retention of the counter, 1 if the caller will wait, turn or nothing
-- Reply:  the token or 0 when granted; else minus the time after which to try again
--- @include "includes/batch"
--- @include "includes/busy"
--- @include "includes/prolong"
--- @include "includes/read-write-turns"
--- @include "includes/token"
--- @include "includes/process-queue"

return run_batch(function(keys, owner, lease, retention, waits, turn)
  local lock, writers, _, invited, queue = unpack(keys)
  -- Only waiting needs the clock, but a server without one is to say so at the first call.
  now_ms()
  local field = owner .. ':write'
  local free = redis.call('EXISTS', lock, invited) == 0
  if free or redis.call('HEXISTS', lock, field) == 0 then
    local refusal = not free and busy(lock)
    local may_go, _, invitation = take_turn(queue, turn, free and 1 or 0)
    if not may_go then
      if waits == '1' then
        enlist(writers, owner)
      end
      return refusal or -1 - invitation
    end
  end
  local token = next_token(keys[turn == '' and 5 or 6], retention)
  if free then
    redis.call('HSET', lock, 'mode', 'write', field, '1')
    redis.call('ZREM', writers, owner)
  end
  prolong(lock, lease)
  return token
end)
