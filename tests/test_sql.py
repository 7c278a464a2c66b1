"""`tatami sql` and `--where` against DuckDB, mostly on seeded random queries, and the shell."""

import datetime as dt
import io
import json
import math
import os
import pty
import random
import re
import select
import subprocess
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TATAMI = Path(os.environ["TATAMI_BIN"])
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


def test_what_datafusion_gets_wrong_by_itself_agrees_with_duckdb(
    folder: Path, oracle: duckdb.DuckDBPyConnection
) -> None:
    few = "WITH s AS (SELECT * FROM t WHERE id % 53 = 0), z AS (SELECT id % 7 AS k, id AS n FROM t WHERE id < 5),"
    few += " a AS (SELECT id AS k FROM t WHERE id BETWEEN 3 AND 8), b AS (SELECT id * 2 AS k FROM t WHERE id < 6) "
    moving = "OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)"
    queries = [
        # The key of an outer join.
        *(f"SELECT * FROM z {side} JOIN a USING (k) ORDER BY 1" for side in ["LEFT", "RIGHT", "FULL", "INNER"]),
        "SELECT * FROM z NATURAL FULL JOIN a ORDER BY 1",
        "SELECT k, z.k AS l, a.k AS r FROM z FULL JOIN a USING (k) WHERE k > 1 ORDER BY k",
        "SELECT * FROM z FULL JOIN a USING (k) FULL JOIN b USING (k) WHERE k <> 1 ORDER BY k",
        "SELECT k, count(*) FROM z JOIN a USING (k) LEFT JOIN b USING (k) GROUP BY k ORDER BY k",
        # Copies of a row.
        *(f"(SELECT tiny, x FROM t {op} ALL SELECT tiny, y FROM s) ORDER BY 1, 2" for op in ["EXCEPT", "INTERSECT"]),
        # NaNs of either sign.
        "SELECT x, count(*) AS n FROM t GROUP BY ROLLUP (x) ORDER BY 1, 2",
        "SELECT count(*) FROM s JOIN t USING (x)",
        "SELECT count(*) FROM t WHERE x IN (SELECT -x FROM s WHERE x > 7)",
        "SELECT count(*) FROM t WHERE x > ALL (SELECT x FROM s WHERE x < 1)",
        "SELECT DISTINCT ON (x) id FROM t ORDER BY x, id",
        "SELECT count(DISTINCT [x]), count(DISTINCT {'f': y}), min(greatest(x, 1)), max(least(x, 1)) FROM t",
        "SELECT array_agg(id ORDER BY x, id) FROM s",
        "SELECT min(x) OVER (PARTITION BY flag), count(*) OVER () FROM s ORDER BY id",
        # Sliding windows.
        f"SELECT sum(x) {moving}, avg(y) {moving} FROM s ORDER BY id",
        (
            f"SELECT sum(v) {moving} < 1e5, stddev(v) {moving} < 1e5, var_pop(id) {moving}, covar_samp(id, tiny) {moving}"
            " FROM (SELECT *, CASE id WHEN 0 THEN 1e20 ELSE id END::DOUBLE AS v FROM s) ORDER BY id"
        ),
        # Values of two types.
        "SELECT count(*) FROM t WHERE price > x OR price = y",
        "SELECT count(*) FROM t WHERE seen - TIMESTAMPTZ '2026-02-27 12:00:00+00' >= INTERVAL '2 days'",
        "SELECT now() - seen > now() - TIMESTAMPTZ '2026-03-01 11:30:00+00', count(*) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT INTERVAL '1 day' = INTERVAL '24 hours', INTERVAL '1 month' < INTERVAL '40 days', 1.005::DECIMAL(4, 2)",
        # Clauses.
        "SELECT id FROM (SELECT id FROM t ORDER BY id DESC) LIMIT 3",
        "SELECT array_agg(k) FROM (SELECT k FROM a ORDER BY k DESC)",
        "SELECT DISTINCT id % 3 * 2 FROM t ORDER BY id % 3 * 2 DESC",
        "SELECT 1, 1, k, k::TEXT, * FROM a ORDER BY 3 OFFSET 1 ROW FETCH FIRST 2 ROWS ONLY",
        "SELECT count(*) FROM t WHERE word LIKE 'b!%' ESCAPE '!'",
    ]
    queries = [few + query for query in queries]
    check(oracle, queries, answers(folder, "t.tatami", queries))


