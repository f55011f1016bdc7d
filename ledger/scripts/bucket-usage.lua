-- The `bucketUsage` script: reads the current usage of a caller's rate-limit buckets.
--
-- Uses:      common.lua, buckets.lua.
-- Defines:   nothing.
-- Keys:      the organization's key prefix and `meta` hash.
-- Arguments: `ResolvedLimits.bucketsJson`; the caller's name.
-- Result:    the used tokens of each bucket, as decimal strings.
-- Invariant: writes nothing.
-- Repeated:  has no effect.

local levels = {}
for index, limit in ipairs(loadBuckets(ARGV[1], ARGV[2])) do levels[index] = format('%.6f', limit.bucket.used) end
return levels
