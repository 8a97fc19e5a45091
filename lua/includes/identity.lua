-- Enough of a replication id to tell servers apart.
local function short_id(info, name)
  local _, at = string.find(info, name, 1, true)
  return at and string.sub(info, at + 1, at + 16)
end

-- A replica has its master's replication id, and takes writes if replica-read-only is off.
local function is_replica(info)
  return string.find(info, 'role:slave', 1, true) ~= nil
end

local ON_REPLICA = 'READONLY this server is a replica, and only a master keeps locks'
