-- Enough of a replication id to tell servers apart.
local function short_id(info, name)
  local _, at = string.find(info, name, 1, true)
  return at and string.sub(info, at + 1, at + 16)
end