def test_rows_picked_before_they_are_read_are_those_of_a_stable_sort(table: pa.Table, tmp_path: Path) -> None:
    """The table is long enough for its ends to bound the keys, and for text to be grouped by its codes."""
    rows = pa.concat_tables([table] * 25).set_column(0, "id", pa.array(range(25 * ROWS)))
    pq.write_table(rows, tmp_path / "t.parquet")
    tatami(tmp_path, "convert", "t.parquet", "t.tatami", "--row-group-rows", "20000", "--compression", "fast")
    oracle = duckdb.connect()
    oracle.from_arrow(rows).create("t")
    rng, ours, theirs = random.Random(5), [], []
    for key in [*COLUMNS, "id", "meta.n", "-x", "id % 11"]:
        where = rng.choice(["", "WHERE tiny > 0", "WHERE length(word) = 3", "WHERE id % 9 > 0 AND 5 % (id % 9) = 1"])
        order = f"{key} {rng.choice(['ASC', 'DESC'])} NULLS {rng.choice(['FIRST', 'LAST'])}"
        query = f"SELECT id, word, x FROM t {where} ORDER BY {order}{{}} LIMIT 7 OFFSET {rng.choice([0, 300])}"
        ours.append(query.format(""))
        theirs.append(query.format(", id"))
    same = [
        "SELECT id, word FROM t LIMIT 3 OFFSET 70000",
        "SELECT id FROM t LIMIT 3 OFFSET 80000",
        "SELECT id, word FROM t WHERE id % 9973 = 5",
        "SELECT word, flag, count(*), max(id) FROM t WHERE word > 'a' OR id % 5 = 0 GROUP BY 1, 2 ORDER BY 1, 2",
        "SELECT word, label, count(*), sum(id) FROM t WHERE word <> 'ab' GROUP BY 1, 2 ORDER BY 1, 2",
        "SELECT DISTINCT word FROM t ORDER BY 1",
        "SELECT count(DISTINCT word) FROM t",
        "SELECT tiny, flag, label, count(x), min(word), sum(id) FROM t GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
        "SELECT tiny, word, avg(id) FROM t WHERE id > 30000 GROUP BY 1, 2 ORDER BY 1, 2",
        "SELECT id, count(*) FROM t WHERE id % 1000 = 1 GROUP BY 1 ORDER BY 1",
        "SELECT max(n), count(DISTINCT n) FROM (SELECT count(*) OVER (PARTITION BY word, id % 3) AS n FROM t)",
    ]
    check(oracle, theirs + same, answers(tmp_path, "t.tatami", ours + same))


def test_narrow_dictionaries_may_hold_more_labels_than_their_keys_can_number(tmp_path: Path) -> None:
    labels = [[f"{part}{n:02}" for n in range(100)] for part in "abc"]
    batches = [pa.record_batch({"label": pa.array(part, COLUMNS["label"][0])}) for part in labels]
    with pa.ipc.new_stream(tmp_path / "t.arrows", batches[0].schema) as writer:
        for batch in batches:
            writer.write(batch)
    tatami(tmp_path, "convert", "t.arrows", "t.tatami")
    expected = [[label] for part in labels for label in part]
    queries = ["SELECT label FROM t GROUP BY label", "SELECT label FROM t ORDER BY label", "SELECT * FROM t"]
    for source in ["t.arrows", "t.tatami"]:
        assert answers(tmp_path, source, queries) == [expected] * 3


