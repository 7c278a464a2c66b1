"""What `write`, `sql` and `search_many` take beside Arrow streams and lists."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tatami

TABLE = pa.table({"id": [1, 2, 3], "word": [None, "b", "c"]})
ROWS = [{"id": 1}, {"word": "b", "id": 2}, {"id": 3, "word": "c"}]
FORMS = {
    "table": lambda: TABLE,
    "dicts": lambda: ROWS,
    "generator of dicts": lambda: (row for row in ROWS),
    "generator of batches": lambda: (batch for batch in TABLE.to_batches(2)),
    "a table and then dicts": lambda: [TABLE.slice(1, 0), TABLE.slice(0, 1), *ROWS[1:]],
    "columns": TABLE.to_pydict,
    "lazy frame": lambda: pl.from_arrow(TABLE).lazy(),
}


@pytest.mark.parametrize("form", FORMS)
def test_rows_may_come_in_many_forms(tmp_path, form):
    tatami.write(tmp_path / "a.tatami", FORMS[form]())
    assert tatami.open(tmp_path / "a.tatami").read().to_pylist() == TABLE.to_pylist()
    found = tatami.sql("SELECT _row, word FROM t WHERE id > 1 ORDER BY id", tables={"t": FORMS[form]()})
    assert found.to_pydict() == {"_row": [1, 2], "word": ["b", "c"]}


def test_a_table_joins_a_dataset(pages):
    found = tatami.sql("SELECT word, url FROM t JOIN p USING (id) WHERE id = 3", tables={"t": TABLE, "p": pages})
    assert found.to_pylist() == [{"word": "c", "url": "https://a.example/0003"}]


def failing():
    yield TABLE
    raise KeyError("mine")


@pytest.mark.parametrize(
    ("data", "error", "words"),
    [
        (failing, KeyError, "mine"),
        (lambda: [TABLE, {"id": 4, "new": 1}], ValueError, "'new'"),
        (lambda: [TABLE, {"id": 4.5}], ValueError, "'id' of type double"),
        (lambda: iter([]), ValueError, "no rows"),
        (lambda: "a.parquet", TypeError, "not str"),
        (lambda: [1, 2], TypeError, "not int"),
    ],
)
def test_rows_that_cannot_be_written_leave_nothing(tmp_path, data, error, words):
    with pytest.raises(error, match=words):
        tatami.write(tmp_path / "a.tatami", data())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("form", [pa.array, lambda words: pa.chunked_array([words]), np.array, pd.Series, iter])
def test_queries_may_be_any_column(pages, form):
    assert pages.search_many(form(["oak", "elm"])).equals(pages.search_many(["oak", "elm"]))


def test_a_query_that_is_no_text_is_named(pages):
    with pytest.raises(TypeError, match="query 1 is None"):
        pages.search_many(pa.array(["oak", None]))


def test_hits_leave_vectors_out_unless_asked(tmp_path):
    columns = {"text": ["oak"], "vector": [[0.5] * 64], "point": [[1.0, 2.0]]}
    schema = pa.schema({"text": pa.string(), "vector": pa.list_(pa.float32(), 64), "point": pa.list_(pa.float32(), 2)})
    tatami.write(tmp_path / "a.tatami", pa.table(columns, schema), index="text")
    pages = tatami.open(tmp_path / "a.tatami")
    assert pages.search("oak").column_names == ["_score", "_row", "_snippet", "text", "point"]
    assert pages.search("oak", columns=["vector"])["vector"].to_pylist() == columns["vector"]
