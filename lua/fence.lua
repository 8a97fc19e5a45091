-- Draws a token for a hold that was granted without one.
--
-- Keys:   lock, token counter
-- Args:   the holder's field, retention of the counter
-- Reply:  the token, or 0 when the field is gone
--- @include "includes/batch"
--- @include "includes/token"

return run_batch(function(keys, field, retention)
  if redis.call('HEXISTS', keys[1], field) == 0 then
    return 0
  end
  return next_token(keys[2], retention)
end)
