-- The `settle` operation: replaces a request's hold with its final charge.
--
-- Uses:    common.lua, batch-begin.lua, buckets.lua, holds.lua, charges.lua.
-- Defines: readHold, writeRecordAndState, operations.settle.
--
-- A request goes from held, optionally through estimated, to settled. Each transition applies only the difference
-- from the hold's stored amounts, and a request without a hold (a failover lost its admit) is charged in full.
-- The batch's sequence number makes a resend idempotent.

-- Returns the stage (nil without a hold), the amounts held and charged, the usage row of an estimate already charged
-- (false if none), and the hold's text.
local function readHold(id)
  local holdText = changedHolds[id]
  if holdText == nil then holdText = call('HGET', holdsKey, id) end
  if not holdText then return nil, '0', '0' end
  local stage, held, charged, detailsOffset = parseHold(holdText)
  return stage, held, charged, stage ~= HOLD_STAGE.held and parseHoldDetails(holdText, detailsOffset), holdText
end

-- Stores a successful response under its idempotency key, unless a reaper released the lock and a retry acquired it.
local function storeResponse(account, id, keyHash, fingerprint, response)
  local TTL_MS = '86400000' -- 24 hours
  -- Approximate memory that Redis uses per key, excluding the value.
  local KEY_OVERHEAD_BYTES = 200
  local key = account.uidPrefix .. KEY.idempotency .. keyHash
  local _, _, ownerId = readLock(key)
  if ownerId and ownerId ~= id then return end
  local canStore = loadResponseBytes() + #response <= maxResponseBytes and response ~= ''
  local value = canStore and LOCK_STATE.stored .. ' ' .. fingerprint .. ' ' .. id .. '\n' .. response
    or LOCK_STATE.tooLarge .. ' ' .. fingerprint .. ' ' .. id
  call('SET', key, value, 'PX', TTL_MS)
  addedResponseBytes = addedResponseBytes + #value + KEY_OVERHEAD_BYTES
end

-- `storedState`, if any, is an endpoint followed by the ids of the state that the request created at that endpoint.
local function writeRecordAndState(account, id, stage, recordJson, storedState)
  local STATE_TTL_MS = '2592000000' -- 30 days
  writeRecord(account, id, recordJson, (not stage or stage == HOLD_STAGE.held) and not isInHistory)
  for index = 2, storedState and #storedState or 0 do
    local stateId = storedState[index]
    if call('SET', account.uidPrefix .. KEY.storedState .. stateId, storedState[1], 'PX', STATE_TTL_MS, 'NX') then
      appendToIndex(account, KEY.storedStateIndex, KEY.storedState, stateId, STATE_TTL_MS)
    end
  end
end

-- `isBilled` is false for a failure that cost nothing. `responseStart` and `responseEnd` locate the response to store
-- in ARGV[2]; the range is empty if the response is too large. Without a range, the idempotency lock is released.
function operations.settle(id, recordLine, charged, reservedTokens, isBilled, isEstimated,
    input, cacheRead, cacheWrite, output, storedState, keyHash, fingerprint, responseStart, responseEnd)
  local stage, oldHeld, oldCharged, estimateRow = readHold(id)
  -- A request with a hold is already counted in the request buckets, so only token buckets are loaded.
  local account, limits = loadAccount(accountJson), loadBuckets(bucketsJson, caller, stage)
  local tokens = isBilled and input + cacheRead + cacheWrite + output or 0
  if responseStart then
    storeResponse(account, id, keyHash, fingerprint, sub(ARGV[2], responseStart, responseEnd))
  else
    releaseLock(account, keyHash, id)
  end
  writeRecordAndState(account, id, stage, attachments[recordLine], storedState)

  applyCounterDelta(account, oldHeld, oldCharged, '0', charged)
  changedHolds[id] = false
  for index = 1, #limits do
    local limit = limits[index]
    local alreadyConsumed = stage and getRequiredTokens(limit, reservedTokens) or 0
    consumeTokens(limit, (limit.countsTokens and tokens or 1) - alreadyConsumed)
  end

  if estimateRow then addUsage(account, estimateRow, -1, oldCharged, true) end
  if isBilled and not isInHistory then
    addUsage(account, usageRow, 1, charged, isEstimated, input, cacheRead, cacheWrite, output)
  end
end
