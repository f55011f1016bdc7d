-- The `snapshot` script: takes a checkpoint, if Redis is not behind the stored one and spend has changed since.
--
-- Uses:      common.lua, checkpoints.lua.
-- Defines:   nothing.
-- Keys:      the organization's key prefix and `meta` hash.
-- Arguments: the stored checkpoint's number; its digest, or an empty string to compare only the numbers.
-- Result:    { SNAPSHOT outcome }, followed by the number, digest and JSON if a checkpoint was taken.
-- Invariant: the number is written atomically with the read, so a Redis that has the number has the checkpoint's data.
-- Repeated:  takes another checkpoint with a higher number, until the arguments describe the current spend.

-- A counter expires 35 days after its period ends in the time zone of its first charge. The Budget's zone may have
-- been edited since, and zones differ by up to 26 hours. Counters that expire earlier enforce no limit.
local minExpiryMs = format('%d', nowMs + 35 * DAY_MS - 28 * 3600000)

local number = readCheckpointNumber()
if number < ARGV[1] + 0 then return { SNAPSHOT['behind'] } end
if number == 0 or call('HEXISTS', metaKey, FIELD.requiredCheckpoint) == 1 then
  number = writeCheckpointNumber(max(number, 1))
end
if ARGV[2] == '' then return { SNAPSHOT['current'] } end

local checkpoint, digestLines = { counters = {}, estimates = {}, sequences = {}, since = minExpiryMs }, {}

local names = call('ZRANGEBYSCORE', prefix .. KEY.counterIndex, minExpiryMs, '+inf', 'WITHSCORES')
for index = 1, #names, 2 do
  local name, spent = names[index], {}
  forEachField(prefix .. name, function(field, amount)
    if sub(field, 1, #FIELD.spent) ~= FIELD.spent then return end
    spent[field] = amount
    digestLines[#digestLines + 1] = name .. ' ' .. field .. ' ' .. amount
  end)
  checkpoint.counters[name] = { expiresAt = names[index + 1], spent = spent }
end

for _, sidecarId in ipairs(listCheckpointedSidecars()) do
  checkpoint.sequences[sidecarId] = call('HGET', prefix .. KEY.sidecar .. sidecarId, FIELD.sequence) or '0'
  forEachField(prefix .. KEY.holds .. sidecarId, function(id, holdText)
    if sub(holdText, 1, #HOLD_STAGE.held) == HOLD_STAGE.held then return end
    checkpoint.estimates[sidecarId] = checkpoint.estimates[sidecarId] or {}
    checkpoint.estimates[sidecarId][id] = holdText
    digestLines[#digestLines + 1] = id
  end)
end

table.sort(digestLines)
local digest = redis.sha1hex(table.concat(digestLines, '\n'))
if digest == ARGV[2] or (not digestLines[1] and ARGV[1] == '0') then return { SNAPSHOT['current'] } end
return { SNAPSHOT['taken'], writeCheckpointNumber(number + 1), digest, cjson.encode(checkpoint) }
