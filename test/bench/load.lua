-- The wrk script. Arguments: BODY_FILE [HEADER FORMAT MAX_COUNTER].
-- HEADER's value is FORMAT applied to a per-request counter, which wraps around after MAX_COUNTER.

function init(args)
  wrk.method, wrk.body = 'POST', io.open(args[1], 'rb'):read('*a')
  local header, format, max_counter = args[2], args[3], tonumber(args[4])
  if not header then return end
  local counter = 0
  wrk.headers[header] = '@@'
  local prefix, suffix = wrk.format():match('^(.-)@@(.*)$')
  request = function()
    counter = counter % max_counter + 1
    return prefix .. format:format(counter) .. suffix
  end
end

function request() return wrk.format() end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"requests":%d,"bytes":%d,"errors":%d,"p50Us":%d,"p99Us":%d}\n', summary.requests, summary.bytes,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout, latency:percentile(50), latency:percentile(99)))
end
