"""Parquet to tatami to Parquet loses nothing, as the tools that wrote it see it."""

import datetime as dt
import json
import logging
import uuid

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tatami

KEY = "5f2b3c1e-9a47-4d08-b6e1-0c7d8e9fa012"


def round_trip(source):
    tatami.convert(source, source.with_suffix(".tatami"))
    dataset = tatami.open(source.with_suffix(".tatami"))
    dataset.export(source.with_name("back.parquet"))
    return dataset, source.with_name("back.parquet")


def logical_types(path):
    """DuckDB also marks a plain 32-bit integer as one, which says nothing new."""
    marks = [str(column.logical_type) for column in pq.ParquetFile(path).schema]
    return ["None" if mark == "Int(bitWidth=32, isSigned=true)" else mark for mark in marks]


def printed(dataset, folder):
    dataset.export(folder / "rows.json", force=True)
    return json.loads((folder / "rows.json").read_text())


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("INTERVAL '1 year 2 months 3 days 4.005 seconds'", "P14M3DT4.005S"),
        ("INTERVAL '1000 hours'", "P0M0DT3600000S"),
        ("{'a': 1, 'b': [2.5, NULL]}::VARIANT", {"a": 1, "b": [2.5, None]}),
        ("'text'::VARIANT", "text"),
        ("'12:00:00+00'::TIMETZ", "12:00:00.000000Z"),
        (f"'{KEY}'::UUID", KEY),
        ("""'{"a": [1]}'::JSON""", {"a": [1]}),
        ("'POINT(1 2)'::GEOMETRY", "AQEAAAAAAAAAAADwPwAAAAAAAABA"),
    ],
)
@pytest.mark.parametrize("version", ["V1", "V2"])
def test_duckdbs_types_come_back_and_are_printed(tmp_path, value, text, version):
    columns = "v, [v, NULL] AS items, {'inner': v} AS fields"
    if "VARIANT" in value:
        columns = "v"  # DuckDB writes one only at the top
    rows = f"SELECT {columns} FROM (VALUES ({value}), (NULL)) AS t(v)"
    duckdb.sql(f"COPY ({rows}) TO '{tmp_path}/a.parquet' (PARQUET_VERSION {version}, GEOPARQUET_VERSION {version})")
    dataset, back = round_trip(tmp_path / "a.parquet")

    before, after = duckdb.read_parquet(f"{tmp_path}/a.parquet"), duckdb.read_parquet(str(back))
    assert [str(kind) for kind in after.types] == [str(kind) for kind in before.types]
    assert after.select("COLUMNS(*)::VARCHAR").fetchall() == before.select("COLUMNS(*)::VARCHAR").fetchall()
    assert logical_types(back) == logical_types(tmp_path / "a.parquet")
    assert pq.read_table(back).to_pylist() == pq.read_table(tmp_path / "a.parquet").to_pylist()
    assert dataset.read().num_rows == 2

    expected = {"v": text, "items": [text, None], "fields": {"inner": text}}
    assert printed(dataset, tmp_path)[0] == {name: expected[name] for name in before.columns}


@pytest.mark.parametrize("interval", [(-1, 0, 0), (0, 0, -(10**6)), (0, 0, 1000), (0, 0, 2**32 * 10**6)])
def test_an_interval_that_parquet_cannot_hold_is_refused(tmp_path, interval):
    tatami.write(tmp_path / "a.tatami", pa.table({"wait": pa.array([interval], pa.month_day_nano_interval())}))
    with pytest.raises(tatami.InputError, match='"wait".*Parquet cannot hold the interval'):
        tatami.open(tmp_path / "a.tatami").export(tmp_path / "a.parquet")
    assert not (tmp_path / "a.parquet").exists()


def test_a_uuid_is_found_as_it_is_printed(tmp_path):
    duckdb.sql(f"COPY (SELECT '{KEY}'::UUID AS id, 1 AS n UNION ALL SELECT uuid(), 2) TO '{tmp_path}/a.parquet'")
    collection = tatami.Collection(tmp_path / "c")
    collection.add(tmp_path / "a.parquet", key="id")
    rows = collection.open()
    assert rows.read(["n"], where=f"id = '{KEY}'").to_pylist() == [{"n": 1}]
    assert rows.read(["n"], where=f"id IN ('{KEY.upper()}')").to_pylist() == [{"n": 1}]
    for key in (KEY, uuid.UUID(KEY)):
        assert rows.get([key]).to_pylist() == [{"id": uuid.UUID(KEY), "n": 1}]
    found = tatami.sql(f"SELECT id, n FROM t WHERE id = '{KEY}'", tables={"t": rows})
    assert found.to_pylist() == [{"id": uuid.UUID(KEY), "n": 1}]
    collection.delete(keys=[KEY])
    assert collection.open().read(["n"]).to_pylist() == [{"n": 2}]


def test_a_time_in_utc_is_found_as_it_is_printed(tmp_path):
    duckdb.sql(f"COPY (SELECT '12:30:00+00'::TIMETZ AS opens) TO '{tmp_path}/a.parquet'")
    dataset, _ = round_trip(tmp_path / "a.parquet")
    assert dataset.count(where=f"opens = '{printed(dataset, tmp_path)[0]['opens']}'") == 1
    collection = tatami.Collection(tmp_path / "c")
    collection.add(tmp_path / "a.parquet")
    collection.add(tmp_path / "rows.json")
    assert collection.open().read()["opens"].to_pylist() == [dt.time(12, 30)] * 2