INT = pa.int64()

# Each column's type and values. Any may also be null.
NESTED: dict[str, tuple[pa.DataType, list[Any]]] = {
    "numbers": (pa.list_(INT), [[], [1], [2], [None], [1, None], [1, 2], [None, 1]]),
    "words": (pa.large_list(pa.string()), [[], [""], ["a"], [None], ["a", None], ["a", "b"]]),
    "pair": (pa.list_(INT, 2), [[1, 2], [2, 1], [None, 1], [1, None], [None, None]]),
    "grid": (pa.list_(pa.list_(INT)), [[], [[]], [None], [[None]], [[1], [2]], [[1, 2]]]),
    "point": (pa.struct({"a": INT, "b": pa.string()}), [{"a": a, "b": b} for a in [1, 2, None] for b in ["x", None]]),
    "points": (pa.list_(pa.struct({"a": INT})), [[], [None], [{"a": None}], [{"a": 1}], [{"a": 1}, None]]),
    "series": (
        pa.struct({"x": pa.list_(pa.float64())}),
        [{"x": x} for x in [None, [], [None], [0.0], [-0.0], [1.5], [math.nan], [-math.nan]]],
    ),
    "counts": (pa.map_(pa.string(), INT), [[], [("a", 1)], [("a", None)], [("a", 1), ("b", 2)]]),
}
DAYS = [dt.date(2024, 1, 31), dt.date(2024, 2, 29), dt.date(1969, 12, 31), dt.date(2021, 1, 3)]
MOMENTS = [dt.datetime.fromisoformat(text) for text in ["2024-01-31", "2024-02-29 12:30:01", "1969-12-31 23:59:59"]]
SCALARS: dict[str, tuple[pa.DataType, list[Any]]] = {
    "n": (INT, [1, 2, 3, 7]),
    "cost": (pa.decimal128(20, 2), [Decimal(text) for text in ["1.15", "0.29", "-2.50", "0", "99999999.99"]]),
    "rate": (pa.decimal128(20, 4), [Decimal(text) for text in ["1.15", "0.0001", "-2.5", "1.005", "3"]]),
    "ratio": (pa.float64(), [1.15, 0.29, -2.5, 1e-20, 1e30, math.inf]),
    "day": (pa.date32(), DAYS),
    "second": (pa.timestamp("s"), MOMENTS),
    "moment": (pa.timestamp("us"), [*MOMENTS, *(moment + dt.timedelta(milliseconds=500) for moment in MOMENTS)]),
}


def random_table(rng: random.Random, rows: int) -> pa.Table:
    columns = {"id": pa.array(range(rows))}
    for name, (data_type, values) in (NESTED | SCALARS).items():
        columns[name] = pa.array(rng.choices([*values, None], k=rows), data_type)
    # Under its nulls, this struct has values that must not count.
    hidden = pa.array(rng.choices([False, False, True], k=rows))
    return pa.table({**columns, "masked": pa.StructArray.from_arrays([columns["n"]], ["n"], mask=hidden)})


def exact(value: object) -> object:
    """The value in a form that is the same for equal numbers and for equal times, whatever their types."""
    if isinstance(value, dict):
        return exact(list(value.values()))
    if isinstance(value, list | tuple):
        return [exact(item) for item in value]
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = Decimal(str(value))
        return str(Fraction(number)) if number.is_finite() else str(number)
    if isinstance(value, dt.date):
        return value.isoformat().removesuffix("T00:00:00")
    return value


