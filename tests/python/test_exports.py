"""Exports open with the same values and types in pyarrow, pandas, Polars and DuckDB.

No reader has every Arrow type, so each is held to what it makes of pyarrow's own copy of the same rows. Text formats
have no types, so a reader is told the column's, and the standard library reads what no reader can.
"""

import base64
import csv
import decimal
import json
import math
import random
import re
import uuid
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import pytest
import tatami
from random_tables import UNITS, random_array, random_types

ROWS = 60
SEEDS = {"file": 1, "collection": 2}
READER_ERRORS = (Exception, pl.exceptions.PanicException)


@dataclass
class Case:
    table: pa.Table
    dataset: tatami.Dataset
    folder: Path

    def export(self, name, suffix):
        """One column a file, since a reader refuses a whole file for one type that it lacks."""
        path = self.folder / f"{name}.{suffix}"
        if not path.exists():
            self.dataset.export(path, ["row", name])
        return path

    def columns(self):
        return [(field.name, self.table.select(["row", field.name])) for field in list(self.table.schema)[1:]]


@pytest.fixture(scope="module", params=SEEDS)
def case(request, tmp_path_factory):
    rng = random.Random(SEEDS[request.param])
    folder = tmp_path_factory.mktemp(request.param)
    columns = {f"c{place}": random_array(rng, kind, ROWS) for place, kind in enumerate(random_types(rng))}
    table = pa.table({"row": range(ROWS), **columns})
    if request.param == "file":
        tatami.write(folder / "t.tatami", table, row_group_rows=25)
        return Case(table, tatami.open(folder / "t.tatami"), folder)
    collection = tatami.Collection(folder / "t")
    for start in range(0, ROWS, 20):
        collection.add(table.slice(start, 20))
    assert len(collection.open().files) > 1
    return Case(table, collection.open(), folder)


