-- Replaces or removes the report of a process, and gives it its notices. It is no batch.
--
-- Keys:   times, holds and waits of all processes; this one's notices
-- Args:   client id, life (0 removes the report), holds, waits, the notices that it has heard
-- Reply:  { now, notice, notice, ... }
--- @include "includes/report-times"
--- @include "includes/sample"

-- With more processes than this, only some posts sweep, so that the cost of one does not grow with their number.
local SWEEP_ALWAYS = 16
local MOST_NOTICES = 1000

local times, holds, waits, notices = unpack(KEYS)
local id, life, now = ARGV[1], ARGV[2], now_ms()
local hashes = { times, holds, waits }

local function drop(process)
  for _, hash in ipairs(hashes) do
    redis.call('HDEL', hash, process)
  end
end

if life == '0' then
  drop(id)
else
  local values = { string.format('%.0f %.0f', now, now + life), ARGV[3], ARGV[4] }
  for i, hash in ipairs(hashes) do
    -- Asked first, so that an ACL without PTTL leaves nothing that never expires.
    local ttl = redis.call('PTTL', hash)
    redis.call('HSET', hash, id, values[i])
    redis.call('PEXPIRE', hash, ttl > tonumber(life) and ttl or life)
  end
end

if now % math.max(redis.call('HLEN', times), 1) < SWEEP_ALWAYS then
  local entries, last = redis.call('HGETALL', times), now
  for i = 1, #entries, 2 do
    local _, expiry = read_times(entries[i + 1])
    last = math.max(last, expiry)
    if expiry <= now then
      drop(entries[i])
    end
  end
  for _, hash in ipairs(hashes) do
    redis.call('PEXPIRE', hash, string.format('%.0f', last - now))
  end
end

for i = 5, #ARGV do
  redis.call('HDEL', notices, ARGV[i])
end
local reply = { now }
if redis.call('EXISTS', notices) == 1 then
  local entries = sample(notices, MOST_NOTICES)
  for i = 1, math.min(#entries, 2 * MOST_NOTICES), 2 do
    reply[#reply + 1] = entries[i]
  end
end
return reply
