-- Operations that reconcile a sidecar's holds with its open requests. The lease itself is renewed by every batch.
--
-- Uses:    common.lua, batch-begin.lua, orphans.lua.
-- Defines: operations.heartbeat, operations.releaseLease.

-- Includes `changedHolds`, which are written only at the end of the batch, together with their counters.
local function listHoldIds()
  local ids = {}
  for _, id in ipairs(call('HKEYS', holdsKey)) do
    if changedHolds[id] == nil then ids[#ids + 1] = id end
  end
  for id, holdText in next, changedHolds do
    if holdText then ids[#ids + 1] = id end
  end
  return ids
end

-- Stores the sidecar's config version, and the usage observed on its open streams, which a reaper would charge.
-- `rejections` alternates the name and rejection marker of each Budget that rejected since the last heartbeat.
-- Returns { hold ids, reaped hold ids, published config version, its publication time in ms }.
function operations.heartbeat(configVersion, observedUsageLine, rejections)
  if rejections[1] then call('HSET', prefix .. KEY.rejections, unpack(rejections)) end
  call('HSET', sidecarKey, FIELD.sidecarVersion, configVersion, FIELD.observedUsage, attachments[observedUsageLine])
  local ids, reapedIds = listHoldIds(), {}
  if call('HEXISTS', sidecarKey, FIELD.reaped) == 1 then
    for _, id in ipairs(ids) do
      if sub(changedHolds[id] or call('HGET', holdsKey, id), 1, #HOLD_STAGE.reaped) == HOLD_STAGE.reaped then
        reapedIds[#reapedIds + 1] = id
      end
    end
    -- This reply may be lost, so the flag stays set until no reaped hold remains.
    if not reapedIds[1] then call('HDEL', sidecarKey, FIELD.reaped) end
  end
  local published = call('HMGET', metaKey, FIELD.configVersion, FIELD.configPublishedAt)
  return { ids, reapedIds, published[1] or '', tonumber(published[2]) or 0 }
end

-- If holds remain, the lease is left to expire instead, so that a reaper charges them.
function operations.releaseLease()
  if not listHoldIds()[1] then
    call('ZREM', leasesKey, sidecarId)
    call('PEXPIRE', sidecarKey, HOUR_MS)
  end
end
