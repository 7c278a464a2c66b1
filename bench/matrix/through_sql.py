"""Each job as a statement of `tatami.sql`, which opens the source and plans every time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import tatami
from case import FILTER, SNIPPET_QUERIES, Case, Jobs

GROUP = "SELECT host, count(*), max(score) FROM '{}' GROUP BY host"


def literals(values: Iterable[str]) -> str:
    return ", ".join("'" + value.replace("'", "''") + "'" for value in values)


@contextmanager
def jobs(case: Case) -> Iterator[Jobs]:
    source, file = literals([case.source]), f"{case.out}/rows.tatami"

    def copy(table: str, target: str, options: str = "") -> None:
        tatami.sql(f"COPY (SELECT * FROM {literals([table])}) TO {literals([target])} {options}", force=True)

    def search(queries: list[str], columns: str) -> int:
        tables = (f"search({literals([case.source, query])})" for query in queries)
        return sum(len(tatami.sql(f"SELECT {columns} FROM {table} LIMIT 10")) for table in tables)

    def count(query: str) -> int:
        return tatami.sql(f"SELECT count(*) FROM {source} WHERE match({literals([query])})")[0][0].as_py()

    yield {
        "convert": lambda: copy(case.parquet, file),
        "sort": lambda: copy(case.parquet, file, "OPTIONS (sort_key 'score')"),
        "read JSON": lambda: copy(case.jsonl, file, "OPTIONS (compression 'fast')"),
        "write JSON": lambda: copy(case.source, f"{case.out}/rows.jsonl"),
        "scan": lambda: len(tatami.sql(f"SELECT * FROM {source}")),
        "filter": lambda: len(tatami.sql(f"SELECT url, title FROM {source} WHERE {FILTER}")),
        "group": lambda: len(tatami.sql(GROUP.format(case.source))),
        "get": lambda: len(tatami.sql(f"SELECT * FROM {source} WHERE url IN ({literals(case.keys)})")),
        "take": lambda: len(tatami.sql(f"SELECT * FROM {source} WHERE _row IN ({', '.join(map(str, case.rows))})")),
        "search": lambda: search(case.queries, "_row, _score"),
        "count": lambda: sum(map(count, case.queries)),
        "snippets": lambda: search(case.queries[:SNIPPET_QUERIES], "url, _snippet"),
    }
