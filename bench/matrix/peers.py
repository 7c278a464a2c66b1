"""The same jobs on Parquet at zstd 3, in DuckDB and in pyarrow, both in this process and with metadata kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from case import FILTER, Case, Jobs
from through_sql import GROUP, literals

ZSTD_3 = "(FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 3)"


@contextmanager
def duckdb_jobs(case: Case) -> Iterator[Jobs]:
    with duckdb.connect(config={"temp_directory": f"{case.out}/spill", "autoinstall_known_extensions": False}) as db:
        db.execute("SET parquet_metadata_cache = true")
        parquet, source = f"{case.parquet}/*.parquet", f"{case.peer_source}/*.parquet"

        def copy(query: str, name: str, options: str) -> None:
            db.execute(f"COPY ({query}) TO '{case.out}/{name}' {options}")
            sync(f"{case.out}/{name}")

        def rows(query: str) -> int:
            return sum(map(len, db.sql(query).to_arrow_reader()))

        yield {
            "convert": lambda: copy(f"FROM '{parquet}'", "rows.parquet", ZSTD_3),
            "sort": lambda: copy(f"FROM '{parquet}' ORDER BY score", "rows.parquet", ZSTD_3),
            "read JSON": lambda: copy(f"FROM '{case.jsonl}'", "rows.parquet", ZSTD_3),
            "write JSON": lambda: copy(f"FROM '{source}'", "rows.jsonl", "(FORMAT json)"),
            "scan": lambda: rows(f"FROM '{source}'"),
            "filter": lambda: rows(f"SELECT url, title FROM '{source}' WHERE {FILTER}"),
            "group": lambda: rows(GROUP.format(source)),
            "get": lambda: rows(f"FROM '{source}' WHERE url IN ({literals(case.keys)})"),
        }


@contextmanager
def pyarrow_jobs(case: Case) -> Iterator[Jobs]:
    dataset = ds.dataset(case.peer_source, format=ds.ParquetFileFormat(pre_buffer=case.shape.slow_s3))

    def write(batches: pa.RecordBatchReader) -> None:
        path = f"{case.out}/rows.parquet"
        with pq.ParquetWriter(path, batches.schema, compression="zstd", compression_level=3) as writer:
            for batch in batches:
                writer.write_batch(batch)
        if not case.shape.slow_s3:
            sync(path)

    def group() -> int:
        return len(
            dataset.to_table(["host", "score"]).group_by("host").aggregate([([], "count_all"), ("score", "max")])
        )

    yield {
        "convert": lambda: write(ds.dataset(case.parquet).scanner().to_reader()),
        "scan": lambda: sum(map(len, dataset.to_batches())),
        "filter": lambda: len(dataset.to_table(["url", "title"], ds.field("score") < 100)),
        "group": group,
        "get": lambda: len(dataset.to_table(filter=ds.field("url").isin(case.keys))),
        "take": lambda: len(dataset.take(case.rows)),
    }


def sync(path: str) -> None:
    """tatami's outputs are durable when it returns, so the peers' are made so too."""
    with open(path, "rb") as file:
        os.fsync(file)