def plain(value):
    """Nested Python values that compare exactly, NaN and the sign of zero included."""
    if isinstance(value, dict):
        return {repr(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.integer | np.floating):
        # For pandas, a list's integers become floats in those batches where one is null.
        return repr(float(value))
    return repr(value)


def seen_by_pyarrow(table):
    column = table.column(1)
    # The names of a list's item and a map's entries are the writer's choice.
    kind = re.sub(r"\b(item|element): | \('\w+'\)", "", str(column.type))
    categories = column.unify_dictionaries().chunk(0).dictionary if pa.types.is_dictionary(column.type) else []
    return kind, [str(value) for value in categories], [values_of(scalar) for scalar in column]


def values_of(scalar):
    """What `as_py` gives, but with times as integers, which keep their nanoseconds."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return values_of(scalar.value)
    if pa.types.is_struct(kind):
        return {field.name: values_of(scalar[field.name]) for field in kind}
    if pa.types.is_nested(kind):
        return [values_of(item) for item in scalar.values]
    if pa.types.is_temporal(kind) and hasattr(kind, "unit"):
        return scalar.value * (10**9 // UNITS[kind.unit])
    return repr(scalar.as_py())


def seen_by_pandas(frame):
    column = frame.iloc[:, 1]
    categories = list(column.cat.categories) if column.dtype == "category" else None
    return repr(column.dtype), categories, plain(column.tolist())


def seen_by_polars(frame):
    column = frame.to_series(1)
    ticks = column.to_physical().to_list() if column.dtype.is_temporal() else None
    return str(column.dtype), ticks, plain(column.to_list())


def seen_by_duckdb(relation):
    # Without a table in between, DuckDB would give a CSV cell's own text for the cast.
    duckdb.execute("CREATE OR REPLACE TEMPORARY TABLE seen AS FROM relation")
    return str(relation.types[1]), duckdb.sql(f"SELECT {relation.columns[1]}::VARCHAR FROM seen").fetchall()


def read_arrow(path):
    return (pa.ipc.open_file if path.suffix == ".arrow" else pa.ipc.open_stream)(path).read_all()


def write_arrow(table, path):
    with (pa.ipc.new_file if path.suffix == ".arrow" else pa.ipc.new_stream)(path, table.schema) as writer:
        writer.write(table)


READERS = {
    ("parquet", "pyarrow"): lambda path: seen_by_pyarrow(pq.read_table(path)),
    ("parquet", "pandas"): lambda path: seen_by_pandas(pd.read_parquet(path)),
    ("parquet", "polars"): lambda path: seen_by_polars(pl.read_parquet(path)),
    ("parquet", "duckdb"): lambda path: seen_by_duckdb(duckdb.read_parquet(str(path))),
    ("arrow", "pyarrow"): lambda path: seen_by_pyarrow(read_arrow(path)),
    ("arrow", "pandas"): lambda path: seen_by_pandas(pd.read_feather(path)),
    ("arrow", "polars"): lambda path: seen_by_polars(pl.read_ipc(path)),
    ("arrow", "duckdb"): lambda path: seen_by_duckdb(duckdb.from_arrow(read_arrow(path))),
    ("arrows", "pyarrow"): lambda path: seen_by_pyarrow(read_arrow(path)),
    ("arrows", "polars"): lambda path: seen_by_polars(pl.read_ipc_stream(path)),
}


def compare(case, expected_of, found_of, at_least):
    """Compares each column for which `expected_of` works, which must be `at_least` that share of them."""
    compared, differences = 0, []
    for name, table in case.columns():
        try:
            expected = expected_of(name, table)
        except READER_ERRORS:
            continue
        if expected is None:
            continue
        compared += 1
        try:
            found = found_of(name, table)
        except READER_ERRORS as error:
            found = error
        if found != expected:
            differences.append(f"{name} {table.column(1).type}:\n  {expected!r:.400}\n  {found!r:.400}")
    assert not differences, "\n".join(differences)
    assert compared >= at_least * len(case.columns())


@pytest.mark.parametrize(("suffix", "reader"), READERS)
def test_a_columnar_export_reads_as_pyarrows_own_file_does(case, suffix, reader):
    read = READERS[suffix, reader]

    def reference(name, table):
        path = case.folder / f"reference.{suffix}"
        (pq.write_table if suffix == "parquet" else write_arrow)(table, path)
        return read(path)

    compare(case, reference, lambda name, _: read(case.export(name, suffix)), at_least=0.6)


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "arrows"])
def test_an_export_converts_back_to_the_same_values(case, suffix):
    case.dataset.export(case.folder / f"all.{suffix}")
    tatami.convert(case.folder / f"all.{suffix}", case.folder / f"back-{suffix}.tatami")
    back = tatami.open(case.folder / f"back-{suffix}.tatami").read()

    def values(column):
        return [values_of(scalar) for scalar in column]

    compare(case, lambda name, table: values(table[name]), lambda name, _: values(back[name]), at_least=1)


EDGES = {
    "read": (seen_by_pyarrow, lambda dataset, columns: seen_by_pyarrow(dataset.read(columns))),
    "scan": (seen_by_pyarrow, lambda dataset, columns: seen_by_pyarrow(dataset.scan(columns).read_all())),
    "take": (seen_by_pyarrow, lambda dataset, columns: seen_by_pyarrow(dataset.take(range(ROWS), columns))),
    "to_batches": (
        seen_by_pyarrow,
        lambda dataset, columns: seen_by_pyarrow(pa.Table.from_batches(dataset.to_batches(columns, batch_size=7))),
    ),
    "to_pandas": (
        lambda table: seen_by_pandas(table.to_pandas()),
        lambda dataset, columns: seen_by_pandas(dataset.to_pandas(columns)),
    ),
    "duckdb": (
        lambda table: seen_by_duckdb(duckdb.from_arrow(table)),
        lambda dataset, columns: seen_by_duckdb(duckdb.from_arrow(dataset.scanner(columns))),
    ),
}


@pytest.mark.parametrize("edge", EDGES)
def test_python_hands_over_what_it_was_given(case, edge):
    expected_of, found_of = EDGES[edge]
    compare(case, lambda _, table: expected_of(table), lambda name, _: found_of(case.dataset, ["row", name]), 0.6)


def test_to_polars_gives_what_polars_makes_of_the_table(case):
    def found(name, _):
        lazy = tatami.open(case.export(name, "tatami")).to_polars()
        frame = lazy.collect()
        assert frame.schema == lazy.collect_schema()
        return seen_by_polars(frame)

    compare(case, lambda _, table: seen_by_polars(pl.DataFrame(table)), found, at_least=0.6)


def parsed(value, kind):
    """What `values_of` gives for the value that JSON spells so."""
    types = pa.types
    if value is None:
        return None
    if kind == pa.json_():
        return repr(json.dumps(value, separators=(",", ":"), default=float))
    if kind == pa.uuid():
        return repr(uuid.UUID(value))
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return parsed(value, kind.value_type)
    if types.is_struct(kind):
        return {field.name: parsed(value[field.name], field.type) for field in kind}
    if types.is_map(kind):
        keys = [parsed(int(key) if types.is_integer(kind.key_type) else key, kind.key_type) for key in value]
        items = [parsed(item, kind.item_type) for item in value.values()]
        return [{"key": key, "value": item} for key, item in zip(keys, items, strict=True)]
    if types.is_nested(kind):
        return [parsed(item, kind.value_type) for item in value]
    if types.is_interval(kind):
        months, days, seconds = re.fullmatch(r"P(\d+)M(\d+)DT(.+)S", value).groups()
        return repr(pa.MonthDayNano([int(months), int(days), nanoseconds(seconds)]))
    if types.is_duration(kind):
        return nanoseconds(value.replace("PT", "").removesuffix("S"))
    if types.is_time(kind):
        hours, minutes, seconds = value.split(":")
        return (int(hours) * 60 + int(minutes)) * 60 * 10**9 + nanoseconds(seconds)
    if types.is_timestamp(kind):
        assert (pd.Timestamp(value).tz is None) == (kind.tz is None)
        return pd.Timestamp(value).value
    if types.is_date(kind):
        return repr(pd.Timestamp(value).date())
    if types.is_floating(kind):
        return repr(pa.scalar(float(value), kind).as_py())
    if types.is_decimal(kind):
        return repr(decimal.Decimal(value))
    return repr(base64.b64decode(value) if "binary" in str(kind) else value)


def nanoseconds(seconds):
    return int(decimal.Decimal(seconds) * 10**9)


def loads(text):
    return json.loads(text, parse_float=decimal.Decimal, parse_constant=pytest.fail)


def read_text(path, name, kind):
    """The column's values as JSON has them, by the standard library alone."""
    if path.suffix == ".json":
        return [row[name] for row in loads(path.read_text())]
    if path.suffix == ".jsonl":
        return [loads(line)[name] for line in path.read_text().splitlines()]
    text = path.read_bytes().decode()
    cells = [row[name] for row in csv.DictReader(text.splitlines(keepends=True))]
    kind = kind.value_type if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind) else kind
    is_json = pa.types.is_nested(kind) or pa.types.is_integer(kind) or kind in (pa.bool_(), pa.json_())
    is_quoted = [f'\n{row},""\n' in text for row in range(ROWS)]
    return [
        None if cell == "" and not quoted else loads(cell) if is_json else cell
        for cell, quoted in zip(cells, is_quoted, strict=True)
    ]


