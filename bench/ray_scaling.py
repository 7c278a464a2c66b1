"""Times `tatami.ray.convert` on one worker and on two, each with one thread.

usage: .ci/loopback-only python bench/ray_scaling.py 'INPUTS*.parquet' title^3,markdown
"""

import sys
import tempfile
import time
from pathlib import Path

import ray
import tatami.ray

RUNS = 2


def best_seconds(inputs: str, index: str, workers: int) -> float:
    ray.init(address="local", num_cpus=workers, include_dashboard=False, logging_level="ERROR")
    times = []
    # The first run also starts the workers, and has them import tatami.
    for _ in range(1 + RUNS):
        with tempfile.TemporaryDirectory(dir=".") as folder:
            started = time.perf_counter()
            tatami.ray.convert(inputs, Path(folder, "crawl"), index=index)
            times.append(time.perf_counter() - started)
    ray.shutdown()
    return min(times[1:])


if __name__ == "__main__":
    inputs, index = sys.argv[1:]
    one, two = (best_seconds(inputs, index, workers) for workers in (1, 2))
    print(f"one worker {one:.2f} s, two workers {two:.2f} s: {one / two:.2f}x")
