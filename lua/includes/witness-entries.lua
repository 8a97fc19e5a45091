--- @include "includes/clock"

-- The witness is one hash without a TTL, with an entry for each holder of each lock of a server or slot:
--
--   "<expiry in epoch ms> <mode> <weight> <ticket> <evicted> <owner> <previous> <next>"
--
-- A lock's first entry is in the field <lock>, and each other in "<lock>\255<owner>". No lock's name has that byte.
-- They are a linked list, so that one holder costs the same however many share the lock. <previous> and <next> are
-- owners, or "-" for the first entry and for none. <ticket> and <evicted> are 0 or 1. <evicted> counts in the first
-- entry only, and says that the lock has lost holders, even if it exists again.
local FIRST, NONE = '-', '-'

local function field_of(lock, id)
  return id == FIRST and lock or lock .. '\255' .. id
end

local function load_entry(lock, id)
  local text = redis.call('HGET', witness, field_of(lock, id))
  if not text then
    return nil
  end
  local expiry, mode, weight, ticket, evicted, owner, previous, following =
    string.match(text, '^(%d+) (%a+) (%d+) (%d) (%d) (%S+) (%S+) (%S+)')
  return {
    id = id,
    expiry = tonumber(expiry),
    mode = mode,
    weight = weight,
    ticket = ticket,
    evicted = evicted,
    owner = owner,
    previous = previous,
    next = following,
  }
end

local function save_entry(lock, entry)
  local text = string.format('%d %s %s %s %s %s %s %s', entry.expiry, entry.mode, entry.weight,
    entry.ticket, entry.evicted, entry.owner, entry.previous, entry.next)
  redis.call('HSET', witness, field_of(lock, entry.id), text)
end

local function relink(lock, id, side, to)
  local entry = load_entry(lock, id)
  entry[side] = to
  save_entry(lock, entry)
end

-- Returns the owner's entry and the lock's first. Either may be nil.
local function find_entry(lock, owner)
  local first = load_entry(lock, FIRST)
  if not first or first.owner == owner then
    return first, first
  end
  return first.next ~= NONE and load_entry(lock, owner) or nil, first
end

local function all_entries(lock)
  local entries = { load_entry(lock, FIRST) }
  while entries[1] and entries[#entries].next ~= NONE do
    entries[#entries + 1] = load_entry(lock, entries[#entries].next) or error('the witness is damaged', 0)
  end
  return entries
end

-- Returns the entry that it has removed, if the owner had one.
local function remove_entry(lock, owner)
  local entry = find_entry(lock, owner)
  if not entry then
    return nil
  end
  local previous, following = entry.previous, entry.next
  if entry.id ~= FIRST then
    redis.call('HDEL', witness, field_of(lock, owner))
    relink(lock, previous, 'next', following)
  elseif following == NONE then
    redis.call('HDEL', witness, lock)
  else
    local second = load_entry(lock, following)
    redis.call('HDEL', witness, field_of(lock, following))
    second.id, second.evicted, following = FIRST, entry.evicted, second.next
    save_entry(lock, second)
  end
  if following ~= NONE then
    relink(lock, following, 'previous', previous)
  end
  return entry
end

local function is_shared(mode)
  return mode == 'read' or mode == 'semaphore'
end

-- Writes the entry of a holder that the lock has just shown. Entries that cannot stand beside it are out of date.
local function put_entry(lock, owner, time_left, mode, weight, ticket)
  local expiry = now_ms() + time_left
  local entry, first = find_entry(lock, owner)
  if entry then
    entry.expiry = math.max(entry.expiry, expiry)
    -- A write hold can become a read hold.
    entry.mode = entry.id == FIRST and entry.next == NONE and mode or entry.mode
    return save_entry(lock, entry)
  end
  entry = {
    id = FIRST,
    expiry = expiry,
    mode = mode,
    weight = weight,
    ticket = ticket or '0',
    evicted = '0',
    owner = owner,
    previous = FIRST,
    next = NONE,
  }
  if first and first.mode == mode and is_shared(mode) then
    entry.id, entry.next, first.next = owner, first.next, owner
    save_entry(lock, first)
    if entry.next ~= NONE then
      relink(lock, entry.next, 'previous', owner)
    end
  elseif first and first.next ~= NONE then
    for _, other in ipairs(all_entries(lock)) do
      redis.call('HDEL', witness, field_of(lock, other.id))
    end
  end
  save_entry(lock, entry)
end

-- Removes entries that were left to expire. As in Redis's own expiry, it goes on while many of a sample have.
local function sweep_entries()
  local size = 8
  repeat
    local fields, expired = redis.pcall('HRANDFIELD', witness, size, 'WITHVALUES'), 0
    if fields.err then
      -- Redis 6.0 can only give them all, so the more there are, the more rarely it is asked.
      local due = now_ms() % redis.call('HLEN', witness) < 2 * math.abs(ARGV[2])
      fields, size = due and redis.call('HGETALL', witness) or {}, math.huge
    end
    for i = 1, #fields, 2 do
      local expiry, owner = string.match(fields[i + 1], '^(%d+) %a+ %d+ %d %d (%S+)')
      if tonumber(expiry) <= now_ms() then
        remove_entry(string.match(fields[i], '^[^\255]*'), owner)
        expired = expired + 1
      end
    end
    local more = expired * 4 > size and size < 512
    size = size * 4
  until not more
end
