"""Each job as a call on an open dataset."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import tatami
from case import CHUNK, DELETED, FEW, FILTER, LOADER_BATCHES, NEAR_DUPLICATE, Case, Jobs, checksum


def hits(tables: Iterable[pa.Table]) -> int:
    return sum(checksum(table["_row"].to_pylist()) for table in tables)


@contextmanager
def jobs(case: Case) -> Iterator[Jobs]:
    # A file is there only if a job of this group needs it.
    source = cache(lambda: tatami.open(case.source))
    part = cache(lambda: tatami.open(case.input("part.tatami")))
    index = case.shape.index
    file = f"{case.out}/rows.tatami"
    parquet = f"{case.out}/rows.parquet"
    collection = tatami.Collection(f"{case.out}/collection")

    def convert(name: str, **options: object) -> int:
        return tatami.convert(name, file, force=True, **options).rows

    def search(queries: list[str], columns: Iterable[str] = (), **options: object) -> int:
        return hits(source().search(query, columns=columns, **options) for query in queries)

    def nearest(queries: Iterable[str | None], **options: object) -> int:
        searches = zip(queries, case.vectors, strict=False)
        return hits(part().search(query, near=vector, columns=[], **options) for query, vector in searches)

    def dedupe(**options: object) -> int:
        found = tatami.dedupe(source(), "body", output=parquet, force=True, **options)
        return found.rows - found.duplicates

    def backfill() -> int:
        return collection.set("bytes", lambda batch: pc.binary_length(batch["body"]), columns=["body"]).rows

    yield {
        "convert": lambda: convert(case.parquet),
        "index": lambda: tatami.index(file, index),
        "search": lambda: search(case.queries),
        "count": lambda: sum(map(source().count, case.queries)),
        "batch": lambda: hits([source().search_many(case.queries)]),
        "fuzzy": lambda: search(case.fuzzy_queries),
        "near": lambda: search(case.near_queries),
        "facets": lambda: sum(sum(source().facets(query, "label")["count"].to_pylist()) for query in case.queries),
        "sorted": lambda: search(case.queries, sort="score:desc"),
        "distinct": lambda: search(case.queries, distinct="title"),
        "similar": lambda: hits(source().search(like=key, columns=[]) for key in case.keys),
        "snippets": lambda: search(case.queries[:FEW], ["url", "_snippet"]),
        "scan": lambda: sum(map(len, source().scan())),
        "filter": lambda: len(source().read(["url", "title"], FILTER)),
        "get": lambda: len(source().get(case.keys)),
        "take": lambda: len(source().take(case.rows)),
        "loader": lambda: sum(map(len, itertools.islice(source().shuffled(case.loader_rows), LOADER_BATCHES))),
        "inspect": lambda: source().inspect(),
        "verify": lambda: source().verify(),
        "write JSON": lambda: source().export(f"{case.out}/rows.jsonl", force=True),
        "partition": lambda: source().export(f"{case.out}/tiers", format="parquet", partition_by=["tier"], force=True),
        "shuffle": lambda: source().export(parquet, shuffle=True, seed=1, force=True),
        "dedupe": dedupe,
        "near dedupe": lambda: dedupe(near=NEAR_DUPLICATE),
        "overlap": lambda: len(tatami.overlap(source(), case.input("questions.parquet"), "question", in_="body")),
        "vector index": lambda: convert(case.input("part.parquet"), columns=["v"], vector="v"),
        "nearest": lambda: nearest(itertools.repeat(None)),
        "exact nearest": lambda: nearest(itertools.repeat(None), exact=True),
        "hybrid": lambda: nearest(case.queries),
        "chunk": lambda: convert(case.input("part.parquet"), columns=["url", "body"], chunk=CHUNK, chunk_column="body"),
        "extract": lambda: convert(case.input("pages.warc"), extract="main"),
        "read JSON": lambda: convert(case.input("rows.jsonl"), compression="fast"),
        "sort": lambda: convert(case.parquet, sort_key="score"),
        "add": lambda: collection.add(case.parquet, key="url", index=index).rows,
        "merge": lambda: collection.merge(case.input("ranks.parquet"), on="url").rows,
        "set": lambda: collection.set("letters", "length(body)").rows,
        "backfill": backfill,
        "rename": lambda: [collection.rename("label", "initials")],
        "tag": lambda: [collection.tag("before")],
        "block": lambda: collection.block(keys=case.keys),
        "delete": lambda: collection.delete(DELETED),
        "diff": lambda: len(collection.diff("before")),
        "compact": lambda: [collection.compact()],
    }
