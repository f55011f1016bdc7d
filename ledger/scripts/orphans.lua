-- Expired leases, and orphaned holds: those that no sidecar is expected to settle.
--
-- Uses:    common.lua, holds.lua, charges.lua.
-- Defines: EXPIRED_LEASE_TTL_MS, leasesKey, expiredLeasesKey, chargeOrphanedHold, expireLease.

local EXPIRED_LEASE_TTL_MS = 30 * DAY_MS
local leasesKey, expiredLeasesKey = prefix .. KEY.leases, prefix .. KEY.expiredLeases

-- Releases the request's idempotency lock, and converts its hold to an estimated charge. `observedUsage`, if any, is
-- { cost, output tokens } from the last heartbeat. Returns the updated hold, which a late settle can correct.
local function chargeOrphanedHold(id, holdText, observedUsage)
  local stage, held, charged, detailsOffset = parseHold(holdText)
  local usageRow, accountJson, promptCost, promptTokens, keyHash = parseHoldDetails(holdText, detailsOffset)
  local account = loadAccount(accountJson)
  local cost = promptCost
  for _, candidate in ipairs({ charged, observedUsage and observedUsage[1] }) do
    if candidate + 0 > cost + 0 then cost = candidate end
  end

  releaseLock(account, keyHash, id)
  -- A `StoredRecord`, built by concatenation because cjson rejects some JSON that a client's model name can produce.
  local recordJson = '{"row":' .. usageRow .. ',"status":499,"code":"sidecar_lost","cost":"' .. cost
    .. '","estimated":true,"usage":[' .. promptTokens .. ',0,0,'
    .. format('%d', observedUsage and observedUsage[2] or 0) .. ']}'
  writeRecord(account, id, recordJson, stage == HOLD_STAGE.held)
  applyCounterDelta(account, held, charged, '0', cost)
  if stage ~= HOLD_STAGE.held then addUsage(account, usageRow, -1, charged, true) end
  addUsage(account, usageRow, 1, cost, true)
  return formatHold(HOLD_STAGE.reaped, '0', cost, promptCost, promptTokens, keyHash, usageRow, accountJson)
end

-- Moves a sidecar to the expired leases. Its holds are retained, so that it can correct them if it reconnects.
local function expireLease(sidecarId)
  local sidecarKey = prefix .. KEY.sidecar .. sidecarId
  checkWritePermissions()
  call('HSET', sidecarKey, FIELD.reaped, 1)
  call('HINCRBY', sidecarKey, FIELD.reaped, 0)
  call('ZREM', leasesKey, sidecarId)
  call('ZREMRANGEBYSCORE', expiredLeasesKey, '-inf', format('%d', nowMs - EXPIRED_LEASE_TTL_MS))
  call('ZADD', expiredLeasesKey, format('%d', nowMs), sidecarId)
  call('PEXPIRE', sidecarKey, format('%d', EXPIRED_LEASE_TTL_MS))
  call('PEXPIRE', prefix .. KEY.holds .. sidecarId, format('%d', EXPIRED_LEASE_TTL_MS))
end
