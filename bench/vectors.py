"""Recall and time of a search by vector: as it is, under filters, with deleted rows, over many files and from a bucket.

usage: python bench/vectors.py VECTORS.npz

The file has the matrices `data` and `queries`, with rows of length 1. Under .ci/s3-server it also counts round trips.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import tatami

K = 10
PASSES = 5
FILES = 20
DELAY_SECONDS = 1.0


def report(name: str, pages: tatami.Dataset, arrays: dict, allowed: np.ndarray, where: str | None = None) -> None:
    """`allowed` says which rows of the data the hits may be."""
    queries, ids = arrays["queries"], np.flatnonzero(allowed)
    truth = ids[np.argpartition(-(queries @ arrays["data"][ids].T), K, axis=1)[:, :K]]
    found = [pages.search(near=query, k=K, where=where, columns=["id"])["id"].to_pylist() for query in queries]
    recall = np.mean([len(set(wanted) & set(hits)) / K for wanted, hits in zip(truth, found, strict=True)])
    seconds = []
    for _ in range(PASSES):
        started = time.perf_counter()
        for query in queries:
            pages.search(near=query, k=K, where=where, columns=[])
        seconds.append(time.perf_counter() - started)
    fewest = min(map(len, found))
    print(f"{name}: recall {recall:.3f}, {min(seconds) / len(queries) * 1e6:.0f} µs, at least {fewest} hits")


def report_round_trips(rows: pa.Table, queries: np.ndarray) -> None:
    """Reads that overlap are one round trip, so they are counted by the time that they take behind a long delay."""
    sys.path.append(str(Path(__file__).parent / "matrix"))
    import slow_s3

    url = f"{os.environ['TATAMI_TEST_S3']}/vectors.tatami"
    tatami.write(url, rows, index="text", vector="v", force=True)
    for name, words in [("by vector", None), ("hybrid", "w7 w8")]:
        seconds = []
        for query in queries:
            with slow_s3.in_front_of_server(DELAY_SECONDS):
                pages = tatami.open(url)
                started = time.perf_counter()
                pages.search(words, near=query, columns=[])
                seconds.append(time.perf_counter() - started)
        print(f"from a bucket, {name}: round trips after opening", [int(each / DELAY_SECONDS) for each in seconds])


def main(source: str, folder: Path) -> None:
    arrays = dict(np.load(source))
    data = arrays["data"]
    luck = np.random.default_rng(1).random(len(data))
    vectors = pa.FixedSizeListArray.from_arrays(data.ravel(), data.shape[1])
    texts = [f"w{row % 1000} w{row % 77}" for row in range(len(data))]
    rows = pa.table({"id": np.arange(len(data)), "luck": luck, "text": texts, "v": vectors})

    one = tatami.Collection(folder / "one", threads=1)
    one.add(rows, vector="v")
    [index] = one.open().inspect()["vectors"]
    print(
        f"{len(data):,} vectors of {data.shape[1]} dimensions; the index is {index['bytes'] / data.nbytes:.3f} of them"
    )
    report("all rows", one.open(), arrays, luck < 1)
    for share in (0.5, 0.1, 0.01, 0.0001):
        if sum(luck < share) > K:
            report(f"a filter that keeps {share:.2%}", one.open(), arrays, luck < share, f"luck < {share}")
    # A filter on meaning is the hard case: for most queries, all the rows that pass lie far away.
    topic = data @ data[0]
    one.merge(pa.table({"id": rows["id"], "topic": topic.astype("f8")}), on="id")
    least = float(np.quantile(topic, 0.99))
    report("a filter that keeps 1%, all on one topic", one.open(), arrays, topic > least, f"topic > {least}")
    one.delete("luck > 0.7")
    report("with 30% deleted", one.open(), arrays, luck <= 0.7)

    many = tatami.Collection(folder / "many", threads=1)
    for start in range(0, len(data), len(data) // FILES):
        many.add(rows.slice(start, len(data) // FILES), vector="v", no_merge=True)
    report(f"in {FILES} files", many.open(), arrays, luck < 1)
    if "TATAMI_TEST_S3" in os.environ:
        report_round_trips(rows, arrays["queries"][:4])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
