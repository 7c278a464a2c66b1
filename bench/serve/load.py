#!/usr/bin/env python3
"""Loads `tatami serve` on one core from another, beside `tatami search --queries`. Needs Linux, wrk and taskset."""

import argparse
import json
import os
import re
import resource
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path

OVERLOAD = 4
OVERLOAD_CONNECTIONS = 2048
BATCH_QUERIES = 20_000


def pinned(core: int, *command: object) -> list[str]:
    return ["taskset", "-c", str(core), *map(str, command)]


def batch_rate(args: argparse.Namespace, core: int, queries: list[str], folder: Path) -> float:
    """Queries a second with no HTTP, by the wall clock. A shorter run is subtracted, which leaves out the start."""

    def seconds(rounds: int) -> float:
        file = folder / "queries.txt"
        file.write_text("\n".join(queries * rounds))
        command = pinned(core, args.tatami, "search", args.source, "--queries", file, "--columns", args.columns)
        started = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    rounds = -(-BATCH_QUERIES // len(queries))
    seconds(1)
    return rounds * len(queries) / (seconds(rounds + 1) - seconds(1))


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def load(core: int, url: str, paths: Path, connections: int, seconds: int, pause_ms: int = 0) -> dict[str, float]:
    script = Path(__file__).with_name("requests.lua")
    command = pinned(core, "wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, url, "--", paths, pause_ms)
    figures = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    figures["answered"] = (figures["requests"] - figures["refused"]) / figures["seconds"]
    return figures


def report(name: str, figures: dict[str, float], pid: int) -> None:
    print(
        f"{name:<22}{figures['requests'] / figures['seconds']:>10,.0f}{figures['answered']:>12,.0f}"
        f"{figures['p50_us'] / 1e3:>9.2f}{figures['p99_us'] / 1e3:>9.2f}{figures['broken']:>8}{resident_mb(pid):>8.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="an indexed file, glob or collection")
    parser.add_argument("queries", type=Path, help="a file with one query a line")
    parser.add_argument("--columns", default="url,title")
    parser.add_argument("--seconds", type=int, default=5, help="the length of each run")
    parser.add_argument("--tatami", default=os.environ.get("TATAMI_BIN", "target/release/tatami"))
    args = parser.parse_args()

    server_core, load_core = sorted(os.sched_getaffinity(0))[:2]
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (2 * OVERLOAD_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    queries = [line for line in args.queries.read_text().splitlines() if line]
    command = pinned(server_core, args.tatami, "serve", args.source, "--addr", "127.0.0.1:0")
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server,
    ):
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
            paths = Path(folder, "paths.txt")
            parameters = (urllib.parse.urlencode({"q": query, "columns": args.columns}) for query in queries)
            paths.write_text("".join(f"/search?{line}\n" for line in parameters))
            batch = batch_rate(args, server_core, queries, Path(folder))
            load(load_core, url, paths, 64, 1)

            print(f"{'':<22}{'sent/s':>10}{'answered/s':>12}{'p50 ms':>9}{'p99 ms':>9}{'broken':>8}{'RSS MB':>8}")
            print(f"{'search --queries':<32}{batch:>12,.0f}")
            report("1 connection", load(load_core, url, paths, 1, 1), server.pid)
            full = load(load_core, url, paths, 64, args.seconds)
            report("64 connections", full, server.pid)
            pause_ms = round(1000 * OVERLOAD_CONNECTIONS / (OVERLOAD * full["answered"]) / 2)
            for run in range(1, 7):
                figures = load(load_core, url, paths, OVERLOAD_CONNECTIONS, args.seconds, pause_ms)
                report(f"overload, run {run}", figures, server.pid)
            stats = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/stats"))
            print(f"shed with 503: {stats['shed']:,}; timed out: {stats['timed_out']:,}; failed: {stats['failed']:,}")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
