-- The stored formats of holds and idempotency locks.
--
-- Uses:    common.lua.
-- Defines: formatHold, readLock.
--
-- A sidecar's hash of holds maps the id of each open request to three lines:
--   <HOLD_STAGE> <amount held> <amount charged> <prompt cost> <prompt tokens> <idempotency key hash or ->
--   <usage row JSON>
--   <account JSON>
-- Invariant: a counter's held amount is the sum of the amounts held by the open requests whose accounts list it.

local function formatHold(stage, held, charged, promptCost, promptTokens, keyHash, usageRow, accountJson)
  return stage .. ' ' .. held .. ' ' .. charged .. ' ' .. promptCost .. ' ' .. promptTokens .. ' ' .. (keyHash or '-')
    .. '\n' .. usageRow .. '\n' .. accountJson
end

-- Returns the three fields of a lock's first line, `<LOCK_STATE> <fingerprint> <request id>`, if `key` exists.
local function readLock(key)
  return string.match(call('GETRANGE', key, '0', '199'), '^([^ ]+) ([^ ]+) ([^\n]+)')
end
