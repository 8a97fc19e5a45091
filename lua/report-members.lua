-- Names the processes on a roster, which `roster.lua` keeps. It is no batch.
--
-- Keys:   roster
-- Reply:  { { client id, instance, pid }, ... }

local reply, fields = {}, redis.call('HGETALL', KEYS[1])
for i = 1, #fields, 2 do
  local id, instance, pid = string.match(fields[i] .. ' ' .. fields[i + 1], '^@(%S+) .* (%S*)/(%d+)$')
  if id then
    reply[#reply + 1] = { id, instance, tonumber(pid) }
  end
end
return reply