def test_timestamps_in_seconds_keep_their_zone(tmp_path):
    moment = dt.datetime(2026, 3, 1, tzinfo=dt.timezone.utc)
    pq.write_table(pa.table({"at": pa.array([moment], pa.timestamp("s", "Asia/Tokyo"))}), tmp_path / "a.parquet")
    assert pq.read_table(round_trip(tmp_path / "a.parquet")[1]).equals(pq.read_table(tmp_path / "a.parquet"))


@pytest.mark.parametrize("count", [4, 300, 20_000])
def test_categories_keep_their_order_and_unused_values(tmp_path, count):
    grades = pd.CategoricalDtype([f"{count - n}" for n in range(count)], ordered=True)
    codes = [None if n % 7 == 0 else n * 31 % (count - 1) for n in range(50_000)]
    frame = pd.DataFrame({"grade": pd.Categorical.from_codes([-1 if c is None else c for c in codes], dtype=grades)})
    frame.to_parquet(tmp_path / "a.parquet")
    _, back = round_trip(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(back), frame)
    matching = duckdb.sql(f"SELECT count(*) FROM '{back}' WHERE grade = '2'").fetchall()[0][0]
    assert matching == (frame.grade == "2").sum()


def test_a_polars_enum_comes_back(tmp_path):
    size = pl.Enum(["small", "medium", "large"])
    frame = pl.DataFrame({"size": ["large", None, "small"], "sizes": [["large"], [], None]})
    frame = frame.cast({"size": size, "sizes": pl.List(size)})
    frame.write_parquet(tmp_path / "a.parquet")
    dataset, back = round_trip(tmp_path / "a.parquet")
    dataset.export(tmp_path / "back.arrow")
    for found in (pl.read_parquet(back), pl.read_ipc(tmp_path / "back.arrow"), dataset.to_polars().collect()):
        assert (found.schema, found.to_dicts()) == (frame.schema, frame.to_dicts())


def test_files_with_different_categories_export_one_order(tmp_path):
    collection = tatami.Collection(tmp_path / "c")
    for grades in (["low", "high"], ["low", "mid", "high"], [*(f"{n}" for n in range(126)), "low"]):
        keys = pa.array(range(len(grades)), pa.int8())
        collection.add(pa.table({"grade": pa.DictionaryArray.from_arrays(keys, grades, ordered=True)}))
    rows = collection.open()
    rows.export(tmp_path / "a.parquet")
    rows.export(tmp_path / "a.arrow")
    for frame in (pd.read_parquet(tmp_path / "a.parquet"), pd.read_feather(tmp_path / "a.arrow"), rows.to_pandas()):
        assert frame.grade.cat.ordered
        assert list(frame.grade.cat.categories[-4:]) == ["125", "low", "mid", "high"]
        assert list(frame.grade[:6]) == ["low", "high", "low", "mid", "high", "0"]


def test_row_groups_with_different_categories_export_one_order(tmp_path):
    lists = (["low", "high"], ["low", "mid", "high"])
    chunks = [pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.int8()), grades, ordered=True) for grades in lists]
    tatami.write(tmp_path / "a.tatami", pa.table({"grade": pa.chunked_array(chunks)}), row_group_rows=2)
    tatami.open(tmp_path / "a.tatami").export(tmp_path / "a.arrows")
    grades = pa.ipc.open_stream(tmp_path / "a.arrows").read_pandas().grade
    assert list(grades.cat.categories) == ["low", "mid", "high"]
    assert list(grades) == ["high", "low", "mid", "low"]


def test_a_map_with_a_repeated_key_is_exported_as_a_list_of_all_its_entries(tmp_path, caplog):
    kind = pa.map_(pa.string(), pa.string())
    cookies = [("cookie", "a"), ("host", "h"), ("cookie", "b")]
    nested = pa.array([{"once": [("k", "v")], "twice": cookies}, None], pa.struct({"once": kind, "twice": kind}))
    tatami.write(tmp_path / "a.tatami", pa.table({"once": pa.array([[("k", "v")], None], kind), "headers": nested}))
    with caplog.at_level(logging.INFO, "tatami"):
        tatami.open(tmp_path / "a.tatami").export(tmp_path / "a.parquet")
    assert '"headers" has a map with a repeated key' in caplog.text
    assert '"once"' not in caplog.text

    entries = [{"key": key, "value": value} for key, value in cookies]
    rows = duckdb.sql(f"SELECT once, headers.once, headers.twice FROM '{tmp_path}/a.parquet'").fetchall()
    assert rows == [({"k": "v"}, {"k": "v"}, entries), (None, None, None)]
    assert pq.read_table(tmp_path / "a.parquet")["headers"][0]["twice"].as_py() == entries
    assert pl.read_parquet(tmp_path / "a.parquet")["headers"][0]["twice"] == entries
    tatami.convert(tmp_path / "a.parquet", tmp_path / "b.tatami")
    assert tatami.open(tmp_path / "b.tatami")[0]["headers"]["twice"] == entries
