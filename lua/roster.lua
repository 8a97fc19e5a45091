-- Checks a process in on a master, or takes it off the roster. docs/internals/failover.md has the rules.
--
-- Keys:   roster
-- Args:   "check", "leave" or "try" (which writes nothing), process, its label, its lease, 1 if it is strict,
--         the pause for a roster in doubt, the least uptime of a server that is not young,
--         the identity on which the process has recovered or "-",
--         nothing or when grants open on that identity by an earlier roster (0: they have),
--         nothing or the name of the roster that it read last, and the members of that one
-- Reply:  identity, state, the longest time until grants open, the labels of the members that are awaited, when this
--         one joined, the number of connected replicas, the other members, the time since the identity was first seen,
--         the run_id, the roster's name, and the predecessor if there is one
--
-- Members go both ways as "<process>,<lease>,<label>", with spaces between them.
--- @include "includes/clock"
--- @include "includes/identity"

-- A roster that nobody has checked in on for this long lists no holder.
local STALE_AFTER = 60000

local roster = KEYS[1]
local action, process, label, lease, strict, doubtful_pause, least_uptime, recovered_on, told, known_roster, known_members =
  unpack(ARGV)
lease, strict = tonumber(lease), strict == '1'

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

local stored, entries, leavers, fields = {}, {}, {}, redis.call('HGETALL', roster)
for i = 1, #fields, 2 do
  local mark = string.sub(fields[i], 1, 1)
  local into = mark == '@' and entries or mark == '-' and leavers
  if into then
    into[string.sub(fields[i], 2)] = fields[i + 1]
  else
    stored[fields[i]] = fields[i + 1]
  end
end
if action == 'try' then
  return { id, 'members', 0, {}, '', replicas, '', 0, run, '' }
end
if is_replica(replication) then
  return redis.error_reply(ON_REPLICA)
end
-- Also when there is nothing to remove: a server that is out of memory lets a script go on after this.
redis.call('HDEL', roster, action == 'leave' and '@' .. process or '')
if action == 'leave' then
  -- Until every member has read the roster again, one of them could write it back from memory.
  redis.call('HSET', roster, '-' .. process, now + lease)
  return 0
end

local function grace_of(time)
  return math.ceil(time * 4 / 3)
end

-- Strict members have no lease of their own in their entry, but the one that they agree on.
local agreed = tonumber(stored.lease) or lease
local members, written_at = {}, 0
for name, entry in pairs(entries) do
  local checked_in_on, lapses_at, joined_at, own_lease, own_label = string.match(entry, '(%S+) (%d+) (%d+) ?(%S*) ?(%S*)')
  local member = {
    checked_in_on = checked_in_on,
    lapses_at = tonumber(lapses_at),
    joined_at = joined_at,
    lease = tonumber(own_lease) or agreed,
    strict = not tonumber(own_lease),
    label = own_label,
  }
  members[name], written_at = member, math.max(written_at, member.lapses_at - math.min(member.lease, STALE_AFTER / 2))
end

local function drop(name)
  members[name] = nil
  redis.call('HDEL', roster, '@' .. name)
end

local function write_entry(name, checked_in_on, member_lease, joined_at, stated_lease, member_label)
  local entry = string.format('%s %.0f %s %s %s', checked_in_on, now + member_lease, joined_at, stated_lease, member_label)
  redis.call('HSET', roster, '@' .. name, entry)
end

local state, since, closed = stored.state, tonumber(stored.since), tonumber(stored.closed)
if stored.id ~= id then
  since = now
  -- The same server with a new identity and no predecessor has lost nothing.
  if stored.run ~= run or predecessor then
    if not strict and now >= written_at + STALE_AFTER then
      state = nil
      for name in pairs(entries) do
        drop(name)
      end
    end
    -- The uptime is up to a second too high.
    local young = (uptime - 1) * 1000 < tonumber(least_uptime)
    local never_used = not (state or strict or young or predecessor) and known_roster == ''
    -- A pause that was under way starts anew, as its end was noted by another clock.
    state = never_used and 'members'
      or not state and 'missing'
      or (stored.id ~= predecessor or (state ~= 'open' and state ~= 'members')) and 'unrelated'
      or young and 'young'
      or 'members'
    closed = now
    if state ~= 'members' then
      closed = now + (strict and grace_of(agreed) or tonumber(doubtful_pause))
    end
  end
end

local roster_name, stamp = string.format('%s:%.0f', id, since), string.format('%.0f', now)
if known_roster ~= roster_name then
  for name, known_lease, known_label in string.gmatch(known_members, '([^ ,]+),(%d+),(%S*)') do
    if not (members[name] or leavers[name]) then
      write_entry(name, '-', known_lease, stamp, known_lease, known_label)
      members[name] = { lease = tonumber(known_lease), label = known_label }
    end
  end
end
for name, listed_until in pairs(leavers) do
  if state == 'open' and now >= tonumber(listed_until) then
    redis.call('HDEL', roster, '-' .. name)
  end
end

local others, awaited, awaited_until, has_strict_others, joined_at = {}, {}, 0, false, nil
for name, member in pairs(members) do
  local is_here = member.checked_in_on == id
  local dropped_at = is_here and member.lapses_at or since + grace_of(member.lease)
  if now >= dropped_at then
    drop(name)
  elseif name == process then
    joined_at = member.joined_at
  else
    others[#others + 1] = name .. ',' .. member.lease .. ',' .. member.label
    has_strict_others = has_strict_others or member.strict
    if not is_here then
      awaited[#awaited + 1] = member.label == '' and name or member.label
      awaited_until = math.max(awaited_until, dropped_at)
    end
  end
end

local disagrees = strict and has_strict_others and agreed ~= lease
if not disagrees then
  local vouched = recovered_on == id and tonumber(told)
  if state ~= 'open' and state ~= 'members' then
    local longer = strict and math.max(grace_of(lease) - grace_of(agreed), 0) or 0
    closed = math.min(closed + longer, now + (vouched or math.huge))
    state = now >= closed and 'members' or state
  end
  if recovered_on == id and (vouched == 0 or (state == 'members' and #awaited == 0)) then
    state = 'open'
  end
  -- A look that arrives late must not undo a check-in.
  if recovered_on == id or not joined_at then
    joined_at = joined_at or stamp
    write_entry(process, recovered_on, lease, joined_at, strict and '-' or lease, label)
  end
  if strict then
    redis.call('HSET', roster, 'lease', lease)
  elseif stored.lease and not has_strict_others then
    redis.call('HDEL', roster, 'lease')
  end
end
-- Also for a process that is refused, or the members of a stale roster would never be dropped.
redis.call('HSET', roster, 'id', id, 'run', run, 'since', since, 'state', state, 'closed', closed)
if disagrees then
  return redis.error_reply('LEASE ' .. agreed)
end
local opens_in = math.max(closed - now, awaited_until - now, 0)
others = table.concat(others, ' ')
return { id, state, opens_in, awaited, joined_at, replicas, others, now - since, run, roster_name, predecessor }
