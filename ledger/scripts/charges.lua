-- Applies a charge to counters, usage history, request records and idempotency locks.
--
-- Uses:    common.lua, holds.lua.
-- Defines: parseHold, parseHoldDetails, applyCounterDelta, addUsage, releaseLock, appendToIndex, writeRecord,
--          flushCharges.

-- Returns the stage and amounts, which are all that most requests need, and the offset for `parseHoldDetails`.
local function parseHold(holdText)
  local stage, held, charged, detailsOffset = string.match(holdText, '^(%a+) (%d+) (%d+) ()')
  if not stage then error('malformed hold: expected "<stage> <held> <charged> ..."') end
  return stage, held, charged, detailsOffset
end

local function parseHoldDetails(holdText, detailsOffset)
  local promptCost, promptTokens, keyHash, usageRow, accountOffset =
    string.match(holdText, '^(%S+) (%S+) (%S+)\n([^\n]*)\n()', detailsOffset)
  return usageRow, sub(holdText, accountOffset), promptCost, promptTokens, keyHash ~= '-' and keyHash
end

-- Adds `held - oldHeld` and `charged - oldCharged` to every counter of `account`.
local function applyCounterDelta(account, oldHeld, oldCharged, held, charged)
  local oldHeldDollars, oldHeldNanos = parseMoney(oldHeld)
  local oldDollars, oldNanos = parseMoney(oldCharged)
  local heldDollars, heldNanos = parseMoney(held)
  local dollars, nanos = parseMoney(charged)
  heldDollars, heldNanos = heldDollars - oldHeldDollars, heldNanos - oldHeldNanos
  dollars, nanos = dollars - oldDollars, nanos - oldNanos
  local accountCounters = account.counters
  for index = 1, #accountCounters do
    local counter = accountCounters[index]
    counter.heldDollars, counter.heldNanos = counter.heldDollars + heldDollars, counter.heldNanos + heldNanos
    counter.spentDollars, counter.spentNanos = counter.spentDollars + dollars, counter.spentNanos + nanos
  end
end

-- Adds (`sign` 1) or subtracts (`sign` -1) a charge in the usage history of the day on which it was admitted.
local function addUsage(account, usageRow, sign, charged, isEstimated, input, cacheRead, cacheWrite, output)
  account.usageRows = account.usageRows or {}
  -- Requests, cost (dollars, nanos), estimated cost (dollars, nanos), and the four token counts.
  local sums = account.usageRows[usageRow] or { 0, 0, 0, 0, 0, 0, 0, 0, 0 }
  account.usageRows[usageRow] = sums
  local dollars, nanos = parseMoney(charged)
  sums[1], sums[2], sums[3] = sums[1] + sign, sums[2] + sign * dollars, sums[3] + sign * nanos
  if isEstimated then sums[4], sums[5] = sums[4] + sign * dollars, sums[5] + sign * nanos end
  if input then
    sums[6], sums[7], sums[8], sums[9] = sums[6] + input, sums[7] + cacheRead, sums[8] + cacheWrite, sums[9] + output
  end
end

local function flushUsage(account)
  local RETENTION_MS = 430 * DAY_MS
  local key, isPossiblyNew = prefix .. KEY.usage .. account.day, false
  local function addMeasure(measure, usageRow, dollars, nanos)
    if dollars == 0 and nanos == 0 then return end
    if incrementField(key, measure .. ' ' .. usageRow, dollars, nanos) == dollars * 1e9 + nanos then
      isPossiblyNew = true
    end
  end
  for usageRow, sums in next, account.usageRows do
    addMeasure(MEASURE.requests, usageRow, 0, sums[1])
    addMeasure(MEASURE.cost, usageRow, sums[2], sums[3])
    addMeasure(MEASURE.estimatedCost, usageRow, sums[4], sums[5])
    addMeasure(MEASURE.input, usageRow, 0, sums[6])
    addMeasure(MEASURE.cacheRead, usageRow, 0, sums[7])
    addMeasure(MEASURE.cacheWrite, usageRow, 0, sums[8])
    addMeasure(MEASURE.output, usageRow, 0, sums[9])
  end
  if isPossiblyNew then call('PEXPIREAT', key, format('%d', account.startsAtMs + RETENTION_MS)) end
end

-- Deletes the idempotency lock only if request `id` still owns it.
local function releaseLock(account, keyHash, id)
  if not keyHash then return end
  local key = account.uidPrefix .. KEY.idempotency .. keyHash
  local state, _, ownerId = readLock(key)
  if state == LOCK_STATE.running and ownerId == id then call('DEL', key) end
end

-- The number of records and stored-state keys is capped per organization. An index lists their ids, newest first,
-- and the oldest are evicted. This table maps each index's key to the ids to push.
local pendingIndexes = {}

local function appendToIndex(account, indexName, itemPrefix, id, ttlMs)
  local ids = account[indexName]
  if not ids then
    local key = account.uidPrefix .. indexName
    ids = pendingIndexes[key] or { itemPrefix = account.uidPrefix .. itemPrefix, ttlMs = ttlMs }
    pendingIndexes[key], account[indexName] = ids, ids
  end
  ids[#ids + 1] = id
end

local function writeRecord(account, id, recordJson, isNew)
  local TTL_MS = '604800000' -- 7 days
  call('SET', account.uidPrefix .. KEY.record .. id, recordJson, 'PX', TTL_MS)
  if isNew then appendToIndex(account, KEY.recordIndex, KEY.record, id, TTL_MS) end
end

function flushCharges()
  local MAX_INDEX_LENGTH = 100000
  for _, account in next, accounts do
    if account.usageRows then flushUsage(account) end
  end
  for key, ids in next, pendingIndexes do
    -- Lua's `unpack` returns at most 8,000 values.
    for first = 1, #ids, 1000 do
      local excess = call('LPUSH', key, unpack(ids, first, min(first + 999, #ids))) - MAX_INDEX_LENGTH
      if excess > 0 then
        local evicted = call('RPOP', key, min(excess, 2000))
        for index = 1, #evicted do evicted[index] = ids.itemPrefix .. evicted[index] end
        call('DEL', unpack(evicted))
      end
    end
    call('PEXPIRE', key, ids.ttlMs)
  end
end
