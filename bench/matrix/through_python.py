"""Each job as a call on an open dataset."""

from collections.abc import Iterator
from contextlib import contextmanager

import tatami
from case import DELETED, FILTER, INDEX, SNIPPET_QUERIES, Case, Jobs


@contextmanager
def jobs(case: Case) -> Iterator[Jobs]:
    dataset, file = tatami.open(case.source), f"{case.out}/rows.tatami"
    collection = tatami.Collection(f"{case.out}/collection")

    def search(queries: list[str], columns: list[str]) -> int:
        return sum(len(dataset.search(query, columns=columns)) for query in queries)

    yield {
        "convert": lambda: tatami.convert(case.parquet, file, force=True).rows,
        "index": lambda: tatami.index(file, INDEX),
        "sort": lambda: tatami.convert(case.parquet, file, sort_key="score", force=True).rows,
        "read JSON": lambda: tatami.convert(case.jsonl, file, compression="fast", force=True).rows,
        "write JSON": lambda: dataset.export(f"{case.out}/rows.jsonl", force=True),
        "scan": lambda: sum(map(len, dataset.scan())),
        "filter": lambda: len(dataset.read(["url", "title"], FILTER)),
        "get": lambda: len(dataset.get(case.keys)),
        "take": lambda: len(dataset.take(case.rows)),
        "search": lambda: search(case.queries, []),
        "count": lambda: sum(map(dataset.count, case.queries)),
        "snippets": lambda: search(case.queries[:SNIPPET_QUERIES], ["url", "_snippet"]),
        "inspect": dataset.inspect,
        "verify": dataset.verify,
        "add": lambda: collection.add(case.parquet, key="url", index=INDEX).rows,
        "delete": lambda: collection.delete(DELETED),
        "compact": lambda: [collection.compact()],
    }
