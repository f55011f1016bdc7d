-- Token buckets for rate limits. A bucket stores its used tokens, so that editing its limit does not refill it.
--
-- Uses:    common.lua.
-- Defines: rescaleBucket, loadBuckets, getRequiredTokens, consumeTokens, flushBuckets.
--
-- Stored value: `<used tokens> <update time in ms> <capacity>`.

local buckets, allLimitsCache, tokenLimitsCache = {}, {}, {}

-- Adapts `bucket` to `limit`. Usage under a much larger limit would become hours of debt under a lowered one, so the
-- surplus moves to `excess`. Only an admit discards `excess`, because a settle may carry a limit that has since been
-- raised. Real debt is scaled proportionally and takes equally long to repay: lowering a limit needs no approval, so
-- it must not cancel debt.
local function rescaleBucket(bucket, limit)
  local total = bucket.used + bucket.excess
  bucket.used = min(total, limit.capacity * max(1, total / bucket.capacity))
  bucket.excess, bucket.limit = total - bucket.used, limit
end

local function loadBucket(name, limit)
  local key, capacity = prefix .. name, limit.capacity
  local used, updatedAtMs, oldCapacity = string.match(call('GET', key) or '', '^(%S+) (%S+) (%S+)')
  local bucket = {
    key = key, used = (used or 0) + 0, excess = 0, capacity = (oldCapacity or capacity) + 0, limit = limit,
    isDirty = false,
  }
  rescaleBucket(bucket, limit)
  bucket.used = max(0, bucket.used - max(0, nowMs - (updatedAtMs or nowMs)) * capacity / limit.windowMs)
  buckets[name] = bucket
  return bucket
end

-- Parses `ResolvedLimits.bucketsJson` into limits, each with the refilled `bucket` of `caller`. The limits are cached
-- across callers, so each `bucket` field is valid only until this function is called again.
local function loadBuckets(json, caller, onlyTokenLimits)
  local cache = onlyTokenLimits and tokenLimitsCache or allLimitsCache
  local limits = cache[json]
  if not limits then
    limits = {}
    local fields = cjson.decode(json)
    for first = 1, #fields, 6 do
      local name, isPerCaller, countsTokens, capacity, windowMs, isBlocking = unpack(fields, first, first + 5)
      if countsTokens or not onlyTokenLimits then
        limits[#limits + 1] = {
          name = name, isPerCaller = isPerCaller, countsTokens = countsTokens, capacity = capacity,
          windowMs = windowMs, isBlocking = isBlocking, caller = false, bucket = false,
        }
      end
    end
    cache[json] = limits
  end
  for index = 1, #limits do
    local limit = limits[index]
    if limit.caller ~= caller then
      local name = limit.isPerCaller and limit.name .. caller or limit.name
      limit.bucket = buckets[name] or loadBucket(name, limit)
      limit.caller = caller
    end
  end
  return limits
end

local function getRequiredTokens(limit, reservedTokens)
  if not limit.countsTokens then return 1 end
  return reservedTokens < limit.capacity and reservedTokens or limit.capacity
end

-- A negative `amount` refunds tokens.
local function consumeTokens(limit, amount)
  local bucket = limit.bucket
  local used = bucket.used + amount
  -- A warn-only bucket accrues no debt, which would lock clients out when its action changes to Block.
  if not limit.isBlocking and used > limit.capacity then used = limit.capacity end
  bucket.used, bucket.isDirty = used > 0 and used or 0, true
end

local function flushBuckets()
  for _, bucket in next, buckets do
    if bucket.isDirty then
      local used = bucket.used + bucket.excess
      -- The key expires once the bucket has refilled.
      local ttlMs = format('%d', min(used * bucket.limit.windowMs / bucket.capacity, 400 * DAY_MS) + 1000)
      call('SET', bucket.key, format('%.6f %d %d', used, nowMs, bucket.capacity), 'PX', ttlMs)
    end
  end
end
