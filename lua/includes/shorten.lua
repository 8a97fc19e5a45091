-- Makes the key last at most `keep` ms.
local function shorten(key, keep)
  if redis.call('PTTL', key) > tonumber(keep) then
    redis.call('PEXPIRE', key, keep)
  end
end
