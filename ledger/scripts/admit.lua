-- The `admit` operation: locks a request's idempotency key, holds its funds and consumes bucket tokens, atomically.
--
-- Uses:    common.lua, batch-begin.lua, buckets.lua, holds.lua.
-- Defines: operations.admit.
--
-- A rejection writes nothing. An admit is never sent twice: if its reply is lost, `release` undoes it.

-- Limits the size of the batch's reply. Replays beyond this limit are retried in a later batch.
local remainingReplayBytes = 8 * 1024 * 1024

-- Returns { outcome, requests bucket index, its usage, tokens bucket index, its usage, detail, secondDetail }, for the
-- bucket of each kind with the least remaining capacity. Usage is in thousandths, and index 0 means no bucket.
local function buildBucketReply(outcome, limits, detail, secondDetail)
  local requestsLeft, requestsIndex, requestsUsed, tokensLeft, tokensIndex, tokensUsed = 1 / 0, 0, 0, 1 / 0, 0, 0
  for index = 1, #limits do
    local limit = limits[index]
    local used = limit.bucket.used
    local remaining = limit.capacity - used
    if limit.countsTokens then
      if remaining < tokensLeft then tokensLeft, tokensIndex, tokensUsed = remaining, index, used end
    elseif remaining < requestsLeft then
      requestsLeft, requestsIndex, requestsUsed = remaining, index, used
    end
  end
  return { outcome, requestsIndex, requestsUsed * 1000, tokensIndex, tokensUsed * 1000, detail, secondDetail }
end

-- Parses `ResolvedLimits.capsJson` into one cap per counter of `account`. A cap's balance is its amount minus the
-- counter's stored spend.
local function loadCaps(account, json)
  local caps = account.caps
  if caps and caps.json == json then return caps end
  local decoded = cjson.decode(json)
  caps = { json = json, endsAtMs = decoded[1] }
  for index, counter in ipairs(account.counters) do
    local amount, warnFrom = decoded[2 * index], decoded[2 * index + 1]
    local capDollars, capNanos = parseMoney(amount or '0')
    local dollars, nanos = parseMoney(counter.stored[1] or '0')
    local heldDollars, heldNanos = parseMoney(counter.stored[2] or '0')
    caps[index] = {
      counter = counter, isBlocking = amount, balanceDollars = capDollars - dollars, balanceNanos = capNanos - nanos,
      heldDollars = heldDollars, heldNanos = heldNanos, warnFrom = warnFrom and warnFrom - (dollars * 1e9 + nanos),
    }
  end
  account.caps = caps
  return caps
end

