--- @include "includes/clock"

-- Each process that reports has a field "<when it was posted> <when it expires>". Returns the two.
local function read_times(value)
  local at, expiry = string.match(value or '', '^(%d+) (%d+)')
  return tonumber(at or 0), tonumber(expiry or 0)
end
