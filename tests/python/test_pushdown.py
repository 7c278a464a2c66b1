import datetime as dt
import functools
import operator

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import tatami
from tatami._pushdown.arrow import Scannable
from tatami._pushdown.polars import lazy_frame

NOON = dt.datetime(2026, 3, 2, 12, tzinfo=dt.timezone.utc)
f = ds.field


class Spy:
    """Records what reaches the scan."""

    def __init__(self, native):
        self.native, self.schema = native, native.schema

    def scan(self, columns, where, *rest):
        self.columns, self.where = columns, where
        return self.native.scan(columns, where, *rest)


@pytest.mark.parametrize(
    ("expression", "is_pushed"),
    [
        ((f("id") >= 10) & (f("lang") == "it's"), True),
        (f("lang").isin(["de", "en"]) | f("score").is_null(), True),
        ((f("at") < NOON) & (f("meta", "depth") != 1), True),
        (f("score") > 0.1, True),
        ((f("id") + 1 > 5) & f("lang").is_valid(), True),
        (~(f("score") > 0.1), False),
        (f("lang").isin(["de", None]), False),
        ((f("id") < 2.5) | (f("id") == 9), False),
        (f("score").is_null(nan_is_null=True), False),
        (f("url").isin([f"https://a.example/{n:04}" for n in range(990, 60_000)]), False),
        (functools.reduce(operator.or_, (f("id") == n for n in range(100))), False),
    ],
)
def test_pyarrow_gets_its_own_answer(pages, table, expression, is_pushed):
    spy = Spy(pages._native)
    assert Scannable(spy).to_table(["id"], expression) == ds.dataset(table).to_table(["id"], expression)
    assert (spy.where is not None) == is_pushed
    assert "body" not in spy.columns
    assert pages.filter(expression).count_rows() == table.filter(expression).num_rows


@pytest.mark.parametrize(
    ("expression", "is_pushed"),
    [
        ((pl.col("id") >= 10) & (pl.col("lang") == "it's"), True),
        (pl.col("lang").is_in(["de", "en"]) | pl.col("score").is_null(), True),
        (pl.col("at") < NOON, True),
        (pl.col("id").is_between(5, 9, closed="left"), True),
        (pl.col("score") > 0.1, True),
        (pl.col("score") < float("inf"), False),
        (pl.col("title").str.contains("a") | (pl.col("id") == 1), False),
    ],
)
def test_polars_gets_its_own_answer(pages, table, expression, is_pushed):
    spy = Spy(pages._native)
    assert (
        lazy_frame(spy).filter(expression).select("id").collect().equals(pl.DataFrame(table).filter(expression)[["id"]])
    )
    assert (spy.where is not None) == is_pushed
    assert "body" not in spy.columns
    for shape in [lambda rows: rows.filter(expression).head(3), lambda rows: rows.head(30).filter(expression)]:
        assert shape(pages.to_polars()).collect().equals(shape(pl.DataFrame(table)))


def test_duckdb_pushes_down(pages, table):
    query = "SELECT title, count(*) FROM {} WHERE lang = 'de' AND id < 300 GROUP BY ALL ORDER BY ALL"
    spy = Spy(pages._native)
    spied = Scannable(spy)  # noqa: F841
    expected = duckdb.sql(query.format('"table"')).fetchall()
    assert duckdb.sql(query.format("spied")).fetchall() == duckdb.sql(query.format("pages")).fetchall() == expected
    assert "'de'" in spy.where and "body" not in spy.columns


def test_a_dataset_is_an_arrow_stream(pages):
    assert pa.table(pages).shape == pl.DataFrame(pages).shape == pd.DataFrame.from_arrow(pages).shape == (1000, 8)
    assert pages.to_pandas(["id"], "id < 2")["id"].tolist() == [0, 1]


def test_a_polars_column_of_nulls_is_written(tmp_path):
    frame = pl.DataFrame({"id": [1, 2], "nothing": [None, None]})
    tatami.write(tmp_path / "a.tatami", frame)
    tatami.Collection(tmp_path / "b").add(frame)
    for name in ["a.tatami", "b"]:
        assert tatami.open(tmp_path / name).to_polars().collect().equals(frame)