@pytest.mark.parametrize("suffix", ["json", "jsonl", "csv"])
def test_text_spells_every_value_exactly(case, suffix):
    def found(name, table):
        kind = table[name].type
        return [parsed(value, kind) for value in read_text(case.export(name, suffix), name, kind)]

    compare(case, lambda name, table: [values_of(scalar) for scalar in table[name]], found, at_least=1)


def holds_only(kind, is_held):
    if pa.types.is_struct(kind):
        return all(holds_only(field.type, is_held) for field in kind)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return holds_only(kind.value_type, is_held)
    return is_held(kind)


def is_json_type(kind):
    """JSON has no words for floats that are not finite, and no types beyond these."""
    return pa.types.is_integer(kind) or kind in (pa.bool_(), pa.string(), pa.large_string())


def is_csv_type(kind):
    is_number = kind in (pa.float32(), pa.float64()) or pa.types.is_decimal128(kind)
    return is_json_type(kind) or is_number or pa.types.is_timestamp(kind) or kind in (pa.date32(), pa.time64("us"))


def is_duckdb_type(kind):
    # It reads an instant's nanoseconds by rounding from text, and by cutting from Arrow.
    is_fine_instant = pa.types.is_timestamp(kind) and kind.tz is not None and kind.unit == "ns"
    return (is_csv_type(kind) and not is_fine_instant) or kind == pa.uuid()