class Pair:
    """The tables `t` and `u`, in tatami files and in DuckDB."""

    def __init__(self, folder: Path, tables: dict[str, pa.Table]) -> None:
        self.folder = folder
        self.views = "".join(f"CREATE VIEW {name} AS SELECT * FROM '{name}.tatami';" for name in tables)
        self.oracle = duckdb.connect(config={"default_null_order": "nulls_last_on_asc_first_on_desc"})
        for name, table in tables.items():
            self.oracle.from_arrow(table).create(name)
            with pa.ipc.new_stream(folder / f"{name}.arrows", table.schema) as writer:
                writer.write(table)
            tatami(folder, "convert", f"{name}.arrows", f"{name}.tatami", "--row-group-rows", "40")

    def check(self, queries: list[str], setting: str = "") -> None:
        """Rows may come in any order, unless the query ends in an `ORDER BY`."""
        script = setting + self.views + ";".join(queries)
        command = [str(TATAMI), "sql", "--format", "arrow", "--threads", "2"]
        done = subprocess.run(command, input=script.encode(), cwd=self.folder, capture_output=True, check=False)
        streams = io.BytesIO(done.stdout)
        for query in queries:
            assert streams.tell() < len(done.stdout), (query, done.stderr)
            tables = [pa.ipc.open_stream(streams).read_all(), pa.table(self.oracle.sql(query))]
            columns = ([column.to_pylist() for column in table.columns] for table in tables)
            ours, theirs = ([exact(row) for row in zip(*values, strict=True)] for values in columns)
            if not re.search("ORDER BY [^)]*$", query):
                ours.sort(key=repr)
                theirs.sort(key=repr)
            assert ours == theirs, query
        assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def pair(tmp_path_factory: pytest.TempPathFactory) -> Pair:
    rng = random.Random(6)
    return Pair(tmp_path_factory.mktemp("pair"), {"t": random_table(rng, 100), "u": random_table(rng, 30)})


