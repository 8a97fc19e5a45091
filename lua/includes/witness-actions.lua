--- @include "includes/witness-entries"

-- What each kind of script does to the witness. `operation` is the script's own, and an action has its arguments.

-- The end of an evicted hold is not announced, so waiters ask this often.
local POLL = 200
-- An older release resumes a ticket and leaves its entry, which then looks evicted. So it blocks this long at most.
local TICKET_GRACE = 30000

local function is_shown(lock, entry)
  return redis.call('HEXISTS', lock, entry.mode == 'write' and entry.owner .. ':write' or entry.owner) == 1
end

local function is_live(entry)
  return entry ~= nil and entry.expiry > now_ms()
end

-- Writes the entry of a holder, with the mode and weight that the lock has for it.
local function note_holder(lock, owner, time_left, ticket)
  local mode, value = unpack(redis.call('HMGET', lock, 'mode', owner))
  local weight = mode == 'semaphore' and string.match(value, '^%d+:(%d+):%d+:') or '1'
  put_entry(lock, owner, time_left, mode or 'exclusive', weight, ticket)
end

-- What weigh_holders found, by lock, as many permits of one large semaphore may come in a batch.
local weights = {}

-- The weight of all live holders if the lock has lost any of them, and else 0.
local function weigh_holders(lock)
  local total, evicted = 0, '0'
  for _, entry in ipairs(all_entries(lock)) do
    if is_live(entry) then
      total = total + entry.weight
      if not is_shown(lock, entry) then
        evicted = '1'
        if entry.ticket == '1' and entry.expiry > now_ms() + TICKET_GRACE then
          entry.expiry = now_ms() + TICKET_GRACE
          save_entry(lock, entry)
        end
      end
    end
  end
  local first = load_entry(lock, FIRST)
  if first and first.mode == 'semaphore' and first.evicted ~= evicted then
    relink(lock, FIRST, 'evicted', evicted)
  end
  return evicted == '1' and total or 0
end

-- Whether holders that the lock has lost leave no room for this one.
local function is_blocked(lock, owner, weight, permits)
  local own, first = find_entry(lock, owner)
  local shares = first and first.mode == MODE and is_shared(MODE)
  if not first or shares and MODE == 'read' then
    return false
  end
  if redis.call('EXISTS', lock) == 1 then
    local may_join = is_shared(MODE) and redis.call('HGET', lock, 'mode') == MODE
    if not may_join or (shares and first.evicted == '0') then
      -- The lock has all that the script needs to decide.
      return false
    end
  end
  weights[lock] = weights[lock] or weigh_holders(lock)
  return weights[lock] > 0 and not is_live(own) and (not shares or weights[lock] + weight > tonumber(permits))
end

local actions = { sweep = sweep_entries }

function actions.acquire(keys, owner, lease, ...)
  local lock, weight = keys[1], weight_asked(...)
  if is_blocked(lock, owner, weight, (...)) then
    return -POLL
  end
  local reply = operation(keys, owner, lease, ...)
  if is_grant(reply) then
    put_entry(lock, owner, lease, MODE, weight)
    weights[lock] = weights[lock] and weights[lock] > 0 and weights[lock] + weight or nil
  end
  return reply
end

function actions.update(keys, owner, lease, ...)
  local lock, reply = keys[1], operation(keys, owner, lease, ...)
  if reply > 0 then
    -- A lease of 0 may have written nothing, and a server that is out of memory lets a script go on after this.
    redis.call('HDEL', witness, '')
    note_holder(lock, owner, lease)
    return reply
  end
  -- Only an entry that still stands: the update may have come after a release or a force.
  local entry = find_entry(lock, owner)
  if not is_live(entry) then
    return reply
  end
  redis.call('HDEL', witness, '')
  entry.expiry = math.max(entry.expiry, now_ms() + lease)
  save_entry(lock, entry)
  if entry.mode == 'semaphore' then
    relink(lock, FIRST, 'evicted', '1')
  end
  return -1
end

-- The entry moves to the new owner even if the lock was evicted, as that owner's work has begun.
function actions.pass_on(keys, owner, lease, count, previous)
  local lock = keys[1]
  local entry = find_entry(lock, previous)
  if is_live(entry) then
    redis.call('HDEL', witness, '')
    put_entry(lock, owner, entry.expiry - now_ms(), entry.mode, entry.weight)
  end
  remove_entry(lock, previous)
  return actions.update(keys, owner, lease, count, previous)
end

function actions.release(keys, owner, channel, keep, ...)
  local lock, reply = keys[1], operation(keys, owner, channel, keep, ...)
  local entry
  if keep == '0' then
    entry = remove_entry(lock, owner)
  else
    entry = find_entry(lock, owner)
    if entry then
      redis.call('HDEL', witness, '')
      entry.expiry = math.min(entry.expiry, now_ms() + keep)
      save_entry(lock, entry)
    end
  end
  return reply < 0 and is_live(entry) and -2 or reply
end

function actions.hand_over(keys, previous, owner, lease, ...)
  local lock, reply = keys[1], operation(keys, previous, owner, lease, ...)
  if reply >= 0 then
    note_holder(lock, owner, lease)
  end
  remove_entry(lock, previous)
  return reply
end

function actions.transfer(keys, previous, owner, lease, scope, mode, parks, ...)
  local lock, reply = keys[1], operation(keys, previous, owner, lease, scope, mode, parks, ...)
  if reply >= 0 then
    note_holder(lock, owner, parks == '1' and reply or lease, parks)
    if previous ~= owner then
      remove_entry(lock, previous)
    end
    return reply
  end
  -- The bearer of an evicted ticket hears that it is spent, so no work will run under it.
  local entry = find_entry(lock, previous)
  if entry and entry.ticket == '1' and not is_shown(lock, entry) then
    remove_entry(lock, previous)
  end
  return reply
end

function actions.retake(keys, owner, lease, scope, ticket, ...)
  local lock = keys[1]
  if redis.call('EXISTS', lock) == 0 then
    -- Marks an evicted semaphore, which will not be missing for the next acquire to notice.
    redis.call('HDEL', witness, '')
    weigh_holders(lock)
  end
  local reply = operation(keys, owner, lease, scope, ticket, ...)
  if type(reply) == 'table' and #reply == 0 then
    note_holder(lock, owner, lease)
    remove_entry(lock, ticket)
  end
  return reply
end

function actions.force(keys, fields, ...)
  local lock, named = keys[1], {}
  for field in string.gmatch(fields, '%S+') do
    named[field] = true
  end
  local entries = all_entries(lock)
  for _, entry in ipairs(entries) do
    entry.shown = is_shown(lock, entry)
  end
  local deleted, ended = operation(keys, fields, ...) == 1, false
  for _, entry in ipairs(entries) do
    if named[entry.owner] or (deleted and entry.shown) then
      remove_entry(lock, entry.owner)
      ended = ended or is_live(entry)
    end
  end
  return (deleted or ended) and 1 or 0
end

-- Adds the holders that the lock has lost, with "evicted" for their count.
function actions.inspect(keys, ...)
  local reply, listed = operation(keys, ...), {}
  for i = 3, reply == 0 and 0 or #reply, 2 do
    listed[string.gsub(reply[i], ':write$', '')] = true
  end
  for _, entry in ipairs(all_entries(keys[1])) do
    if is_live(entry) and not listed[entry.owner] then
      reply = reply == 0 and { entry.mode, 0 } or reply
      reply[2] = math.max(reply[2], entry.expiry - now_ms())
      reply[#reply + 1] = entry.owner
      reply[#reply + 1] = 'evicted'
    end
  end
  return reply
end
