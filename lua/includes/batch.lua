-- Every script carries a batch of operations of one kind.
--
-- KEYS     the keys of each operation in turn
-- ARGV[1]  the number of operations
-- ARGV[2]  PUBLISH or SPUBLISH
-- ARGV...  the arguments of each operation in turn
--
-- Returns one reply per operation. An operation that fails replies with its error as text and spoils no other.
-- Any operation can arrive twice, or late, so none may depend on running once.
local function run_batch(operation)
  local count = tonumber(ARGV[1])
  local key_count, arg_count = #KEYS / count, (#ARGV - 2) / count
  local replies = {}
  for i = 1, count do
    local last_key, last_arg = i * key_count, 2 + i * arg_count
    local keys = { unpack(KEYS, last_key - key_count + 1, last_key) }
    local ok, reply = pcall(operation, keys, unpack(ARGV, last_arg - arg_count + 1, last_arg))
    if not ok then
      reply = type(reply) == 'table' and reply.err or tostring(reply)
    end
    replies[i] = reply
  end
  return replies
end
