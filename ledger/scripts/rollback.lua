-- The `rollback` script: if Redis is behind a checkpoint, replaces its counters and holds with the checkpoint's.
--
-- Uses:      common.lua, holds.lua, charges.lua, orphans.lua, checkpoints.lua.
-- Defines:   nothing.
-- Keys:      the organization's key prefix and `meta` hash.
-- Arguments: the checkpoint's number; its JSON.
-- Result:    { ROLLBACK outcome }.
-- Invariant: afterwards nothing is held, and counters and sequence numbers equal the checkpoint's. Each sidecar
--            therefore detects a sequence gap, resends its later charges, and restores its holds.
-- Repeated:  writes nothing, since Redis is not behind.

if readCheckpointNumber() >= ARGV[1] + 0 then return { ROLLBACK['current'] } end
local checkpoint = cjson.decode(ARGV[2])
allowWritesWhenFull()

local function discardHold(id, holdText)
  local stage, _, charged, detailsOffset = parseHold(holdText)
  local usageRow, accountJson, _, _, keyHash = parseHoldDetails(holdText, detailsOffset)
  local account = loadAccount(accountJson)
  releaseLock(account, keyHash, id)
  if stage ~= HOLD_STAGE.held then addUsage(account, usageRow, -1, charged, true) end
end

local function writeEstimate(sidecarId, id, holdText)
  local _, _, charged, detailsOffset = parseHold(holdText)
  local usageRow, accountJson, promptCost, promptTokens, keyHash = parseHoldDetails(holdText, detailsOffset)
  addUsage(loadAccount(accountJson), usageRow, 1, charged, true)
  call('HSET', prefix .. KEY.holds .. sidecarId, id,
    formatHold(HOLD_STAGE.reaped, '0', charged, promptCost, promptTokens, keyHash, usageRow, accountJson))
end

for _, sidecarId in ipairs(listCheckpointedSidecars()) do
  forEachField(prefix .. KEY.holds .. sidecarId, function(id, holdText) pcall(discardHold, id, holdText) end)
  local sidecarKey = prefix .. KEY.sidecar .. sidecarId
  local sequences = call('HMGET', sidecarKey, FIELD.sequence, FIELD.historySequence)
  call('DEL', prefix .. KEY.holds .. sidecarId, sidecarKey)
  -- The usage history is not rolled back, so resent batches that it already includes must not be added to it again.
  call('HSET', sidecarKey, FIELD.historySequence,
    format('%d', max(tonumber(sequences[1]) or 0, tonumber(sequences[2]) or 0)))
  call('PEXPIRE', sidecarKey, format('%d', EXPIRED_LEASE_TTL_MS))
  call('ZREM', expiredLeasesKey, sidecarId)
end
call('DEL', leasesKey)
for _, name in ipairs(call('ZRANGEBYSCORE', prefix .. KEY.counterIndex, checkpoint.since, '+inf')) do
  call('DEL', prefix .. name)
end

for name, counter in pairs(checkpoint.counters) do
  for field, amount in pairs(counter.spent) do call('HSET', prefix .. name, field, amount) end
  indexCounter(name, counter.expiresAt)
end
for sidecarId, sequence in pairs(checkpoint.sequences) do
  for id, holdText in pairs(checkpoint.estimates[sidecarId] or {}) do pcall(writeEstimate, sidecarId, id, holdText) end
  call('HSET', prefix .. KEY.sidecar .. sidecarId, FIELD.sequence, sequence)
  expireLease(sidecarId)
end

flushChanges()
pauseAdmissions()
writeCheckpointNumber(ARGV[1] + 0)
return { ROLLBACK['restored'] }
