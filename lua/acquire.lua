-- Takes an exclusive lock.
--
-- Keys:   lock, token counter (only with fencing)
-- Args:   owner, lease, retention of the counter (only with fencing)
-- Reply:  the token or 0 when granted; else minus the time after which to try again

-- On a Cluster most calls have one free key, for which defining the functions below would take a good part of the time.
if ARGV[2] == '1' and #KEYS == 1 and not ARGV.witness and redis.pcall('EXISTS', KEYS[1]) == 0 then
  local written = redis.pcall('HSET', KEYS[1], ARGV[3], '1')
  if written == 1 then
    written = redis.pcall('PEXPIRE', KEYS[1], ARGV[4])
  end
  return written == 1 and 0 or written.err
end

--- @include "includes/batch"
--- @include "includes/busy"
--- @include "includes/exclusive"

return run_batch(function(keys, owner, lease, retention)
  local lock = keys[1]
  local free = redis.call('EXISTS', lock) == 0
  if not free and redis.call('HEXISTS', lock, owner) == 0 then
    return busy(lock)
  end
  return grant(lock, free, owner, lease, keys[2], retention)
end)
