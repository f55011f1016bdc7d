-- The last fragment of the `batch` script: runs the entries, writes the changes and builds the reply.
--
-- Uses:    common.lua, batch-begin.lua (which documents the script), buckets.lua, and the `operations` of the others.
-- Defines: nothing.

-- The reply is flat because Redis searches every returned table for seven special fields.
local reply, length, fieldIndex = { BATCH['applied'], nowMs, sequence, checkpointNumber }, 4, FIRST_ENTRY_INDEX
while fields[fieldIndex] do
  local name, lastArgumentIndex = fields[fieldIndex], fieldIndex + 1 + fields[fieldIndex + 1]
  if name == 'context' then
    caller, accountJson = fields[fieldIndex + 2], attachments[fields[fieldIndex + 3]]
    bucketsJson, usageRow = attachments[fields[fieldIndex + 4]], attachments[fields[fieldIndex + 5]]
  else
    local succeeded, values = pcall(operations[name], unpack(fields, fieldIndex + 2, lastArgumentIndex))
    length = length + 1
    if succeeded then
      local count = values and #values or 0
      reply[length] = count
      for index = 1, count do reply[length + index] = values[index] end
      length = length + count
    else
      reply[length] = type(values) == 'table' and values.err or tostring(values)
    end
  end
  fieldIndex = lastArgumentIndex + 1
end

flushBuckets()
-- No command that can fail may run between the writes of holds and counters, so `flushChanges` writes indexes last.
flushHolds()
flushChanges()
if addedResponseBytes > 0 then
  incrementField(prefix .. KEY.responseBytes, format('%d', nowMs / HOUR_MS), 0, addedResponseBytes)
  call('PEXPIREAT', prefix .. KEY.responseBytes, format('%d', nowMs + 25 * HOUR_MS))
end
return reply
