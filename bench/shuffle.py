"""Times a shuffled export against the same export in order and against DuckDB's shuffle, and the shuffled scan.

usage: python bench/shuffle.py SOURCE.parquet [--jobs export,scan] [--times 10] [--memory 1GiB] [--tatami BINARY]

It converts SOURCE, and works in a scratch folder beside it. `--times` reads so many copies of it as one table.
`export` needs the duckdb package, and `scan` the tatami package. Each export is a process of its own, and its time
includes syncing what it wrote.
"""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCAN_SECONDS = 2
#: The format that is read, and further flags.
EXPORTS = {"tatami": ("tatami", []), "shards": ("tatami", ["--shards", 64]), "parquet": ("parquet", [])}
DUCKDB = """
import os, sys, duckdb
source, out, options, order, memory, scratch = sys.argv[1:]
db = duckdb.connect(config={"memory_limit": memory, "temp_directory": scratch})
db.sql("SET enable_progress_bar = false")
db.sql(f"COPY (FROM read_parquet($source) {order}) TO $out ({options})", params={"source": source, "out": out})
os.fsync(os.open(out, os.O_RDONLY))
"""
DUCKDB_FORMATS = {"jsonl": "FORMAT json", "parquet": "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 3"}


def measure(command: list[object], out: Path) -> tuple[float, float] | None:
    """The seconds and the peak resident megabytes of a command that writes `out`; None if it fails."""
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([*map(str, command)]).pid, 0)
    seconds = time.perf_counter() - started
    if out.is_dir():
        shutil.rmtree(out)
    out.unlink(missing_ok=True)
    return (seconds, usage.ru_maxrss * 1024 / 1e6) if status == 0 else None


def compare(name: str, in_order: list[object], shuffled: list[object], out: Path, runs: int) -> None:
    """Runs both in turn, and prints the median times and the greatest peaks."""
    results = [[measure(command, out) for command in (in_order, shuffled)] for _ in range(runs)]
    cells, times = [], []
    for column in zip(*results, strict=True):
        if None in column:
            cells.append("failed")
        else:
            times.append(statistics.median(seconds for seconds, _ in column))
            cells.append(f"{times[-1]:.2f} s, {max(peak for _, peak in column):.0f} MB")
    ratio = f"{times[1] / times[0]:.2f}" if len(times) == 2 else ""
    print(f"| {name} | {' | '.join(cells)} | {ratio} |", flush=True)


def export(args: argparse.Namespace, folder: Path) -> None:
    print("| Export | In order | Shuffled | Ratio |\n| --- | --- | --- | --- |")
    out = folder / "out"
    for format in args.formats.split(","):
        for kind in [kind for kind in args.exports.split(",") if kind in EXPORTS]:
            source, shards = EXPORTS[kind]
            command = [args.tatami, "cat", folder / f"*.{source}", "-o", out, "--format", format, *shards]
            command += ["--memory", args.memory]
            name = f"tatami, {source} to {format}{', 64 shards' * bool(shards)}"
            compare(name, command, [*command, "--shuffle", "--seed", 1], out, args.runs)
        if format in DUCKDB_FORMATS and "duckdb" in args.exports:
            command = [sys.executable, "-c", DUCKDB, folder / "*.parquet", out, DUCKDB_FORMATS[format]]
            limits = [args.duckdb_memory, folder / "duckdb"]
            in_order, shuffled = [*command, "", *limits], [*command, "ORDER BY random()", *limits]
            compare(f"DuckDB, parquet to {format}", in_order, shuffled, out, args.runs)


def scan(args: argparse.Namespace, folder: Path) -> None:
    import tatami

    print("| Shuffled scan, one thread | Rows a second | MB a second |\n| --- | --- | --- |")
    dataset = tatami.open(folder / "*.tatami", threads=1)
    for batch_size, block_rows in itertools.product([32, 1024], [1, 32]):
        rows = size = 0
        started = time.perf_counter()
        for batch in dataset.shuffled(batch_size, epochs=1000, block_rows=block_rows):
            rows += batch.num_rows
            size += batch.nbytes
            if (seconds := time.perf_counter() - started) > SCAN_SECONDS:
                break
        name = f"batch_size={batch_size}, block_rows={block_rows}"
        print(f"| {name} | {rows / seconds:,.0f} | {size / seconds / 1e6:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--jobs", default="export,scan")
    parser.add_argument("--formats", default="jsonl,parquet")
    parser.add_argument("--exports", default="tatami,shards,parquet,duckdb", help="which rows of the table")
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--memory", default="1GiB")
    parser.add_argument("--duckdb-memory", default="8GiB", help="with 1GiB, it fails to shuffle long texts")
    parser.add_argument("--tatami", default="target/release/tatami")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.source.parent) as name:
        folder = Path(name).absolute()
        subprocess.run([args.tatami, "convert", args.source, folder / "0.tatami"], check=True)
        for copy in range(args.times):
            (folder / f"{copy}.parquet").symlink_to(args.source.absolute())
            if copy > 0:
                (folder / f"{copy}.tatami").hardlink_to(folder / "0.tatami")
        for job in args.jobs.split(","):
            {"export": export, "scan": scan}[job](args, folder)


if __name__ == "__main__":
    main()
