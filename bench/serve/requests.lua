-- For wrk: sends the paths of a file in turn, pausing between a connection's requests, and reports as JSON.

local requests, sent, pause_ms = {}, 0, 0

function init(args)
  for path in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("GET", path)
  end
  pause_ms = tonumber(args[2])
  if pause_ms == 0 then
    delay = nil
  end
end

function delay()
  return math.random(0, 2 * pause_ms)
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"seconds":%f,"requests":%d,"refused":%d,"broken":%d,"p50_us":%d,"p99_us":%d}',
    summary.duration / 1e6, summary.requests, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout, latency:percentile(50), latency:percentile(99)))
end