-- Returns a rejection or nil, whether other holds leave too little for this hold, and the indexes of caps that warn.
local function checkFunds(caps, holdDollars, holdNanos)
  -- The sum of holds must fit a 64-bit counter even where no cap bounds it.
  local MAX_HELD_DOLLARS = 4e9
  local isContended, warnings = false, nil
  for index = 1, #caps do
    local cap = caps[index]
    local counter = cap.counter
    local dollars, nanos = counter.spentDollars, counter.spentNanos
    local heldDollars = cap.heldDollars + counter.heldDollars
    if heldDollars + holdDollars > MAX_HELD_DOLLARS then isContended = true end
    if cap.isBlocking then
      local remainingDollars = cap.balanceDollars - dollars - holdDollars
      local remainingNanos = cap.balanceNanos - nanos - holdNanos
      if remainingDollars * 1e9 + remainingNanos < 0 then
        local storedDollars, storedNanos = parseMoney(counter.stored[1] or '0')
        return { ADMIT['no-funds'], index, formatMoney(storedDollars + dollars, storedNanos + nanos) }
      end
      if (remainingDollars - heldDollars) * 1e9 + remainingNanos - cap.heldNanos - counter.heldNanos < 0 then
        isContended = true
      end
    end
    if cap.warnFrom and dollars * 1e9 + nanos >= cap.warnFrom then
      warnings = warnings or {}
      warnings[#warnings + 1] = index
    end
  end
  return nil, isContended, warnings
end

-- Returns a rejection for the blocking bucket with the longest wait or nil, and the index of an exceeded warn-only
-- bucket or 0.
local function checkBuckets(limits, reservedTokens)
  local blockingIndex, maxWaitMs, exceededIndex = nil, 0, 0
  for index = 1, #limits do
    local limit = limits[index]
    local bucket, capacity = limit.bucket, limit.capacity
    if bucket.limit.capacity ~= capacity then rescaleBucket(bucket, limit) end
    local deficit = bucket.used + getRequiredTokens(limit, reservedTokens) - capacity
    if deficit > 0 then
      local waitMs = deficit * limit.windowMs / capacity
      if not limit.isBlocking then
        exceededIndex = index
      elseif waitMs > maxWaitMs then
        blockingIndex, maxWaitMs = index, waitMs
      end
    end
  end
  return blockingIndex and buildBucketReply(ADMIT['rate-limited'], limits, blockingIndex, math.ceil(maxWaitMs)),
    exceededIndex
end

-- Returns an ADMIT outcome and its values. With `isLookupOnly`, only checks for an earlier use of the idempotency key.
function operations.admit(id, hold, promptCost, promptTokens, reservedTokens, capsLine, keyHash, fingerprint,
    isLookupOnly)
  if nowMs > deadlineMs then return { ADMIT['retry'] } end
  local account, limits = loadAccount(accountJson), loadBuckets(bucketsJson, caller)
  local lockKey = keyHash and account.uidPrefix .. KEY.idempotency .. keyHash
  if lockKey then
    local state, lockedFingerprint = readLock(lockKey)
    if state then
      if lockedFingerprint ~= fingerprint then return { ADMIT['key-reused'] } end
      if state == LOCK_STATE.running then return { ADMIT['in-progress'] } end
      if remainingReplayBytes < 0 then return { ADMIT['retry'] } end
      local stored = call('GET', lockKey)
      remainingReplayBytes = remainingReplayBytes - #stored
      return buildBucketReply(ADMIT['replay'], limits, stored)
    end
  end
  if isPaused then return { ADMIT['retry'] } end
  if isLookupOnly then return { ADMIT['key-unused'] } end
  if isRedisFull then return { ADMIT['redis-full'] } end
  local caps = loadCaps(account, attachments[capsLine])
  if nowMs < account.startsAtMs or nowMs >= caps.endsAtMs then return { ADMIT['retry'] } end
  -- Above `maxResponseBytes` only markers are stored. Twice that limit bounds the markers too.
  if lockKey and loadResponseBytes() > 2 * maxResponseBytes then return { ADMIT['response-store-full'] } end

  local holdDollars, holdNanos = parseMoney(hold)
  local fundsRejection, isContended, warnings = checkFunds(caps, holdDollars, holdNanos)
  if fundsRejection then return fundsRejection end
  local rateRejection, exceededIndex = checkBuckets(limits, reservedTokens)
  if rateRejection then return rateRejection end
  if isContended then return { ADMIT['contended'] } end

  if lockKey then call('SET', lockKey, LOCK_STATE.running .. ' ' .. fingerprint .. ' ' .. id) end
  for index = 1, #caps do
    local counter = caps[index].counter
    counter.heldDollars, counter.heldNanos = counter.heldDollars + holdDollars, counter.heldNanos + holdNanos
  end
  for index = 1, #limits do
    local limit = limits[index]
    limit.bucket.excess, limit.bucket.capacity = 0, limit.capacity
    consumeTokens(limit, getRequiredTokens(limit, reservedTokens))
  end
  changedHolds[id] = formatHold(HOLD_STAGE.held, hold, '0', promptCost, promptTokens, keyHash, usageRow, accountJson)
  return buildBucketReply(ADMIT['admitted'], limits, exceededIndex, warnings)
end
