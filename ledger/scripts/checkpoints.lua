-- Helpers for the `snapshot` and `rollback` scripts.
--
-- Uses:    common.lua.
-- Defines: listCheckpointedSidecars, forEachField, readCheckpointNumber, writeCheckpointNumber.
--
-- A checkpoint is stored JSON in which every value is a string:
--   counters   { name: { expiresAt, spent: { field: amount } } }
--   estimates  { sidecar id: { request id: hold } }, for open requests that have an estimated charge
--   sequences  { sidecar id: sequence number of its last batch }
--   since      counters that expire before this time are omitted
-- Invariant: the counters include exactly the charges of each sidecar's batches up to its sequence number.

local MAX_EXPIRED_LEASES = 1000

local function listCheckpointedSidecars()
  local sidecarIds = call('ZRANGE', prefix .. KEY.leases, 0, -1)
  for _, sidecarId in ipairs(call('ZRANGE', prefix .. KEY.expiredLeases, -MAX_EXPIRED_LEASES, -1)) do
    sidecarIds[#sidecarIds + 1] = sidecarId
  end
  table.sort(sidecarIds)
  return sidecarIds
end

local function forEachField(key, callback)
  local fields = call('HGETALL', key)
  for index = 1, #fields, 2 do callback(fields[index], fields[index + 1]) end
end

local function readCheckpointNumber()
  return tonumber(call('HGET', metaKey, FIELD.checkpoint)) or 0
end

-- A sidecar may require a checkpoint that was numbered but never stored. To unblock that sidecar, `number` is raised
-- to the highest required number. Returns the number written.
local function writeCheckpointNumber(number)
  number = max(number, tonumber(call('HGET', metaKey, FIELD.requiredCheckpoint)) or 0)
  allowWritesWhenFull()
  call('HSET', metaKey, FIELD.checkpoint, format('%d', number))
  call('HDEL', metaKey, FIELD.requiredCheckpoint)
  return number
end