def keyed_queries(rng: random.Random, left: str, right: str) -> list[str]:
    """Everything that takes equal values for one, with `t.left` and `u.right` as keys."""

    def few() -> str:
        return f"(SELECT id, n, {right} AS k FROM u WHERE id % 5 = {rng.randrange(5)})"

    def on() -> str:
        return f"t.{left} {rng.choice(['=', '=', 'IS NOT DISTINCT FROM'])} v.k" + rng.choice(["", " AND t.n = v.n"])

    operations = ["UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]
    return [
        *(f"SELECT t.id, v.id FROM t {kind} JOIN {few()} v ON {on()}" for kind in ["INNER", "LEFT", "RIGHT", "FULL"]),
        *(f"SELECT t.id FROM t {kind} JOIN {few()} v ON {on()}" for kind in ["SEMI", "ANTI"]),
        f"SELECT v.id, count(t.id) FROM t {rng.choice(['INNER', 'FULL'])} JOIN {few()} v ON {on()} GROUP BY 1",
        f"SELECT a.id, v.id FROM (SELECT id, {left} AS k FROM t) a FULL JOIN {few()} v USING (k)",
        f"SELECT id FROM t WHERE {left} IN (SELECT k FROM {few()})",
        f"SELECT id FROM t WHERE {left} NOT IN (SELECT k FROM {few()} WHERE k IS NOT NULL)",
        f"SELECT id, {left} IN (SELECT k FROM {few()}) FROM t",
        f"SELECT id FROM t WHERE {rng.choice(['', 'NOT'])} EXISTS (SELECT 1 FROM {few()} v WHERE v.k = t.{left})",
        *(f"SELECT {left} FROM t {operation} SELECT k FROM {few()}" for operation in operations),
        f"SELECT min(id), count(*) FROM t GROUP BY {left}{rng.choice(['', ', n'])}",
        f"SELECT DISTINCT {left} FROM t",
        f"SELECT n, count(DISTINCT {left}), count({left}) FROM t GROUP BY n",
        f"SELECT id, count(*) OVER (PARTITION BY {left}) FROM t",
    ]


@pytest.mark.parametrize("key", [*NESTED, "masked"])
def test_nested_keys_agree_with_duckdb(pair: Pair, key: str) -> None:
    rng = random.Random(key)
    queries = keyed_queries(rng, key, key)
    for order in ["ASC NULLS FIRST", "ASC NULLS LAST", "DESC NULLS FIRST", "DESC NULLS LAST"]:
        queries.append(f"SELECT id FROM t ORDER BY {key} {order}, id {rng.choice(['', 'LIMIT 5', 'LIMIT 60'])}")
    queries += [
        f"SELECT t.id, u.id FROM t JOIN u ON t.{key} {rng.choice(['<', '<=', '>', '>='])} u.{key} WHERE u.id < 5",
        f"SELECT id, rank() OVER (ORDER BY {key} {rng.choice(['', 'DESC', 'NULLS FIRST'])}) FROM t",
        f"SELECT n, min({key}), max({key}) FROM t WHERE id < 30 GROUP BY n",
        f"SELECT id, max({key}) OVER (ORDER BY id ROWS 2 PRECEDING) FROM t",
        f"SELECT greatest(t.{key}, u.{key}), least(t.{key}, u.{key}) FROM t JOIN u USING (id)",
    ]
    pair.check(queries)
    counted = [f"SELECT count(*) FROM ({query})" for query in queries if "JOIN" in query and ".id, " not in query]
    sorted_joins = [query for query in queries if "GROUP BY 1" in query]
    pair.check(counted + sorted_joins, "SET datafusion.optimizer.prefer_hash_join = false;")


@pytest.mark.parametrize(
    "keys", ["cost rate", "rate cost", "cost ratio", "ratio cost", "day moment", "second moment", "day day"]
)
def test_decimal_and_date_keys_agree_with_duckdb(pair: Pair, keys: str) -> None:
    pair.check(keyed_queries(random.Random(keys), *keys.split()))


def decimal(rng: random.Random, depth: int) -> str:
    """An expression in which a decimal takes part, and no float."""
    if depth == 0:
        return rng.choice(["cost", "rate"])
    inner = decimal(rng, depth - 1)
    literal = rng.choice(["100.0", "1.5", "0.1", "-0.07", "1.10", "3", "(1 + 0.2)", "(n * 0.1)"])
    operator = rng.choice("+-*")
    return rng.choice(
        [
            f"({inner} {operator} {literal})",
            f"({literal} {operator} {inner})",
            f"({inner} {operator} {rng.choice(['n', 'rate'])})",
            f"({inner} % 0.3)",
            f"({inner} * CASE WHEN n > 2 THEN 1.1 ELSE 1 END)",
            f"CASE WHEN n > 1 THEN {inner} ELSE {literal} END",
            f"{rng.choice(['coalesce', 'greatest', 'least'])}({inner}, {literal})",
            f"round({inner}, {rng.randrange(3)})",
            f"{rng.choice(['floor', 'ceil', 'abs', '-'])}({inner})",
        ]
    )


def test_decimals_agree_with_duckdb(pair: Pair) -> None:
    rng = random.Random(7)
    queries = []
    for _ in range(100):
        value, other = decimal(rng, rng.randrange(1, 4)), rng.choice([decimal(rng, 1), "115", "3.45", "0.115"])
        shapes = [
            f"SELECT id, {value} FROM t",
            f"SELECT id FROM t WHERE {value} {rng.choice(OPERATORS)} {other}",
            f"SELECT n, sum(v), min(v), sum(DISTINCT v) FROM (SELECT n, {value} AS v FROM t) GROUP BY n",
            f"SELECT sum({value}) * 0.01 FROM t",
            f"SELECT id, sum({value}) OVER (ORDER BY id ROWS 2 PRECEDING) FROM t",
        ]
        queries.append(rng.choice(shapes))
    queries += [
        "SELECT id, floor(n * 1.15 * 100), round(n * 1.005, 2), n * 0.1 = 0.3, n * 0.1 IN (0.3, 0.7) FROM t",
        "SELECT id, coalesce(ratio, cost), CASE WHEN n > 1 THEN cost ELSE ratio END, ratio IN (cost, rate) FROM t",
        "SELECT id, n / 3.0, round(100.0 * rate / 7, 12), ratio * 1.5 FROM t",
        "SELECT rate FROM t UNION SELECT 99999999.99 UNION BY NAME SELECT 0.1 AS rate",
        "SELECT id FROM (SELECT id, coalesce(cost, 0.5) AS v FROM t) a WHERE EXISTS (SELECT 1 FROM u WHERE rate = a.v)",
    ]
    pair.check(queries)


def time(rng: random.Random, depth: int) -> str:
    if depth == 0:
        return rng.choice(["day", "day", "second", "moment", "DATE '2024-01-31'"])
    length = rng.choice(["1 day", "1 month", "1 year", "12 hours", "48 hours", "1 month 1 second", "500 milliseconds"])
    inner = time(rng, depth - 1)
    return rng.choice(
        [
            f"({inner} {rng.choice('+-')} INTERVAL '{length}')",
            f"(INTERVAL '{length}' + {inner})",
            f"({inner} + CAST(n || ' hours' AS INTERVAL))",
            f"date_trunc('{rng.choice(['year', 'quarter', 'month', 'week', 'day', 'hour'])}', {inner})",
            f"CAST({inner} AS DATE)",
            f"coalesce({inner}, {time(rng, 0)})",
        ]
    )


def test_dates_agree_with_duckdb(pair: Pair) -> None:
    rng = random.Random(8)
    queries = []
    for _ in range(100):
        value, other = time(rng, rng.randrange(1, 3)), time(rng, rng.randrange(2))
        field = rng.choice(["year", "quarter", "week", "doy", "dow", "day", "hour", "minute", "epoch"])
        shapes = [
            f"SELECT id, {value} FROM t",
            f"SELECT id FROM t WHERE {value} {rng.choice(OPERATORS)} {other}",
            f"SELECT id, extract({field} FROM {value}) FROM t",
            f"SELECT id, extract({rng.choice(['day', 'hour', 'minute', 'millisecond'])} FROM moment - {value}) FROM t",
            f"SELECT {value}, count(*) FROM t GROUP BY 1",
        ]
        queries.append(rng.choice(shapes))
    pair.check(queries)


def test_subqueries_that_use_outer_columns_agree_with_duckdb(pair: Pair) -> None:
    shop = "WITH customer AS (SELECT * FROM u), orders AS (SELECT id, n AS customer FROM t) "
    queries = [
        shop + "SELECT id FROM customer WHERE EXISTS (SELECT 1 FROM orders WHERE orders.customer = customer.id)",
        shop + "SELECT id, (SELECT count(*) FROM orders WHERE customer = customer.point.a) FROM customer",
        "SELECT s.a FROM (SELECT s.a AS a FROM (SELECT {'a': id} AS s FROM t)) s",
        "SELECT id, word FROM t, unnest(t.words) AS w(word)",
        "SELECT t.id, w.id FROM t CROSS JOIN unnest(numbers) AS w(id) WHERE t.n > 1 AND w.id > 1",
        "SELECT id, word FROM t LEFT JOIN unnest(words) AS w(word) ON true",
        "SELECT id, item FROM t JOIN unnest(pair) AS p(item) ON item = n",
        "SELECT x, count(*) FROM t, unnest(t.series.x) AS s(x) GROUP BY x",
        "SELECT id, x FROM t, unnest(series.x) AS s(x)",
        "SELECT id, cell FROM t, unnest(grid) AS g(line), unnest(line) AS l(cell)",
        "SELECT t.id, u.id, p.a FROM t, unnest(points) AS ps(p), u WHERE u.n = p.a",
        "SELECT id, twice FROM t, LATERAL (SELECT 2 * n AS twice WHERE n > 1)",
    ]
    pair.check(queries)


def test_a_sum_fails_only_if_its_own_total_overflows(pair: Pair) -> None:
    large = "WITH s AS (SELECT id, (1 - id % 2 * 2) * '9e37'::DECIMAL(38, 0) AS v FROM t) "
    queries = ["SELECT sum(v) FROM s", "SELECT sum(DISTINCT v) FROM s", "SELECT sum(v) FROM s GROUP BY id"]
    queries += ["SELECT sum(v) OVER (ORDER BY id ROWS 1 PRECEDING) FROM s"]
    pair.check([large + query for query in queries])


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT id FROM t WHERE n IN (SELECT n FROM u WHERE u.id = t.id LIMIT 1)", "QUALIFY"),
        ("SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.n = t.n LIMIT 1 OFFSET 1)", "join the two tables"),
        ("SELECT (SELECT max(id) FROM u WHERE u.n < t.n) FROM t", "LEFT JOIN"),
        ("SELECT (SELECT n FROM u WHERE u.id = t.id) FROM t", "max()"),
        ("SELECT 1 FROM t, unnest(numbers) WITH ORDINALITY", "cardinality"),
        ("SELECT 1 FROM t, LATERAL (SELECT id FROM u WHERE u.n = t.n ORDER BY id LIMIT 1)", "QUALIFY"),
        ("SELECT 1 FROM t WHERE EXISTS (SELECT 1 FROM unnest(t.numbers) AS x(v) WHERE v = 1)", "array_has"),
        ("SELECT 1 FROM t WHERE unnest(numbers) = 1", "FROM t, unnest"),
        ("SELECT day + INTERVAL (n) DAY FROM t", "AS INTERVAL"),
        ("SELECT day + n * INTERVAL '1 day' FROM t", "AS INTERVAL"),
        ("SELECT * FROM t PIVOT (count(*) FOR n IN (1, 2))", "FILTER"),
        ("SELECT 1 FROM t, generate_series(1, n)", "INTEGER"),
        ("SELECT n AT TIME ZONE 1 FROM t", "line 1, column 23"),
        ("SELECT n FROM t GROUP BY day + INTERVAL '1 day'", "GROUP BY"),
        ("SELECT sum(point) FROM t", "No function matches"),
    ],
)
def test_what_cannot_be_run_is_said_plainly(pair: Pair, query: str, words: str) -> None:
    command = [str(TATAMI), "sql", pair.views + query]
    done = subprocess.run(command, cwd=pair.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and words in done.stderr, done.stderr
    assert not re.search(r"\{ \w+: |Some\(|None\)|Span|DataType|\\t", done.stderr), done.stderr


def test_the_shell_edits_lines_stops_a_statement_and_keeps_history(tmp_path: Path) -> None:
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "--ctty", "--wait", TATAMI, "sql", "--format", "jsonl"],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env={**os.environ, "XDG_STATE_HOME": str(tmp_path), "TERM": "xterm"},
    )

    def type_and_see(keys: bytes, *texts: bytes) -> None:
        os.write(ours, keys)
        seen = b""
        while not re.search(b".*".join(map(re.escape, texts)), seen, re.DOTALL):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 1 << 16)

    try:
        type_and_see(b"", b"tatami> ")
        type_and_see(b"help\r", b"DESCRIBE", b"tatami> ")
        type_and_see(b"SELECT 6 * 7\r AS n;\r", b'{"n":42}', b"tatami> ")
        type_and_see(b" SELECT secret;\r", b"no column", b"tatami> ")
        type_and_see(b"SELECT 1 AS n; SELECT sum(value % 7) FROM range(1000000000000);\r", b'{"n":1}')
        type_and_see(b"\x03", b"interrupted", b"tatami> ")
        type_and_see(b"\x1b[A\x1b[A\r", b'{"n":42}', b"tatami> ")
        os.write(ours, b"\x04")
        assert shell.wait(60) == 0
    finally:
        shell.kill()
    history = (tmp_path / "tatami/sql_history").read_text()
    assert "6 * 7" in history and "secret" not in history
