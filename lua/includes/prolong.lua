-- Makes the key last at least `lease` ms, and never shortens it.
-- It writes even when the key lasts longer already, so that a WAIT behind it has something to wait for.
local function prolong(key, lease)
  if lease ~= '0' then
    local ttl = redis.call('PTTL', key)
    redis.call('PEXPIRE', key, ttl > tonumber(lease) and ttl or lease)
  end
end
