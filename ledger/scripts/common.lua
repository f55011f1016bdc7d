-- The first fragment of every script: the clock, money arithmetic, and an organization's counters.
--
-- Uses:    KEYS[1], the organization's key prefix, and KEYS[2], its `meta` hash.
-- Defines: call, format, sub, floor, min, max, prefix, metaKey, nowMs, DAY_MS, parseMoney, formatMoney, incrementField,
--          accounts, loadAccount, indexCounter, allowWritesWhenFull, checkWritePermissions, pauseAdmissions,
--          flushCharges (declaration only), flushChanges.
--
-- No key is named KEYS[1], so Redis Cluster replies TRYAGAIN while the slot is migrating, instead of failing a script
-- halfway through its writes.
--
-- State that many entries modify is read once, modified in memory, and written once by `flushChanges`. An entry makes
-- all its Redis calls before it modifies that state, so an entry that raises an error has moved no money.
--
-- Each table and new string costs an allocation, as does each field that a table's constructor did not list.

local call, format, sub, floor, min, max = redis.call, string.format, string.sub, math.floor, math.min, math.max
local prefix, metaKey = KEYS[1], KEYS[2]
local time = call('TIME')
local nowMs = time[1] * 1000 + floor(time[2] / 1000)

local DAY_MS = 86400000

-- A Lua number is exact only up to 2^53, so a nano-dollar string is parsed into a pair worth dollars * 1e9 + nanos.
local function parseMoney(amount)
  if amount == '0' then return 0, 0 end
  if #amount <= 11 then return 0, amount + 0 end
  local dollars, nanos = sub(amount, 1, -10) + 0, sub(amount, -9) + 0
  return dollars, dollars < 0 and -nanos or nanos
end

local function formatMoney(dollars, nanos)
  if dollars == 0 then return format('%d', nanos) end
  if dollars * 1e9 + nanos < 0 then return '-' .. formatMoney(-dollars, -nanos) end
  local carry = floor(nanos / 1e9)
  if dollars + carry == 0 then return format('%d', nanos - carry * 1e9) end
  return format('%d%09d', dollars + carry, nanos - carry * 1e9)
end

-- Returns the field's new value, or Redis' error as a table, so that one overflow does not abort the other writes.
local function incrementField(key, field, dollars, nanos)
  return dollars * 1e9 + nanos ~= 0 and redis.pcall('HINCRBY', key, field, formatMoney(dollars, nanos))
end

-- In a counter, `stored` is { spent, held } as read from Redis, and the numeric fields are unwritten deltas.
local counters, newCounters = {}, {}

local function loadCounter(name, scopeSuffix, expiresAtMs)
  local id = scopeSuffix == '' and name or name .. ' ' .. scopeSuffix
  local counter = counters[id]
  if not counter then
    local key = prefix .. name
    local stored = call('HMGET', key, FIELD.spent .. scopeSuffix, FIELD.held .. scopeSuffix)
    counter = {
      key = key, scopeSuffix = scopeSuffix, stored = stored,
      spentDollars = 0, spentNanos = 0, heldDollars = 0, heldNanos = 0,
    }
    counters[id] = counter
    if not stored[1] then newCounters[name] = expiresAtMs or false end
  end
  return counter
end

-- An account names the counters, namespace and UTC day that a request is charged to. Cached by its JSON.
local accounts = {}

-- Parses the stored JSON that `serializeAccount` in `resolved-limits.ts` writes.
local function loadAccount(json)
  local account = accounts[json]
  if not account then
    local decoded = cjson.decode(json)
    local list = decoded.counters
    for index = 1, #list do list[index] = loadCounter(list[index].key, list[index].who, list[index].expiresAt) end
    account = {
      counters = list, uidPrefix = prefix .. decoded.uid .. ':', day = decoded.day, startsAtMs = decoded.startsAt,
      caps = false, usageRows = false, [KEY.recordIndex] = false,
    }
    accounts[json] = account
  end
  return account
end

-- Adds a counter to the index that checkpoints read, scored by its expiry time, and sets its TTL.
local function indexCounter(name, expiresAtMs)
  call('ZREMRANGEBYSCORE', prefix .. KEY.counterIndex, '-inf', format('%d', nowMs))
  call('ZADD', prefix .. KEY.counterIndex, expiresAtMs, name)
  if expiresAtMs ~= 'inf' then call('PEXPIREAT', prefix .. name, expiresAtMs) end
end

-- When out of memory, Redis rejects a script's first write unless it is a delete, but allows all later writes.
local function allowWritesWhenFull()
  call('HDEL', metaKey, '')
end

-- Redis does not roll back a failed script, so an ACL user that lacks a command must fail before any money moves.
-- These commands modify nothing. The caller checks HSET and HINCRBY, on a field that it writes anyway.
local function checkWritePermissions()
  allowWritesWhenFull()
  call('SET', prefix .. KEY.permissionProbe, '', 'XX')
end

-- After Redis has lost writes, admissions pause for one heartbeat interval, in which sidecars resend their charges.
local function pauseAdmissions()
  call('HSET', metaKey, FIELD.pausedUntil, format('%d', nowMs + 2500))
end

-- Assigned by `charges.lua`; nil in runs that omit that fragment.
local flushCharges

local function flushChanges()
  -- Stored on overflow. Close to the maximum of a signed 64-bit integer.
  local SATURATED = '9000000000000000000'
  for _, counter in next, counters do
    local key, scopeSuffix = counter.key, counter.scopeSuffix
    if type(incrementField(key, FIELD.spent .. scopeSuffix, counter.spentDollars, counter.spentNanos)) == 'table' then
      call('HSET', key, FIELD.spent .. scopeSuffix, SATURATED)
    end
    incrementField(key, FIELD.held .. scopeSuffix, counter.heldDollars, counter.heldNanos)
  end
  for name, expiresAtMs in next, newCounters do
    if call('EXISTS', prefix .. name) == 1 then
      indexCounter(name, expiresAtMs and format('%d', expiresAtMs) or 'inf')
    end
  end
  if flushCharges then flushCharges() end
end
