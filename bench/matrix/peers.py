"""The same jobs on Parquet at zstd 3, in DuckDB and in pyarrow, and on vectors in faiss. All run in this process."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from case import DIMENSIONS, FEW, FILTER, Case, Jobs, Outcome, draw_vectors
from through_sql import GROUP, MD5, literals

ZSTD_3 = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 3"
#: What tatami aims at by default.
RECALL = 0.95


@contextmanager
def duckdb_jobs(case: Case) -> Iterator[Jobs]:
    # Its default of four fifths leaves no room for the rest of this process.
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 3
    config = {
        "temp_directory": f"{case.out}/spill",
        "autoinstall_known_extensions": False,
        "memory_limit": f"{memory}B",
    }
    with duckdb.connect(config=config) as db:
        db.execute("SET parquet_metadata_cache = true")
        parquet = f"{case.parquet}/*.parquet"
        source = f"{case.peer_source}/*.parquet"

        def copy(query: str, name: str = "rows.parquet", options: str = ZSTD_3) -> int:
            [(rows,)] = db.execute(f"COPY ({query}) TO '{case.out}/{name}' ({options})").fetchall()
            sync(f"{case.out}/{name}")
            return rows

        def rows(query: str) -> int:
            return sum(map(len, db.sql(query).to_arrow_reader()))

        def number(query: str) -> int:
            return db.sql(query).fetchall()[0][0]

        firsts = f"SELECT min(url) FROM '{source}' GROUP BY md5_number(body)"
        yield {
            "convert": lambda: copy(f"FROM '{parquet}'"),
            "scan": lambda: rows(f"FROM '{source}'"),
            "filter": lambda: rows(f"SELECT url, title FROM '{source}' WHERE {FILTER}"),
            "group": lambda: rows(GROUP.format(source)),
            "get": lambda: rows(f"FROM '{source}' WHERE url IN ({literals(case.keys)})"),
            "md5": lambda: number(MD5.format(source)),
            "url_host": lambda: number(f"SELECT count(DISTINCT split_part(url, '/', 3)) FROM '{source}'"),
            "write JSON": lambda: [copy(f"FROM '{source}'", "rows.jsonl", "FORMAT json")],
            "partition": lambda: [copy(f"FROM '{source}'", "tiers", f"{ZSTD_3}, PARTITION_BY tier, OVERWRITE")],
            "shuffle": lambda: [copy(f"FROM '{source}' ORDER BY random()")],
            "dedupe": lambda: copy(f"FROM '{source}' WHERE url IN ({firsts})"),
            "read JSON": lambda: copy(f"FROM '{case.input('rows.jsonl')}'"),
            "sort": lambda: copy(f"FROM '{parquet}' ORDER BY score"),
            # Parquet gains a column only by being written again.
            "merge": lambda: copy(f"FROM '{parquet}' LEFT JOIN '{case.input('ranks.parquet')}' USING (url)"),
            "set": lambda: copy(f"SELECT *, length(body) AS letters FROM '{parquet}'"),
        }


@contextmanager
def pyarrow_jobs(case: Case) -> Iterator[Jobs]:
    dataset = ds.dataset(case.peer_source, format=ds.ParquetFileFormat(pre_buffer=case.shape.slow_s3))

    def convert() -> None:
        path = f"{case.out}/rows.parquet"
        inputs = ds.dataset(case.parquet)
        with pq.ParquetWriter(path, inputs.schema, compression="zstd", compression_level=3) as writer:
            # A scan of them all would run ahead of the writer, and hold what it has read.
            for group in (group for file in inputs.get_fragments() for group in file.split_by_row_group()):
                writer.write_table(group.to_table())
        if not case.shape.slow_s3:
            sync(path)

    def group() -> int:
        groups = dataset.to_table(["label", "score"]).group_by("label")
        return len(groups.aggregate([([], "count_all"), ("score", "max")]))

    yield {
        "convert": convert,
        "scan": lambda: sum(map(len, dataset.to_batches())),
        "filter": lambda: len(dataset.to_table(["url", "title"], ds.field("score") < 100)),
        "group": group,
        "get": lambda: len(dataset.to_table(filter=ds.field("url").isin(case.keys))),
        "take": lambda: len(dataset.take(case.rows)),
    }


@contextmanager
def faiss_jobs(case: Case) -> Iterator[Jobs]:
    """An IVF index of whole vectors, searched in memory. Its hits are not compared, since they are approximate too."""
    import faiss

    path = case.input("faiss")

    def read_vectors() -> np.ndarray:
        column: pa.ChunkedArray = pq.read_table(case.input("part.parquet"), columns=["v"])["v"]
        return column.combine_chunks().flatten().to_numpy().reshape(-1, DIMENSIONS)

    def build() -> None:
        vectors = read_vectors()
        index = faiss.index_factory(DIMENSIONS, f"IVF{int(len(vectors) ** 0.5)},Flat", faiss.METRIC_INNER_PRODUCT)
        index.train(vectors)
        index.add(vectors)
        faiss.write_index(index, path)
        sync(path)

    @cache
    def flat() -> faiss.Index:
        index = faiss.IndexFlatIP(DIMENSIONS)
        index.add(read_vectors())
        return index

    @cache
    def tuned() -> faiss.Index:
        """With the fewest probes that reach the recall."""
        if not Path(path).exists():
            build()
        index = faiss.read_index(path)
        queries = draw_vectors(200, np.random.default_rng(2))
        _, truth = flat().search(queries, FEW)
        while index.nprobe < index.nlist:
            _, found = index.search(queries, FEW)
            if np.mean([np.isin(rows, hits) for rows, hits in zip(truth, found, strict=True)]) >= RECALL:
                break
            index.nprobe += 1 + index.nprobe // 8
        return index

    def nearest(index: faiss.Index) -> Outcome:
        queries = np.array(case.vectors, np.float32)
        started = time.perf_counter()
        for query in queries:
            index.search(query[None], FEW)
        return Outcome(seconds=time.perf_counter() - started)

    yield {"vector index": build, "nearest": lambda: nearest(tuned()), "exact nearest": lambda: nearest(flat())}


def sync(path: str) -> None:
    """tatami's outputs are durable when it returns, so the peers' are made so too."""
    for name in filter(Path.is_file, [Path(path), *Path(path).rglob("*")]):
        with name.open("rb") as file:
            os.fsync(file)
