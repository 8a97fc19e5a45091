-- Every script carries a batch of operations of one kind.
--
-- KEYS     the keys of each operation in turn
-- ARGV[1]  PUBLISH or SPUBLISH
-- ARGV[2]  the number of operations; negative for a list of acquires, which stops at the first that is not granted
--
-- A lone operation's arguments follow, and its reply is the script's. Several reply with a list, and go on with
--
-- ARGV[3]  how many arguments differ between them. Those come first in an operation's arguments.
-- ARGV...  the differing arguments of each operation in turn, and then the others once
--
-- An operation that fails replies with its error as text and spoils no other. In a list, that text is the script's reply.
-- Any operation can arrive twice, or late, so none may depend on running once.
local function reply_of(ok, reply)
  if ok then
    return reply
  end
  return type(reply) == 'table' and reply.err or tostring(reply)
end

local function run_operations(operation)
  local KEYS, ARGV, pcall, unpack = KEYS, ARGV, pcall, unpack
  if ARGV[2] == '1' then
    return reply_of(pcall(operation, KEYS, unpack(ARGV, 3)))
  end
  local count, is_list, differing = math.abs(ARGV[2]), tonumber(ARGV[2]) < 0, tonumber(ARGV[3])
  local key_count = #KEYS / count
  local keys, args, replies = {}, { unpack(ARGV, 4 + (count - 1) * differing) }, {}
  for i = 0, count - 1 do
    for k = 1, key_count do
      keys[k] = KEYS[i * key_count + k]
    end
    for a = 1, differing do
      args[a] = ARGV[3 + i * differing + a]
    end
    local reply = reply_of(pcall(operation, keys, unpack(args)))
    replies[i + 1] = reply
    if is_list and type(reply) == 'string' then
      return reply
    elseif is_list and (type(reply) == 'table' and reply[1] or reply) < 0 then
      break
    end
  end
  return replies
end

local function run_batch(operation)
  if ARGV.witness then
    return ARGV.witness(run_operations, operation)
  end
  return run_operations(operation)
end
