-- Where Redis can evict, this stands before each script that reads or writes holds, and takes its last key.
-- It notes every holder in a key without a TTL, which no volatile-* policy evicts, and refuses a grant beside a holder
-- that the lock has lost. The lock is not written again: its holder must hear of the loss, as a client that keeps no
-- witness may have had the lock meanwhile.
--
-- Keys:   ..., witness
-- Set before it: ACTION, a function of includes/witness-actions.lua; MODE, the mode that an acquire asks for
-- Reply:  the script's own, but -2 from a release and -1 from an update that found only the owner's entry
--- @include "includes/clock"

-- A batch of this many acquires always looks for expired entries, and a smaller one less often.
local SWEEP_EVERY = 16

local witness, operation = table.remove(KEYS), nil

local function is_grant(reply)
  return (type(reply) == 'table' and reply[1] or reply) >= 0
end

-- From the arguments of an acquire after the lease.
local function weight_asked(_, _, _, share)
  return MODE == 'semaphore' and string.match(share, '^%d+') or '1'
end

local function is_sweep_due(count)
  -- A slot's witness is always looked at: it is seldom used, and what each of 16,384 keeps adds up.
  if now_ms() % SWEEP_EVERY >= count and not string.find(witness, '{', 1, true) then
    return false
  end
  local sample = redis.pcall('HRANDFIELD', witness, 2, 'WITHVALUES')
  for i = 2, #sample, 2 do
    if tonumber(string.match(sample[i], '^%d+') or 0) <= now_ms() then
      return true
    end
  end
  return sample.err ~= nil
end

-- Only when needed: Redis defines a script's functions anew in each call, and these would cost as much as a lock.
local function define_actions()
--- @include "includes/witness-actions"
  return actions
end

-- Most acquires and releases are of a lock with no other holder. All those of a batch share two commands:
-- `firsts` is read ahead, with each lock's first entry or false, and `pending` is written at the end.
function ARGV.witness(run_operations, plain)
  operation = plain
  if ACTION ~= 'acquire' and ACTION ~= 'release' then
    return run_operations(define_actions()[ACTION])
  end
  local count, locks, firsts, pending, actions = math.abs(ARGV[2]), {}, {}, {}, nil
  for i = 1, count do
    locks[i] = KEYS[(i - 1) * #KEYS / count + 1]
  end
  local texts = redis.call('HMGET', witness, unpack(locks))
  for i = 1, count do
    firsts[locks[i]] = texts[i]
  end

  local function write_pending()
    if pending[1] then
      local command = ACTION == 'acquire' and 'HSET' or 'HDEL'
      redis.call(command, witness, unpack(pending))
      pending = {}
    end
  end

  local function run_action(...)
    write_pending()
    actions = actions or define_actions()
    return actions[ACTION](...)
  end

  local function release(keys, owner, channel, keep, ...)
    local lock = keys[1]
    local first = firsts[lock]
    firsts[lock] = nil
    if not (first and keep == '0' and string.find(first, ' ' .. owner .. ' - -', 1, true)) then
      return run_action(keys, owner, channel, keep, ...)
    end
    local reply = operation(keys, owner, channel, keep, ...)
    pending[#pending + 1] = lock
    return reply < 0 and -2 or reply
  end

  local granted, last_lease, last_weight, entry_start
  local function acquire(keys, owner, lease, ...)
    local lock = keys[1]
    local alone = firsts[lock] == false
    firsts[lock] = nil
    local weight = MODE == 'semaphore' and weight_asked(...) or '1'
    if lease ~= last_lease or weight ~= last_weight then
      entry_start = string.format('%d %s %s 0 0 ', now_ms() + lease, MODE, weight)
      last_lease, last_weight = lease, weight
    end
    local reply = (alone and operation or run_action)(keys, owner, lease, ...)
    if reply == 0 or is_grant(reply) then
      granted = true
      if alone then
        local last = #pending
        pending[last + 1], pending[last + 2] = lock, entry_start .. owner .. ' - -'
      end
    end
    return reply
  end

  local reply = run_operations(ACTION == 'acquire' and acquire or release)
  write_pending()
  -- Only after a grant, as a removal would let one through on a server that is out of memory.
  if granted and is_sweep_due(count) then
    pcall((actions or define_actions()).sweep)
  end
  return reply
end
