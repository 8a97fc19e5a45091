-- Tells whether the server can evict. Given a witness, it fails unless witness.lua could work. It is no batch.
--
-- Keys:   any lock, witness (only where the server can evict)
-- Reply:  the lines of INFO on maxmemory and its policy, as far as the server will tell
if KEYS[2] then
  -- This also counts as a use of the key, for the allkeys-* policies.
  redis.call('HGET', KEYS[2], '')
  if redis.pcall('TIME').err then
    return redis.error_reply('ERR scripts may not use TIME')
  end
end
local info = redis.pcall('INFO', 'memory')
if type(info) ~= 'string' then
  return ''
end
return (string.match(info, '\nmaxmemory:%d+') or '') .. (string.match(info, '\nmaxmemory_policy:%S+') or '')
