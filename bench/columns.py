"""Measures a merge beside Lance's, reads of merged columns beside one file that has them, and scans of deleted rows.

usage: python bench/columns.py CORPUS.parquet --text COLUMN [--rows N] [--root FOLDER_OR_URL] [--scratch FOLDER]

It needs tatami, pylance and numpy. Both merges read a score and a vector from a Parquet file.
"""

import argparse
import datetime as dt
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tatami

DIMENSIONS = 384
MERGES = 3
READS = 15


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def write_inputs(args: argparse.Namespace, scratch: Path) -> tuple[pa.Table, int]:
    """The corpus, and the bytes of the new values. Those are written in the corpus's order, and shuffled."""
    texts = pq.read_table(args.corpus, columns=[args.text])[args.text][: args.rows]
    keys = pa.array([f"https://example.com/{row * 7919 % 1000003}/{row}" for row in range(len(texts))])
    random = np.random.default_rng(1)
    vectors = pa.FixedSizeListArray.from_arrays(random.standard_normal(len(keys) * DIMENSIONS, np.float32), DIMENSIONS)
    values = pa.table({"url": keys, "quality": random.random(len(keys)), "vector": vectors})
    for name, rows in [("ordered", values), ("shuffled", values.take(random.permutation(len(keys))))]:
        pq.write_table(rows, scratch / f"{name}.parquet", use_dictionary=False)
    return pa.table({"url": keys, "text": texts}), values.drop_columns("url").nbytes


def stored_bytes(dataset: tatami.Dataset) -> int:
    return dataset.inspect()["bytes"]


def measure_merges(corpus: pa.Table, own_bytes: int, crawl: tatami.Collection, root: str, scratch: Path) -> None:
    is_plain_http = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
    theirs = lance.write_dataset(corpus, f"{root}/lance", storage_options={"allow_http": str(is_plain_http).lower()})
    before = stored_bytes(crawl.open())
    for name in ("ordered", "shuffled"):
        values = scratch / f"{name}.parquet"
        our_times, their_times = [], []
        for _ in range(MERGES):
            our_times.append(seconds(crawl.merge, values, "url"))
            written = stored_bytes(crawl.open()) - before
            crawl.drop("quality", "vector", purge=True)
            their_times.append(seconds(lambda path: theirs.merge(pq.read_table(path), "url"), values))
            theirs.drop_columns(["quality", "vector"])
            theirs.cleanup_old_versions(dt.timedelta(0))
        print(
            f"merge, {name}: tatami {statistics.median(our_times):.2f} s, Lance {statistics.median(their_times):.2f} s;",
            f"{written / 1e6:.1f} MB written, {written / own_bytes:.3f}x the values",
        )


def measure_reads(crawl: tatami.Collection, root: str, scratch: Path) -> None:
    crawl.merge(scratch / "ordered.parquet", "url", columns=["vector"])
    crawl.merge(scratch / "ordered.parquet", "url", columns=["quality"])
    crawl.set("length", "length(text)")
    crawl.open().export(f"{root}/one.tatami")
    sides = [crawl.open(), tatami.open(f"{root}/one.tatami")]
    merged = ["url", "quality", "length", "vector"]
    reads: dict[str, Callable[[tatami.Dataset], object]] = {
        "scan of all columns": lambda rows: sum(len(batch) for batch in rows.scan()),
        "scan without the text": lambda rows: sum(len(batch) for batch in rows.scan(merged)),
        "filter": lambda rows: rows.read(merged, where="quality > 0.99 AND length > 100"),
        "search": lambda rows: rows.search("file system", where="quality > 0.8", columns=merged),
    }
    for name, read in reads.items():
        times = [[seconds(read, side) for side in sides] for _ in range(READS)]
        parts, whole = (statistics.median(side) for side in zip(*times, strict=True))
        print(f"{name}: {parts * 1e3:.2f} ms in parts, {whole * 1e3:.2f} ms in one file, {parts / whole:.2f}x")


def measure_deletions(crawl: tatami.Collection) -> None:
    def scan_seconds() -> float:
        rows = crawl.open()
        return statistics.median(seconds(lambda: sum(len(batch) for batch in rows.scan())) for _ in range(READS))

    whole, version, rows = scan_seconds(), crawl.log()[0]["version"], len(crawl.open())
    for name, where in [("in one run", f"_row < {rows // 2}"), ("at random", "quality < 0.5")]:
        crawl.delete(where)
        print(f"scan with half the rows deleted {name}: {scan_seconds() / whole:.2f}x that of all")
        crawl.restore(version)


def main(args: argparse.Namespace) -> None:
    scratch = Path(tempfile.mkdtemp(dir=args.scratch))
    try:
        root = args.root or str(scratch)
        corpus, own_bytes = write_inputs(args, scratch)
        print(f"{len(corpus):,} rows, with {own_bytes / 1e6:.1f} MB of new values")
        crawl = tatami.Collection(f"{root}/crawl")
        crawl.add(corpus, key="url", index="text")
        measure_merges(corpus, own_bytes, crawl, root, scratch)
        measure_reads(crawl, root, scratch)
        measure_deletions(crawl)
    finally:
        shutil.rmtree(scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--text", default="text")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--root", help="where the tables go, and stay; by default the scratch folder")
    parser.add_argument("--scratch")
    main(parser.parse_args())
