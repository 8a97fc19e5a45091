-- Writes a hold of any mode again, on a master that may have lost it. Only a recovery sends it, while grants are closed.
-- It removes nobody but those that it names, so that it does no harm to a later holder if it arrives late.
--
-- Keys:   lock
-- Args:   owner, lease, scope of the read keys, the ticket that it was resumed from or nothing, the fields that are known
--         to be stale with spaces between them, mode, writes, reads, permits, share or nothing
-- Reply:  the fields that are in the way, of a full semaphore one for each process; none when the hold is written
--- @include "includes/batch"
--- @include "includes/busy"
--- @include "includes/permits"
--- @include "includes/prolong"
--- @include "includes/read-leases"

local MOST_NAMED = 1000

-- Drops the holders whose lease has run out.
local function live_fields(lock, mode, scope)
  local fields, entries = {}, redis.call('HGETALL', lock)
  for i = 1, #entries, 2 do
    local field, value = entries[i], entries[i + 1]
    if field ~= 'mode' and field ~= 'permits' then
      local expired = mode == 'semaphore' and permit_time_left(field, value) <= 0
        or mode == 'read' and read_time_left(lock, scope, field, value) <= 0
      if expired then
        redis.call('HDEL', lock, field)
      else
        fields[#fields + 1] = field
      end
    end
  end
  return fields
end

-- By lock, as many permits of one large semaphore may come in a batch.
local sharers = {}

local function one_for_each_process(lock)
  local fields, seen = {}, {}
  for _, field in ipairs(live_fields(lock, 'semaphore')) do
    local process = string.match(field, '^[^:]*')
    if not seen[process] and not is_further_permit(field) then
      seen[process], fields[#fields + 1] = true, field
    end
  end
  return fields
end

local function retake_permits(lock, owner, lease, ticket, overfills, count, permits, share)
  drop_permit(lock, ticket, share)
  local agreed, own = unpack(redis.call('HMGET', lock, 'permits', owner))
  local weight, limit = read_share(share)
  local function is_full()
    return not own and not overfills and permits_in_use(lock) + weight > tonumber(permits)
  end
  if is_full() then
    sharers[lock] = sharers[lock] or one_for_each_process(lock)
    if is_full() and #sharers[lock] > 0 then
      return sharers[lock]
    end
  end
  -- As in semaphore-acquire.lua, 0 says that the holders' numbers differ.
  local number = (limit == '0' or agreed == permits or permits_in_use(lock) == 0) and permits or '0'
  redis.call('HSET', lock, 'mode', 'semaphore', 'permits', own and agreed or number)
  write_permit(lock, owner, count, math.max(permit_time_left(owner, own), tonumber(lease)), share)
  prolong(lock, lease)
  return {}
end

return run_batch(function(keys, owner, lease, scope, ticket, stale, mode, writes, reads, permits, share)
  local lock, write_field = keys[1], owner .. ':write'
  local stored = redis.call('EXISTS', lock) == 1 and (redis.call('HGET', lock, 'mode') or 'exclusive')
  local own, writing = unpack(redis.call('HMGET', lock, owner, write_field))
  if stored then
    assert_lock(lock)
  end
  -- It removes nothing, but a server that is out of memory lets a script go on after this.
  redis.call('HDEL', lock, '')
  if mode == 'write' and own and not writing then
    -- Sent before the hold became a read hold.
    return {}
  end
  local shares = stored == mode and (mode == 'read' or mode == 'semaphore')
  if stored and not (own or writing or shares) then
    for field in string.gmatch(stale, '%S+') do
      redis.call('HDEL', lock, field)
    end
    local others = live_fields(lock, stored, scope)
    if #others > 0 then
      return { unpack(others, 1, math.min(#others, MOST_NAMED)) }
    end
    redis.call('DEL', lock)
  end

  if mode == 'semaphore' then
    return retake_permits(lock, owner, lease, ticket, stale ~= '', writes + reads, permits, share)
  elseif mode == 'exclusive' then
    redis.call('HSET', lock, owner, writes + reads)
  elseif mode == 'fair' then
    redis.call('HSET', lock, 'mode', mode, owner, writes + reads)
  else
    redis.call('HSET', lock, 'mode', mode, write_field, writes, owner, reads)
    for _, field in ipairs({ writes == '0' and write_field, reads == '0' and owner }) do
      if field then
        redis.call('HDEL', lock, field)
      end
    end
    for number = 1, tonumber(reads) do
      local key = read_key(scope, owner, number)
      redis.call('SET', key, '1', 'PX', math.max(redis.call('PTTL', key), tonumber(lease)))
    end
    if redis.call('HDEL', lock, ticket) == 1 then
      drop_reads(scope, ticket, 1, 1)
    end
  end
  prolong(lock, lease)
  return {}
end)
