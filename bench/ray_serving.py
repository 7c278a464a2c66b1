"""Times searches through `tatami.ray.serve` beside `tatami serve`, one request at a time on loopback.

usage: .ci/loopback-only python bench/ray_serving.py 'SOURCE*.tatami' QUERIES.txt
"""

import http.client
import statistics
import subprocess
import sys
import time
import urllib.parse
from pathlib import Path

import ray
import tatami.ray

PORT = 8123
PASSES = 4


def median_ms(queries: list[str]) -> float:
    """Of the last pass."""
    connection = http.client.HTTPConnection("127.0.0.1", PORT)
    times = []
    for query in queries * PASSES:
        started = time.perf_counter()
        connection.request("GET", "/search?" + urllib.parse.urlencode({"q": query, "columns": "_row"}))
        reply = connection.getresponse()
        body = reply.read()
        times.append(time.perf_counter() - started)
        if reply.status != 200:
            raise SystemExit(body)
    return 1e3 * statistics.median(times[-len(queries) :])


if __name__ == "__main__":
    source, queries = sys.argv[1], Path(sys.argv[2]).read_text().splitlines()
    command = [sys.executable, "-m", "tatami", "serve", source, "--addr", f"127.0.0.1:{PORT}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        server.stderr.readline()
        print(f"tatami serve: {median_ms(queries):.2f} ms")
        server.terminate()
    ray.init(address="local", include_dashboard=False, logging_level="ERROR", log_to_driver=False)
    for shards in (1, 2, 4):
        serving = tatami.ray.serve(source, shards=shards, addr=f"127.0.0.1:{PORT}")
        print(f"Ray Serve, {shards} shards: {median_ms(queries):.2f} ms")
        serving.stop()
    ray.shutdown()
