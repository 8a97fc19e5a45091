-- Takes a process out of a lock's process queue.
--
-- Keys:   lock, process queue (left out while the slot migrates)
-- Args:   process
-- Reply:  0
--- @include "includes/batch"
--- @include "includes/process-queue"

return run_batch(function(keys, process)
  local queue, patiences, invitation = read_queue(keys[2], keys[2] and redis.call('GET', keys[2]) or '')
  for position, waiting in ipairs(queue) do
    if waiting == process then
      table.remove(queue, position)
      write_queue(keys[2], queue, patiences, position == 1 and -1 or invitation)
      break
    end
  end
  return 0
end)