@pytest.mark.parametrize("suffix", ["json", "jsonl", "csv"])
def test_duckdb_reads_text_as_the_columns_type(case, suffix):
    def expected(name, table):
        kind = table[name].type
        is_held = is_duckdb_type(kind) if suffix == "csv" else holds_only(kind, is_duckdb_type)
        return seen_by_duckdb(duckdb.from_arrow(table)) if is_held else None

    def found(name, table):
        path = str(case.export(name, suffix))
        columns = {"row": "BIGINT", name: str(duckdb.from_arrow(table).types[1])}
        if suffix == "csv":
            return seen_by_duckdb(duckdb.read_csv(path, columns=columns, header=True, allow_quoted_nulls=False))
        return seen_by_duckdb(duckdb.read_json(path, columns=columns))

    compare(case, expected, found, at_least=0.2)


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("reader", ["pyarrow", "polars"])
def test_pyarrow_and_polars_read_text_as_the_columns_type(case, suffix, reader):
    def expected(name, table):
        kind = table[name].type
        if not (is_csv_type(kind) if suffix == "csv" else holds_only(kind, is_json_type)):
            return None
        if reader == "pyarrow" and "large_list" in str(kind):
            return None  # its JSON reader has no such type
        return seen_by_pyarrow(table) if reader == "pyarrow" else seen_by_polars(pl.DataFrame(table))

    def found(name, table):
        path = case.export(name, suffix)
        if reader == "polars":
            read = pl.read_csv if suffix == "csv" else pl.read_ndjson
            return seen_by_polars(read(path, schema=pl.DataFrame(table).schema))
        if suffix == "jsonl":
            options = pyarrow.json.ParseOptions(explicit_schema=table.schema)
            return seen_by_pyarrow(pyarrow.json.read_json(path, parse_options=options))
        options = pyarrow.csv.ConvertOptions(
            column_types=table.schema, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
        )
        return seen_by_pyarrow(pyarrow.csv.read_csv(path, convert_options=options))

    compare(case, expected, found, at_least=0.08)


@pytest.mark.parametrize("suffix", ["json", "jsonl", "csv"])
def test_pandas_reads_text(case, suffix):
    def expected(name, table):
        kind = table[name].type
        # Beside a null, pandas reads an integer as a float, so only those that a float holds are compared.
        if kind in (pa.bool_(), pa.string()) or (pa.types.is_integer(kind) and kind.bit_width <= 32):
            # Its CSV reader does not tell empty text from null.
            return [None if suffix == "csv" and value == "" else value for value in table[name].to_pylist()]
        return None

    def found(name, table):
        path = case.export(name, suffix)
        if suffix == "csv":
            types = {name: "str"} if table[name].type == pa.string() else None
            frame = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=types)
        else:
            frame = pd.read_json(path, lines=suffix == "jsonl", dtype=False)
        return [None if isinstance(value, float) and math.isnan(value) else value for value in frame[name].tolist()]

    compare(case, expected, found, at_least=0.05)
