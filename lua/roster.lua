-- Checks a process in on a master, or takes it off the roster. docs/safe-failover.md has the rules and the fields.
--
-- Keys:   roster
-- Args:   "check", "leave" or "try" (which writes nothing), process, lease, the identity on which the process has
--         recovered or "-", and nothing or when grants open on that identity by the roster that this one replaces (0: they have)
-- Reply:  identity, state, the longest time until grants open, how many members are awaited, when this one joined,
--         the number of connected replicas, the other members, the time since the identity was first seen, the run_id,
--         and the predecessor if there is one
--- @include "includes/clock"
--- @include "includes/identity"

local roster, action, field, lease, recovered_on = KEYS[1], ARGV[1], '@' .. ARGV[2], tonumber(ARGV[3]), ARGV[4]

local replication, server = redis.pcall('INFO', 'replication'), redis.pcall('INFO', 'server')
if replication.err or server.err then
  return redis.error_reply('UNFIT it needs INFO in scripts: ' .. (replication.err or server.err))
end
local id, predecessor = short_id(replication, 'master_replid:'), short_id(replication, 'master_replid2:')
local run, uptime = short_id(server, 'run_id:'), tonumber(string.match(server, 'uptime_in_seconds:(%d+)'))
if not (id and predecessor and run and uptime) then
  return redis.error_reply('UNFIT it needs master_replid, master_replid2, run_id and uptime_in_seconds from INFO')
end
predecessor = string.find(predecessor, '[^0]') and predecessor
local timed, now = pcall(now_ms)
if not timed then
  return redis.error_reply('UNFIT it needs TIME in scripts')
end
local _, replicas = string.gsub(replication, 'state=online', '')

local stored, members, entries = {}, {}, redis.call('HGETALL', roster)
for i = 1, #entries, 2 do
  local into = string.sub(entries[i], 1, 1) == '@' and members or stored
  into[entries[i]] = entries[i + 1]
end
if action == 'try' then
  return { id, 'members', 0, 0, '', replicas, {}, 0, run }
end
-- Also when there is nothing to remove: a server that is out of memory lets a script go on after this.
redis.call('HDEL', roster, action == 'leave' and field or '')
if action == 'leave' then
  return 0
end

local function grace_of(time)
  return math.ceil(time * 4 / 3)
end

local state, since, closed = stored.state, tonumber(stored.since), tonumber(stored.closed)
local agreed = tonumber(stored.lease) or lease
if stored.id ~= id then
  local was_in_doubt = state ~= 'open' and state ~= 'members'
  since = now
  -- The same server with a new identity and no predecessor has lost nothing.
  if stored.run ~= run or predecessor then
    -- A pause that was under way starts anew, as its end was noted by another clock. The uptime is up to a second too high.
    state = not state and 'missing'
      or (stored.id ~= predecessor or was_in_doubt) and 'unrelated'
      or (uptime - 1) * 1000 < grace_of(agreed) and 'young'
      or 'members'
    closed = state == 'members' and now or now + grace_of(agreed)
  end
end

local names, awaited, joined_at = {}, 0, nil
for name, entry in pairs(members) do
  local checked_in_on, lapses_at, stamp = string.match(entry, '(%S+) (%d+) (%d+)')
  if now >= (checked_in_on == id and tonumber(lapses_at) or since + grace_of(agreed)) then
    redis.call('HDEL', roster, name)
  elseif name == field then
    joined_at = stamp
  else
    names[#names + 1] = string.sub(name, 2)
    awaited = awaited + (checked_in_on == id and 0 or 1)
  end
end

local disagrees = agreed ~= lease and #names > 0
if not disagrees then
  local vouched = recovered_on == id and tonumber(ARGV[5])
  if state ~= 'open' and state ~= 'members' then
    closed = math.min(closed + math.max(grace_of(lease) - grace_of(agreed), 0), now + (vouched or math.huge))
    state = now >= closed and 'members' or state
  end
  agreed = lease
  if recovered_on == id and (vouched == 0 or (state == 'members' and awaited == 0)) then
    state = 'open'
  end
  -- A look that arrives late must not undo a check-in.
  if recovered_on == id or not joined_at then
    joined_at = joined_at or string.format('%.0f', now)
    redis.call('HSET', roster, field, string.format('%s %.0f %s', recovered_on, now + lease, joined_at))
  end
end
-- Also for a process that is refused, or the members of a stale roster would never be dropped.
redis.call('HSET', roster, 'id', id, 'run', run, 'since', since, 'lease', agreed, 'state', state, 'closed', closed)
if disagrees then
  return redis.error_reply('LEASE ' .. agreed)
end
local opens_at = math.max(closed, awaited > 0 and since + grace_of(lease) or 0)
return { id, state, math.max(opens_at - now, 0), awaited, joined_at, replicas, names, now - since, run, predecessor }
