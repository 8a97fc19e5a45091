-- Frees an exclusive lock, whatever its count, and wakes the waiters.
--
-- Keys:   lock
-- Args:   owner, channel (empty for a lock without braces), time for which the key stays taken (mostly 0)
-- Reply:  the number of listeners, or -1 when the owner did not hold it
--- @include "includes/publish"

local function announce(lock, channel)
  return publish(channel == '' and 'redisson_lock__channel:{' .. lock .. '}' or channel, '0')
end

-- On a Cluster most calls free one key, for which defining the functions below would take a good part of the time.
if ARGV[2] == '1' and ARGV[5] == '0' and not ARGV.witness and redis.pcall('HDEL', KEYS[1], ARGV[3]) == 1 then
  return announce(KEYS[1], ARGV[4])
end

--- @include "includes/batch"
--- @include "includes/shorten"

return run_batch(function(keys, owner, channel, keep)
  local lock = keys[1]
  -- The owner is the only field, so the key goes with it.
  if redis.call(keep == '0' and 'HDEL' or 'HEXISTS', lock, owner) == 0 then
    return -1
  end
  if keep ~= '0' then
    shorten(lock, keep)
  end
  return announce(lock, channel)
end)
