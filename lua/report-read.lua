-- Reads the reports that have not expired. It is no batch.
--
-- Keys:   times, holds and waits of all processes
-- Args:   all, or waits
-- Reply:  { { client id, when it was posted, age, holds, waits }, ... }
--- @include "includes/report-times"

local times, holds, waits = unpack(KEYS)
local reply, entries = {}, redis.call('HGETALL', times)
for i = 1, #entries, 2 do
  local id, at, expiry = entries[i], read_times(entries[i + 1])
  if expiry > now_ms() then
    local held = ARGV[1] == 'all' and redis.call('HGET', holds, id)
    -- One from the future was posted before the clock went back, as in a failover, and must not pass for new.
    reply[#reply + 1] = { id, at, math.abs(now_ms() - at), held or '', redis.call('HGET', waits, id) or '' }
  end
end
return reply
