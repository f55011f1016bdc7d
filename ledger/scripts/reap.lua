-- The `reap` script: expires up to 20 leases, releases their idempotency locks and converts their holds to estimates.
--
-- Uses:      common.lua, orphans.lua.
-- Defines:   nothing.
-- Keys:      the organization's key prefix and `meta` hash.
-- Arguments: the cutoff time in ms; a lease last renewed by then has expired. The client computes it because, by
--            Redis' clock, a command that was queued during a freeze would find every lease expired.
-- Result:    the number of holds reaped.
-- Invariant: a reaped hold holds nothing, and records its charge so that a late settle applies only the difference.
-- Repeated:  skips the leases that it has already expired.

local reapedCount = 0

for _, sidecarId in ipairs(call('ZRANGEBYSCORE', leasesKey, '-inf', ARGV[1], 'LIMIT', 0, 20)) do
  local holdsKey = prefix .. KEY.holds .. sidecarId
  local observedUsage = cjson.decode(call('HGET', prefix .. KEY.sidecar .. sidecarId, FIELD.observedUsage) or '{}')
  local holds = call('HGETALL', holdsKey)
  expireLease(sidecarId)
  for index = 1, #holds, 2 do
    local id = holds[index]
    local succeeded, holdText = pcall(chargeOrphanedHold, id, holds[index + 1], observedUsage[id])
    if succeeded then
      call('HSET', holdsKey, id, holdText)
      reapedCount = reapedCount + 1
    end
  end
end

flushChanges()
return reapedCount
