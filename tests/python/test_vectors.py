"""Searches by vector, with NumPy arrays, beside NumPy's own answers."""

import numpy as np
import pyarrow as pa
import pytest
import tatami

ROWS, DIMENSIONS = 3000, 256


@pytest.fixture(scope="module")
def vectors():
    random = np.random.default_rng(1)
    topics = random.normal(size=(30, DIMENSIONS))
    return (topics[np.arange(ROWS + 20) % 30] + random.normal(size=(ROWS + 20, DIMENSIONS))).astype("f4")


@pytest.fixture(scope="module")
def pages(vectors, tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "pages.tatami"
    lists = pa.FixedSizeListArray.from_arrays(vectors[:ROWS].ravel(), DIMENSIONS)
    rows = pa.table({"id": np.arange(ROWS), "text": [f"page w{n}" for n in range(ROWS)], "v": lists})
    tatami.write(path, rows, index="text", vector={"v": "dot"})
    return tatami.open(path)


def rows_of(hits):
    return hits["_row"].to_pylist()


def test_a_search_finds_what_numpy_does(pages, vectors):
    found = 0
    for query in vectors[ROWS:]:
        truth = np.argsort(-(vectors[:ROWS] @ query))[:10].tolist()
        assert rows_of(pages.search(near=query, exact=True, columns=[])) == truth
        found += len(set(truth) & set(rows_of(pages.search(near=query, columns=[]))))
    assert found >= 0.95 * 200


def test_a_vector_is_any_array_or_sequence(pages, vectors):
    query = vectors[ROWS]
    strided = np.repeat(query, 2)[::2]
    for same in (query.astype("f8"), query.astype(">f4"), strided, query.tolist(), tuple(query)):
        assert pages.search(near=same) == pages.search(near=query)


def test_a_matrix_is_one_search_for_each_row(pages, vectors):
    queries = vectors[ROWS : ROWS + 3]
    for texts in (None, ["w7", "", "w9"]):
        many = pages.search_many(texts, k=4, where="id < 2000", near=queries)
        assert many["_query"].to_pylist() == [0] * 4 + [1] * 4 + [2] * 4
        each = [pages.search(texts and texts[n], 4, "id < 2000", near=queries[n]) for n in range(3)]
        assert rows_of(many) == [row for hits in each for row in rows_of(hits)]


def test_a_hybrid_hit_shows_both_ranks(pages, vectors):
    (hit,) = pages.search("w7", k=1, near=vectors[7], explain=True).to_pylist()
    assert (hit["id"], hit["_explain"]["text_rank"], hit["_explain"]["vector_rank"]) == (7, 1, 1)
    assert hit["_score"] == pytest.approx(2 / 61)


def test_an_index_is_added_without_a_text_index(tmp_path):
    tatami.write(path := tmp_path / "points.tatami", pa.table({"at": [[0.0, 0.0], None, [3.0, 4.0]]}))
    tatami.index(path, vector="at:l2")
    points = tatami.open(path)
    assert [index["metric"] for index in points.inspect()["vectors"]] == ["l2"]
    assert points.search(near=[3, 4]).to_pydict() == {"_score": [0.0, -5.0], "_row": [2, 0]}


def test_a_wrong_vector_is_refused(pages, vectors):
    with pytest.raises(ValueError, match="3 dimensions"):
        pages.search(near=[1, 2, 3])
    with pytest.raises(ValueError, match="search_many"):
        pages.search(near=vectors[:2])
    with pytest.raises(ValueError, match="2 queries and 3 vectors"):
        pages.search_many(["a", "b"], near=vectors[:3])
