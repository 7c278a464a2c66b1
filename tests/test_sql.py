"""Seeded random filters and aggregates: `tatami sql` and `--where` against DuckDB."""

import datetime as dt
import json
import math
import os
import random
import subprocess
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TATAMI = Path(os.environ.get("TATAMI_BIN", Path(__file__).parent.parent / "target/debug/tatami")).resolve()
ROWS = 3000

Rows = list[list[Any]]

FLOATS = [-math.inf, -2.5, -0.0, 0.0, 0.5, 7.0, 1024.0, math.inf, math.nan, -math.nan]
FLOAT_LITERALS = ["0", "-0.0", "0.5", "7", "-2.5", "100", "'NaN'", "'Infinity'"]
WORDS = ["", "a", "ab", "abc", "b%", "it's", "zebra", "é", "語" * 30]
WORD_LITERALS = ["'" + word.replace("'", "''") + "'" for word in [*WORDS, "aa", "zz"]]
NOON = dt.datetime(2026, 3, 1, 12, tzinfo=dt.timezone.utc)

# Each column's type, its values, and the literals that it is compared with.
COLUMNS: dict[str, tuple[pa.DataType, list[Any], list[str]]] = {
    "tiny": (pa.int8(), [-128, -3, 0, 2, 3, 127], ["-128", "2", "2.5", "3.0", "-2.5", "300", "-1000"]),
    "big": (pa.uint64(), [0, 5, 2**53, 2**53 + 1, 2**64 - 1], ["-1", "5", str(2**53 + 1), str(2**64 - 1), "4.5"]),
    "price": (pa.decimal128(9, 2), [Decimal(n) / 100 for n in [-150, 0, 7, 10, 999]], ["0.07", "0.075", "-1.5", "10"]),
    "x": (pa.float64(), FLOATS, FLOAT_LITERALS),
    "y": (pa.float32(), FLOATS, FLOAT_LITERALS),
    "word": (pa.string(), WORDS, WORD_LITERALS),
    "label": (pa.dictionary(pa.int8(), pa.string()), WORDS, WORD_LITERALS),
    "flag": (pa.bool_(), [False, True], ["true", "false"]),
    "born": (pa.date32(), [dt.date(2026, 3, day) for day in [1, 2, 31]], ["'2026-03-02'", "DATE '2026-03-15'"]),
    "seen": (
        pa.timestamp("ms", "Europe/Oslo"),
        [NOON + dt.timedelta(minutes=minutes) for minutes in [-60, 0, 1]],
        ["'2026-03-01T12:00:00Z'", "'2026-03-01T12:00:00+01:00'", "'2026-03-01T12:00:00.0005Z'"],
    ),
}
OPERATORS = ["=", "<>", "<", "<=", ">", ">="]
AGGREGATES = [
    "count(*)",
    "count(x)",
    "count(DISTINCT word)",
    "sum(tiny)",
    "sum(price)",
    "avg(tiny)",
    "bool_or(flag)",
    *(f"{extreme}({name})" for extreme in ["min", "max"] for name in ["tiny", "big", "price", "x", "y", "word"]),
]


