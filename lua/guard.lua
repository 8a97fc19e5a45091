-- Unless safeFailover is off, this stands before each script that grants, renews or ends a hold, and takes its last argument.
--
-- Args:   ..., the identities of the masters on which the script may run
--- @include "includes/identity"

do
  local info = redis.pcall('INFO', 'replication')
  local id = type(info) == 'string' and short_id(info, 'master_replid:')
  if id and is_replica(info) then
    return redis.error_reply(ON_REPLICA)
  elseif not (id and string.find(table.remove(ARGV), id, 1, true)) then
    return redis.error_reply('OTHERMASTER this is not the master on which safeFailover has checked in')
  end
end
ARGV.guarded = true
