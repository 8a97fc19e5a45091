-- Under safeFailover, this stands before each script that grants, renews or ends a hold, and takes its last argument.
--
-- Args:   ..., the identities of the masters on which the script may run
--- @include "includes/identity"

if not string.find(table.remove(ARGV), short_id(redis.call('INFO', 'replication'), 'master_replid:'), 1, true) then
  return redis.error_reply('OTHERMASTER this is not the master on which safeFailover has checked in')
end
ARGV.guarded = true