def tatami(folder: Path, *args: str) -> str:
    done = subprocess.run([TATAMI, *args], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def table() -> pa.Table:
    """Values come in runs, so that statistics rule some pages out."""
    rng = random.Random(1)
    columns = {"id": pa.array(range(ROWS))}
    for name, (data_type, values, _) in COLUMNS.items():
        cells: list[Any] = []
        while len(cells) < ROWS:
            cells += [rng.choice([*values, None])] * rng.choice([1, 1, 3, 80])
        columns[name] = pa.array(cells[:ROWS], data_type)
    meta = pa.StructArray.from_arrays([columns["tiny"]], ["n"], mask=columns["flag"].is_null())
    return pa.table({**columns, "meta": meta})


@pytest.fixture(scope="module")
def folder(table: pa.Table, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("sql")
    pq.write_table(table, folder / "t.parquet")
    tatami(folder, "convert", "t.parquet", "t.tatami", "--row-group-rows", "500", "--page-rows", "40")
    return folder


@pytest.fixture(scope="module")
def oracle(table: pa.Table) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.from_arrow(table).create("t")
    return connection


def condition(rng: random.Random, depth: int, beyond_where: bool) -> str:
    """With `beyond_where`, it may use SQL that `--where` lacks, and that cannot be pushed down."""
    if depth > 0:
        left, right = (condition(rng, rng.randrange(depth), beyond_where) for _ in range(2))
        return rng.choice([f"({left} AND {right})", f"({left} OR {right})", f"NOT ({left})", f"(({left}) IS NOT TRUE)"])
    name = rng.choice(list(COLUMNS))
    first, second = (rng.choice([*COLUMNS[name][2] * 4, "NULL"]) for _ in range(2))
    if name == "tiny" and rng.random() < 0.4:
        name = "meta.n"
    elif beyond_where and rng.random() < 0.4:
        name = f"(CASE WHEN id % 7 > 0 THEN {name} END)"
    operator, negation = rng.choice(OPERATORS), rng.choice(["", "NOT "])
    left, right = rng.choice([("x", "y"), ("tiny", "price"), ("word", "label"), ("tiny", "x")])
    return rng.choice(
        [
            f"{name} {operator} {first}",
            f"{first} {operator} {name}",
            f"{name} {negation}BETWEEN {first} AND {second}",
            f"{name} {negation}IN ({first}, {second})",
            f"{name} IS {negation}NULL",
            f"({name} IS {negation}DISTINCT FROM {first})",
            f"{left} {operator} {right}",
            f"{rng.choice(['word', 'label'])} {negation}LIKE '{rng.choice(['a%', '%b%', '_', 'a_c', '%'])}'",
        ]
    )


def answers(folder: Path, source: str, queries: list[str], *options: str) -> list[Rows]:
    """Runs all the queries in one process, with a marker row after each."""
    script = "".join(f"{query}; SELECT 0 AS marker;" for query in queries)
    (folder / "script.sql").write_text(f"CREATE VIEW t AS SELECT * FROM '{source}'; {script}")
    parts = tatami(folder, "sql", "-f", "script.sql", *options).split('{"marker":0}\n')[:-1]
    return [[list(json.loads(line).values()) for line in part.splitlines()] for part in parts]


def comparable(value: object) -> object:
    """The value as JSON gives it, with fractions rounded."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return round(float(value), 9) if isinstance(value, float | Decimal) else value


def check(oracle: duckdb.DuckDBPyConnection, queries: list[str], results: list[Rows]) -> None:
    for query, rows in zip(queries, results, strict=True):
        expected = [[comparable(value) for value in row] for row in oracle.sql(query).fetchall()]
        assert [[comparable(value) for value in row] for row in rows] == expected, query


@pytest.mark.parametrize("source", ["t.tatami", "t.parquet"])
def test_filters_keep_the_rows_that_duckdb_keeps(folder: Path, oracle: duckdb.DuckDBPyConnection, source: str) -> None:
    rng = random.Random(source)
    conditions = [condition(rng, rng.randrange(4), beyond_where=True) for _ in range(300)]
    queries = [f"SELECT count(*) AS n, sum(id * id) AS checksum FROM t WHERE {text}" for text in conditions]
    check(oracle, queries, answers(folder, source, queries))


def test_where_keeps_the_rows_that_sql_keeps(folder: Path, oracle: duckdb.DuckDBPyConnection) -> None:
    rng = random.Random(2)
    conditions = [condition(rng, rng.randrange(3), beyond_where=False) for _ in range(60)]
    queries = [f"SELECT id FROM t WHERE {text}" for text in conditions]
    results = answers(folder, "t.tatami", queries)
    check(oracle, [f"{query} ORDER BY id" for query in queries], results)
    for text, rows in zip(conditions, results, strict=True):
        lines = tatami(folder, "cat", "t.tatami", "--columns", "id", f"--where={text}").splitlines()
        assert [[json.loads(line)["id"]] for line in lines] == rows, text


def random_aggregates(rng: random.Random, count: int, ordered: bool) -> list[str]:
    queries = []
    for _ in range(count):
        keys = rng.sample(["tiny", "word", "label", "flag", "meta.n", "x"], rng.randrange(3))
        items = [f"{item} AS c{place}" for place, item in enumerate(keys + rng.sample(AGGREGATES, 3))]
        places = ", ".join(str(place + 1) for place in range(len(keys)))
        where = f" WHERE {condition(rng, 1, beyond_where=True)}" if rng.random() < 0.7 else ""
        groups = f" GROUP BY {places}" + (f" ORDER BY {places}" if ordered else "") if keys else ""
        queries.append(f"SELECT {', '.join(items)} FROM t{where}{groups}")
    return queries


def test_aggregates_agree_with_duckdb(folder: Path, oracle: duckdb.DuckDBPyConnection) -> None:
    queries = random_aggregates(random.Random(3), 200, ordered=True)
    check(oracle, queries, answers(folder, "t.tatami", queries))


def test_threads_change_no_result_and_no_order(folder: Path) -> None:
    queries = [
        *random_aggregates(random.Random(4), 40, ordered=False),
        "SELECT word, sum(id / 7.0) FROM t GROUP BY word LIMIT 4",
        "SELECT id FROM t ORDER BY flag LIMIT 50 OFFSET 20",
        "SELECT DISTINCT tiny, flag FROM t LIMIT 5",
        "SELECT a.id, b.id AS other FROM t a JOIN t b ON a.id = b.tiny LIMIT 500",
    ]
    one, many = (answers(folder, "t.tatami", queries, "--threads", threads) for threads in ["1", "5"])
    assert one == many
