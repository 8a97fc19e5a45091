-- Leaves a notice for a process, which it finds when it next reports. It is no batch.
--
-- Keys:   times of all processes; this one's notices
-- Args:   client id, notice, least life
-- Reply:  nothing
--- @include "includes/prolong"
--- @include "includes/report-times"

local times, notices = unpack(KEYS)
-- A process that stands still may come back for as long as its report lasts.
local _, expiry = read_times(redis.call('HGET', times, ARGV[1]))
local life = math.max(expiry - now_ms(), tonumber(ARGV[3]))
redis.call('HSET', notices, ARGV[2], '')
prolong(notices, string.format('%.0f', life))
