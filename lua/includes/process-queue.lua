-- The processes that wait for a key form a queue, so that a near one cannot starve a distant one.
--
-- The queue is one text: "<invitation> <process>:<patience> ...". Once another finds room, the first has its patience,
-- in ms, to come for it, and is dropped after that. <invitation> is what was left of that at the last write, or -1.
-- A process that waits with a share of a semaphore has "*<weight>*<limit>" after its patience.
-- The key's TTL tells the time since, as exclusive locks must work without TIME.
-- The queue only orders those who could have the lock, so an error on its key, as on a full server, fails nothing.
local QUEUE_TTL = 8000
-- No release calls a heavy waiter to room that is too small for it, so its sign of life is that it asks every second.
local HEAVY_GRACE = 1500
-- Nor is it announced when it leaves the queue, so those that it holds back ask this often.
local BEHIND_HEAVY = 100

local function weight_of(patience)
  return tonumber(string.match(patience, '%*(%d+)') or 1)
end

local function read_queue(key, text)
  local queue, patiences = {}, {}
  for process, patience in string.gmatch(text, ' (%w+):([%d*]+)') do
    queue[#queue + 1] = process
    patiences[process] = patience
  end
  local invitation = tonumber(string.match(text, '^%d+')) or -1
  if invitation >= 0 then
    invitation = math.max(invitation - (QUEUE_TTL - redis.call('PTTL', key)), 0)
  end
  return queue, patiences, invitation
end

local function write_queue(key, queue, patiences, invitation)
  if #queue == 0 then
    return redis.pcall('DEL', key)
  end
  local parts = { string.format('%d', invitation) }
  for position, process in ipairs(queue) do
    parts[position + 1] = process .. ':' .. patiences[process]
  end
  redis.pcall('SET', key, table.concat(parts, ' '), 'PX', QUEUE_TTL)
end

-- A waiter with a lower number may find no room where the caller does, so it cannot be waited for.
local function drop_lower(queue, patiences, invitation, pool)
  for position = #queue, 1, -1 do
    local number = tonumber(string.match(patiences[queue[position]], '%*%d+%*([1-9]%d*)') or pool.agreed or pool.permits)
    if number < tonumber(pool.permits) then
      patiences[table.remove(queue, position)] = nil
      invitation = position == 1 and -1 or invitation
    end
  end
  return invitation
end

-- `pool` is for a semaphore: the caller's `permits`, `weight` and `limit`, and the holders' `agreed` number, if any.
-- `turn` is "<process>:<patience>", and `room` the number that the lock could admit now. A process that may not go
-- joins the queue, unless its patience is 0. One that may go leaves it.
-- Returns whether it may go, how many others wait, and when to ask again if it is those that it waits for.
local function take_turn(key, turn, room, pool)
  local weight = pool and pool.weight or 1
  local text = turn ~= '' and redis.pcall('GET', key)
  if turn == '' or type(text) == 'table' or (not text and room >= weight) then
    return room >= weight, 0
  end
  local process, patience = string.match(turn, '(%w+):(%d+)')
  local queue, patiences, invitation = read_queue(key, text or '')
  if pool then
    invitation = drop_lower(queue, patiences, invitation, pool)
  end
  if invitation == 0 and queue[1] ~= process then
    patiences[table.remove(queue, 1)] = nil
    invitation = -1
  end
  local position, needed = 1, weight
  while queue[position] and queue[position] ~= process do
    position, needed = position + 1, needed + weight_of(patiences[queue[position]])
  end
  local others, may_go = #queue - (queue[position] and 1 or 0), needed <= room
  local retry_in
  if position == 1 then
    invitation = -1
  elseif room > 0 and not may_go then
    local first = patiences[queue[1]]
    if invitation < 0 then
      invitation = string.match(first, '%d+') + (weight_of(first) > room and HEAVY_GRACE or 0)
    end
    retry_in = needed > position and math.min(invitation, BEHIND_HEAVY) or invitation
  end
  if may_go and queue[position] then
    table.remove(queue, position)
  elseif not may_go and patience ~= '0' then
    local plain = not pool or (weight == 1 and pool.limit == '0')
    queue[position], patiences[process] = process, plain and patience or patience .. '*' .. weight .. '*' .. pool.limit
  end
  if text or #queue > 0 then
    write_queue(key, queue, patiences, invitation)
  end
  return may_go, others, retry_in
end

-- The reply of an acquire, with the number of other processes in the queue if there are any.
local function with_others(reply, others)
  return others > 0 and { reply, others } or reply
end
