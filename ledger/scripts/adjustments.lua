-- Infrequent operations on a hold. Like `settle`, each applies only the difference from the hold's stored amounts.
--
-- Uses:    common.lua, batch-begin.lua, buckets.lua, holds.lua, charges.lua, settle.lua, orphans.lua.
-- Defines: operations.estimate, operations.release, operations.restore, operations.chargeOrphan.

-- Locks a running request's idempotency key if it is free. If Redis has no hold for the request (`stage` is nil), also
-- consumes its bucket tokens.
local function readmit(account, limits, id, stage, reservedTokens, keyHash, fingerprint)
  if keyHash then
    local lockKey = account.uidPrefix .. KEY.idempotency .. keyHash
    call('SET', lockKey, LOCK_STATE.running .. ' ' .. fingerprint .. ' ' .. id, 'NX')
  end
  if stage then return end
  for _, limit in ipairs(limits) do consumeTokens(limit, getRequiredTokens(limit, reservedTokens)) end
end

-- Charges the usage observed so far for a request whose client disconnected. `held` remains on hold.
function operations.estimate(id, recordLine, held, charged, promptTokens, reservedTokens, storedState, keyHash,
    fingerprint)
  local account, limits = loadAccount(accountJson), loadBuckets(bucketsJson, caller)
  local stage, oldHeld, oldCharged, estimateRow = readHold(id)
  writeRecordAndState(account, id, stage, attachments[recordLine], storedState)
  readmit(account, limits, id, stage, reservedTokens, keyHash, fingerprint)
  applyCounterDelta(account, oldHeld, oldCharged, held, charged)
  if estimateRow then addUsage(account, estimateRow, -1, oldCharged, true) end
  addUsage(account, usageRow, 1, charged, true)
  changedHolds[id] =
    formatHold(HOLD_STAGE.estimated, held, charged, charged, promptTokens, keyHash, usageRow, accountJson)
end

-- Undoes the admit of a request that was never dispatched. Does nothing if the admit never ran; the admit cannot run
-- later, because its batch's sequence number is already used.
function operations.release(id, reservedTokens, keyHash)
  local stage, held, charged, estimateRow = readHold(id)
  if not stage then return end
  local account, limits = loadAccount(accountJson), loadBuckets(bucketsJson, caller)
  releaseLock(account, keyHash, id)
  if estimateRow then
    call('DEL', account.uidPrefix .. KEY.record .. id)
    addUsage(account, estimateRow, -1, charged, true)
  end
  applyCounterDelta(account, held, charged, '0', '0')
  for _, limit in ipairs(limits) do consumeTokens(limit, -getRequiredTokens(limit, reservedTokens)) end
  changedHolds[id] = false
end

-- Restores a running request's hold and lock after a failover lost its admit, or its sidecar's lease was reaped.
-- Takes the same arguments as `admit`.
function operations.restore(id, hold, promptCost, promptTokens, reservedTokens, _, keyHash, fingerprint)
  local account, limits = loadAccount(accountJson), loadBuckets(bucketsJson, caller)
  local stage, oldHeld, charged, estimateRow = readHold(id)
  local holdDollars, holdNanos = parseMoney(hold)
  local dollars, nanos = parseMoney(charged)
  local held = formatMoney(holdDollars - dollars, holdNanos - nanos)
  if sub(held, 1, 1) == '-' then held = '0' end

  readmit(account, limits, id, stage, reservedTokens, keyHash, fingerprint)
  applyCounterDelta(account, oldHeld, charged, held, charged)
  stage = estimateRow and HOLD_STAGE.estimated or HOLD_STAGE.held
  changedHolds[id] =
    formatHold(stage, held, charged, promptCost, promptTokens, keyHash, estimateRow or usageRow, accountJson)
end

-- Charges and deletes a hold that its sidecar does not track, as when a failover lost a settle too old to resend.
function operations.chargeOrphan(id)
  local _, _, _, _, holdText = readHold(id)
  if holdText then chargeOrphanedHold(id, holdText) end
  changedHolds[id] = false
end
