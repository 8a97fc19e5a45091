-- Takes permits of a semaphore, all or none.
--
-- Keys:   lock, process queue (only with a turn)
-- Args:   owner, lease, permits, 1 to look at every permit of a large semaphore that is full, turn or nothing,
--         share or nothing
-- Reply:  the number of permits still to be had when granted; else minus the time after which to try again;
--         as a pair with the number of other processes in the queue if there are any
--- @include "includes/batch"
--- @include "includes/busy"
--- @include "includes/overfilled"
--- @include "includes/permits"
--- @include "includes/prolong"
--- @include "includes/sample"
--- @include "includes/process-queue"

local FEW = 16
-- In `permits` once the holders' numbers differ. No caller has it, so a release that knows only strict ones stays out.
local MIXED = '0'

-- Returns the time until the next of these permits expires.
local function drop_expired(lock, entries)
  local soonest = 999
  for i = 1, #entries, 2 do
    if entries[i] ~= 'mode' and entries[i] ~= 'permits' then
      local left = permit_time_left(entries[i], entries[i + 1])
      if left > 0 then
        soonest = math.min(soonest, left)
      else
        redis.call('HDEL', lock, entries[i])
      end
    end
  end
  return soonest
end

-- What a look at every permit found, by lock. The clock is read once per batch, so another would find nothing new.
local swept = {}

-- The `permits` of a holder that will not share the semaphore with this caller, if there is one.
local function other_number(lock, agreed, permits, strict)
  if strict and agreed ~= MIXED then
    return agreed
  end
  local entries = redis.call('HGETALL', lock)
  for i = 1, #entries, 2 do
    local field = entries[i]
    if field ~= 'mode' and field ~= 'permits' and not is_further_permit(field) then
      local _, limit = read_share(share_of(entries[i + 1]))
      if limit == '0' then
        return agreed
      elseif strict and limit ~= permits then
        return limit
      end
    end
  end
  return false
end

-- What other_number found, by lock and kind of caller, until the next grant.
local objections = {}

return run_batch(function(keys, owner, lease, permits, thorough, turn, share)
  local lock = keys[1]
  -- Before any write, as it can fail and a script is not rolled back.
  now_ms()
  local weight, limit = read_share(share)

  local mode, agreed, own = unpack(redis.call('HMGET', lock, 'mode', 'permits', owner))
  if not (mode == 'semaphore' and agreed) and redis.call('EXISTS', lock) == 1 then
    return busy(lock)
  end
  local own_time_left, in_use, others = permit_time_left(owner, own), mode and permits_in_use(lock) or 0, 0
  if own_time_left <= 0 or is_overfilled(lock, share) then
    local strict, soonest = limit == '0', nil
    local differs = agreed ~= permits and (strict or agreed ~= MIXED)
    if mode and (differs or in_use + weight > tonumber(permits)) then
      if thorough == '1' or in_use <= FEW or differs then
        swept[lock] = swept[lock] or drop_expired(lock, redis.call('HGETALL', lock))
      end
      soonest = swept[lock] or drop_expired(lock, sample(lock, 3))
      in_use = permits_in_use(lock)
      if differs and in_use > 0 then
        local known, kind = objections[lock] or {}, strict and permits or 'any'
        if known[kind] == nil then
          objections[lock], known[kind] = known, other_number(lock, agreed, permits, strict)
        end
        if known[kind] then
          error('PERMITS ' .. known[kind], 0)
        end
      end
    end
    local pool = { permits = permits, weight = weight, limit = limit, agreed = agreed ~= MIXED and agreed }
    local may_go, invitation
    may_go, others, invitation = take_turn(keys[2], turn, permits - in_use, pool)
    if not may_go then
      if in_use == 0 then
        drop_if_unused(lock)
      end
      return with_others(-1 - (invitation or soonest), others)
    end
    local number = (strict or in_use == 0 or agreed == permits) and permits or MIXED
    if agreed ~= number then
      redis.call('HSET', lock, 'mode', 'semaphore', 'permits', number)
    end
    in_use = in_use + weight
  end

  swept[lock], objections[lock] = nil, nil
  write_permit(lock, owner, 1, math.max(own_time_left, tonumber(lease)), share)
  prolong(lock, lease)
  return with_others(math.max(permits - in_use - others, 0), others)
end)
