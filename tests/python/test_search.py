"""Facets, sorting and the other options of a search, from Python and SQL, beside DuckDB."""

import datetime

import duckdb
import pyarrow as pa
import pytest
import tatami


@pytest.fixture(scope="module")
def rows():
    start = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
    return pa.table(
        {
            "id": range(600),
            "site": pa.array([None if n % 11 == 0 else f"s{n * n % 13}" for n in range(600)]).dictionary_encode(),
            "price": [[0.0, -0.0, 2.5, None, float("nan")][n % 5] for n in range(600)],
            "seen": [start + datetime.timedelta(hours=17 * (n * 7 % 600)) for n in range(600)],
            "text": [" ".join(["tide"] * (n % 4) + ["moon"] * (n % 3) + [f"w{n % 50}"]) for n in range(600)],
        }
    )


@pytest.fixture(scope="module")
def dataset(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("search") / "rows.tatami"
    tatami.write(path, rows, index="text")
    return tatami.open(path)


def of_duckdb(dataset, statement):
    matches = dataset.search("tide", 600, columns=["id", "site", "price", "seen"])
    connection = duckdb.connect()
    connection.register("matches", matches)
    return connection.execute(statement).fetchall()


@pytest.mark.parametrize("column", ["site", "price"])
def test_facets_are_groups(dataset, column):
    expected = of_duckdb(dataset, f"SELECT {column}, count(*) FROM matches GROUP BY 1 ORDER BY 2 DESC, 1 NULLS LAST")
    found = dataset.facets("tide", [column], 100)
    assert [(repr(row["value"]), row["count"]) for row in found.to_pylist()] == [
        (repr(0.0 if value == 0 else value), count) for value, count in expected
    ]
    assert sum(dataset.facets(None, column, 100)["count"].to_pylist()) == 600


def test_facets_of_different_types_are_text(dataset):
    assert dataset.facets("tide", ["site", "id"], 1, "id = 3")["value"].to_pylist() == ["s9", "3"]


def test_a_histogram_of_instants_goes_by_months(dataset):
    expected = of_duckdb(
        dataset, "SELECT count(*) FROM matches GROUP BY date_trunc('month', timezone('UTC', seen)) ORDER BY min(seen)"
    )
    found = dataset.histogram("tide", "seen")
    assert found["count"].to_pylist() == [count for (count,) in expected]
    assert found["to"][0].as_py() == datetime.datetime(2024, 2, 1, tzinfo=datetime.UTC)


def test_sorted_and_distinct_hits_are_the_same_in_sql(dataset):
    order = "price DESC NULLS LAST, _score DESC, id"
    first_of_each = f"SELECT id FROM matches QUALIFY row_number() OVER (PARTITION BY site ORDER BY {order}) = 1"
    expected = [id for (id,) in of_duckdb(dataset, f"{first_of_each} ORDER BY {order}")]
    assert dataset.search("tide", 50, sort="price:desc", distinct="site")["id"].to_pylist() == expected

    hits = "search('t', 'tide', sort => 'price:desc', distinct => 'site')"
    assert tatami.sql(f"SELECT id FROM {hits}", {"t": dataset})["id"].to_pylist() == expected
    assert tatami.sql(f"SELECT count(*) AS n FROM {hits}", {"t": dataset})["n"].to_pylist() == [len(expected)]
    scores = tatami.sql("SELECT _score FROM search('t', 'tide', sort => 'id') ORDER BY _score DESC", {"t": dataset})
    assert scores["_score"].to_pylist() == dataset.search("tide", 600)["_score"].to_pylist()


def test_sql_sorts_as_many_matches_in_its_memory_as_a_search_does(tmp_path):
    rows = 300_000
    table = pa.table({"text": ["tide"] * rows, "price": [row % 1000 for row in range(rows)]})
    tatami.write(tmp_path / "t.tatami", table, index="text")
    hits = f"search('{tmp_path / 't.tatami'}', 'tide', sort => 'price:desc')"
    assert tatami.sql(f"SELECT _row FROM {hits} LIMIT 2", memory="32MB")["_row"].to_pylist() == [999, 1999]


def test_similar_rows_slips_and_weights(dataset):
    similar = dataset.search(like=1, k=11)["id"].to_pylist()
    assert sorted(similar) == list(range(51, 600, 50))
    in_sql = tatami.sql("SELECT id FROM search('t', '', like => 1) LIMIT 11", {"t": dataset})
    assert in_sql["id"].to_pylist() == similar
    assert dataset.count("mooon", fuzzy=True) == dataset.count("moon")
    assert (dataset.suggest("tide mooon"), dataset.suggest("tide")) == ("tide moon", None)
    assert (
        dataset.search("tide", weights={"text": 9})["_score"][0].as_py() > dataset.search("tide")["_score"][0].as_py()
    )
    with pytest.raises(TypeError, match="needs a query"):
        dataset.search()
