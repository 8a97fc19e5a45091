--- @include "includes/clock"

-- A waiter that has not asked for this long is taken for dead. A live one asks every second.
local PATIENCE = 8000
