"""Each job as a statement of `tatami.sql`, which names its source and is planned every time."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import tatami
from case import FEW, FILTER, Case, Jobs
from through_python import hits

GROUP = "SELECT label, count(*), max(score) FROM '{}' GROUP BY label"
MD5 = "SELECT count(*) AS answer FROM '{}' WHERE md5(body) < '1'"


def literals(values: Iterable[str]) -> str:
    return ", ".join("'" + value.replace("'", "''") + "'" for value in values)


def function_statements(case: Case) -> dict[str, str]:
    """Each gives one number, as the column `answer`."""
    part = case.input("part.tatami")
    return {
        "md5": MD5.format(case.source),
        "url_host": f"SELECT count(DISTINCT url_host(url)) AS answer FROM '{case.source}'",
        "word_count": f"SELECT sum(word_count(body)) AS answer FROM '{part}'",
        "language": f"SELECT count(*) AS answer FROM '{part}' WHERE language(body) = 'eng'",
        "quality": f"SELECT count(*) AS answer FROM '{part}' WHERE quality(body)['gopher_quality']",
    }


def number(statement: str) -> int:
    return tatami.sql(statement)[0][0].as_py() or 0


@contextmanager
def jobs(case: Case) -> Iterator[Jobs]:
    source = literals([case.source])
    part = literals([case.input("part.tatami")])
    file = f"{case.out}/rows.tatami"

    def copy(table: str, target: str, options: str = "", columns: str = "*") -> None:
        tatami.sql(f"COPY (SELECT {columns} FROM {literals([table])}) TO {literals([target])} {options}", force=True)

    def top(arguments: Iterable[str], columns: str = "_row, _score") -> int:
        return hits(tatami.sql(f"SELECT {columns} FROM search({each}) LIMIT {FEW}") for each in arguments)

    def search(queries: list[str], options: str = "", columns: str = "_row, _score") -> int:
        return top((f"{source}, {literals([query])}{options}" for query in queries), columns)

    def nearest(queries: Iterable[str], options: str = "") -> int:
        searches = zip(queries, case.vectors, strict=False)
        return top(f"{part}, {literals([query])}, near => {vector}{options}" for query, vector in searches)

    def count(query: str) -> int:
        return number(f"SELECT count(*) FROM {source} WHERE match({literals([query])})")

    def facets(query: str) -> int:
        counts = f"SELECT label, count(*) AS n FROM {source} WHERE match({literals([query])}) GROUP BY label"
        return sum(tatami.sql(f"{counts} ORDER BY n DESC LIMIT {FEW}")["n"].to_pylist())

    yield {
        "convert": lambda: copy(case.parquet, file),
        "search": lambda: search(case.queries),
        "count": lambda: sum(map(count, case.queries)),
        "fuzzy": lambda: search(case.fuzzy_queries),
        "near": lambda: search(case.near_queries),
        "facets": lambda: sum(map(facets, case.queries)),
        "sorted": lambda: search(case.queries, ", sort => 'score:desc'"),
        "distinct": lambda: search(case.queries, ", distinct => 'title'"),
        "similar": lambda: top(f"{source}, like => {literals([key])}" for key in case.keys),
        "snippets": lambda: search(case.queries[:FEW], columns="_row, url, _snippet"),
        "scan": lambda: sum(map(len, tatami.sql_batches(f"SELECT * FROM {source}"))),
        "filter": lambda: len(tatami.sql(f"SELECT url, title FROM {source} WHERE {FILTER}")),
        "group": lambda: len(tatami.sql(GROUP.format(case.source))),
        "get": lambda: len(tatami.sql(f"SELECT * FROM {source} WHERE url IN ({literals(case.keys)})")),
        "take": lambda: len(tatami.sql(f"SELECT * FROM {source} WHERE _row IN ({', '.join(map(str, case.rows))})")),
        "write JSON": lambda: copy(case.source, f"{case.out}/rows.jsonl"),
        "partition": lambda: copy(case.source, f"{case.out}/tiers", "STORED AS parquet PARTITIONED BY (tier)"),
        "vector index": lambda: copy(case.input("part.parquet"), file, "OPTIONS (vector 'v')", columns="v"),
        "nearest": lambda: nearest(itertools.repeat("")),
        "exact nearest": lambda: nearest(itertools.repeat(""), ", exact => true"),
        "hybrid": lambda: nearest(case.queries),
        "read JSON": lambda: copy(case.input("rows.jsonl"), file, "OPTIONS (compression 'fast')"),
        "sort": lambda: copy(case.parquet, file, "OPTIONS (sort_key 'score')"),
    } | {name: partial(number, statement) for name, statement in function_statements(case).items()}
