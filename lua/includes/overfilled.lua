--- @include "includes/permits"

-- Whether retake.lua has left more permits in use than any holder's number allows. Some of them are stale then, and
-- nobody knows which, so none may become a new hold. Without safeFailover it cannot be, and costs nothing.
local function is_overfilled(lock, share)
  if not ARGV.guarded then
    return false
  end
  local agreed = tonumber(redis.call('HGET', lock, 'permits'))
  local function number_of(holder_share)
    local _, limit = read_share(holder_share)
    return limit == '0' and agreed or tonumber(limit)
  end
  if permits_in_use(lock) <= number_of(share) then
    return false
  end
  local entries, in_use, highest = redis.call('HGETALL', lock), 0, 0
  for i = 1, #entries, 2 do
    if entries[i] ~= 'mode' and entries[i] ~= 'permits' and permit_time_left(entries[i], entries[i + 1]) > 0 then
      in_use, highest = in_use + 1, math.max(highest, number_of(share_of(entries[i + 1])))
    end
  end
  return in_use > highest
end
