-- The `batch` script: applies the entries that a sidecar queued in one event-loop turn, and renews its lease.
-- This fragment validates and parses the batch, and `batch-run.lua` runs its entries.
--
-- Uses:      common.lua.
-- Defines:   FIRST_ENTRY_INDEX, HOUR_MS, fields, attachments, sidecarId, sequence, deadlineMs, maxResponseBytes,
--            sidecarKey, holdsKey, checkpointNumber, isPaused, isInHistory, isRedisFull, caller, accountJson,
--            bucketsJson, usageRow, operations, hasAdmits, hasSettles, hasOtherOperations, changedHolds, flushHolds,
--            addedResponseBytes, loadResponseBytes.
-- Keys:      the organization's key prefix and `meta` hash.
-- Arguments: 1. A flat JSON array: six header values, then each entry's operation, argument count and arguments.
--            2. The responses to store, concatenated.
--            3. Attachments, one per line, which entries reference by line number.
-- Result:    { BATCH outcome, time in ms, last applied sequence number, checkpoint number }. If applied, each entry
--            appends its value count and values, or else its error message; a failed entry does not affect the others.
-- Invariant: a batch runs at most once, only after its predecessor, and only if Redis has the required checkpoint.
-- Repeated:  a resent or delayed batch writes nothing and returns the outcome `duplicate`.

local FIRST_ENTRY_INDEX = 7

local fields = cjson.decode(ARGV[1])
local sidecarId, sequence, confirmedSequence, deadlineMs, requiredCheckpoint, maxResponseBytes =
  unpack(fields, 1, FIRST_ENTRY_INDEX - 1)
local sidecarKey, holdsKey = prefix .. KEY.sidecar .. sidecarId, prefix .. KEY.holds .. sidecarId

local meta = call('HMGET', metaKey, FIELD.checkpoint, FIELD.pausedUntil, FIELD.requiredCheckpoint)
local checkpointNumber = tonumber(meta[1]) or 0
if checkpointNumber < requiredCheckpoint then
  if (tonumber(meta[3]) or 0) < requiredCheckpoint then
    allowWritesWhenFull()
    call('HSET', metaKey, FIELD.requiredCheckpoint, format('%d', requiredCheckpoint))
  end
  return { BATCH['checkpoint-missing'], nowMs, 0, checkpointNumber }
end
local isPaused = meta[2] and nowMs < meta[2] + 0

local sequences = call('HMGET', sidecarKey, FIELD.sequence, FIELD.historySequence)
local lastSequence = (sequences[1] or 0) + 0
local isInHistory = sequence <= (sequences[2] or 0) + 0
if lastSequence >= sequence then return { BATCH['duplicate'], nowMs, lastSequence, checkpointNumber } end
if lastSequence < confirmedSequence then
  allowWritesWhenFull()
  pauseAdmissions()
  return { BATCH['sequence-gap'], nowMs, lastSequence, checkpointNumber }
end

-- A Redis that is out of memory still applies charges, but admits nothing. The HINCRBY marks the batch as applied.
local isRedisFull = type(redis.pcall('HSET', sidecarKey, FIELD.sequence, sequences[1] or '0')) == 'table'
checkWritePermissions()
if isRedisFull then call('HSET', sidecarKey, FIELD.sequence, sequences[1] or '0') end
if call('ZADD', prefix .. KEY.leases, format('%d', nowMs), sidecarId) == 1 then
  call('ZREM', prefix .. KEY.expiredLeases, sidecarId)
  call('PERSIST', sidecarKey)
  call('PERSIST', holdsKey)
end
call('HINCRBY', sidecarKey, FIELD.sequence, format('%d', sequence - lastSequence))

local attachments = {}
do
  local lines, find, start, count = ARGV[3], string.find, 1, 0
  while start <= #lines do
    local lineEnd = find(lines, '\n', start, true)
    count = count + 1
    attachments[count], start = sub(lines, start, lineEnd - 1), lineEnd + 1
  end
end

-- Implicit arguments of the request operations. A `context` entry, which has no result, sets them for later entries.
local caller, accountJson, bucketsJson, usageRow

-- Lua creates a script's closures on every run, so `index.ts` uses these flags to skip the fragments not needed.
local operations, hasAdmits, hasSettles, hasOtherOperations = {}, false, false, false
do
  local index = FIRST_ENTRY_INDEX
  while fields[index] do
    local name = fields[index]
    if name == 'admit' then
      hasAdmits = true
    elseif name == 'settle' then
      hasSettles = true
    elseif name ~= 'context' then
      hasOtherOperations = true
    end
    index = index + 2 + fields[index + 1]
  end
end

-- The holds that this batch modified, by request id; false marks a deletion.
local changedHolds = {}

local function flushHolds()
  local written, deleted, writtenCount, deletedCount = {}, {}, 0, 0
  for id, holdText in next, changedHolds do
    if holdText then
      written[writtenCount + 1], written[writtenCount + 2], writtenCount = id, holdText, writtenCount + 2
    else
      deleted[deletedCount + 1], deletedCount = id, deletedCount + 1
    end
  end
  if writtenCount > 0 then call('HSET', holdsKey, unpack(written, 1, writtenCount)) end
  if deletedCount > 0 then call('HDEL', holdsKey, unpack(deleted, 1, deletedCount)) end
end

local HOUR_MS = 3600000
local storedResponseBytes, addedResponseBytes = nil, 0

-- Returns the size of the stored responses, from hourly totals. Deletes the hours whose responses have all expired.
local function loadResponseBytes()
  if not storedResponseBytes then
    local key, hour, total = prefix .. KEY.responseBytes, floor(nowMs / HOUR_MS), 0
    local hours = call('HGETALL', key)
    for index = 1, #hours, 2 do
      if hours[index] + 24 < hour then call('HDEL', key, hours[index]) else total = total + hours[index + 1] end
    end
    storedResponseBytes = total
  end
  return storedResponseBytes + addedResponseBytes
end
