import datetime as dt
import functools

import numpy as np
import pyarrow as pa
import pytest
import tatami
from tatami._backfill import name_of


@pytest.fixture
def crawl(tmp_path):
    crawl = tatami.Collection(tmp_path / "crawl")
    for start in (0, 4, 8):
        ids = range(start, start + 4)
        crawl.add(pa.table({"id": ids, "text": ["oak " * (n + 1) for n in ids]}), key="id", index="text")
    return crawl


def column(crawl, name, at=None):
    return crawl.open(at).read([name])[name].to_pylist()


def test_columns_are_merged_set_renamed_and_dropped(crawl, tmp_path):
    assert crawl.tag("raw") == 3
    scores = pa.table({"id": [11, 0, 99], "score": [0.5, 0.25, 1.0], "other": [1, 2, 3]})
    assert crawl.merge(scores, on=["id"], columns=["score"]) == tatami.Updated(5, 2, 1)
    (tmp_path / "more.csv").write_text("id;score\n1;2\n")
    assert crawl.merge(tmp_path / "more.csv", delimiter=";").rows == 1
    assert crawl.set("score", "score * 2", where="id < 5").rows == 5
    assert column(crawl, "score") == [0.5, 4.0, *[None] * 9, 0.5]
    crawl.set({"even": "id % 2 = 0", "text": "'elm'"}, where="id = 2")
    crawl.rename("text", "body")
    assert crawl.open().search("body:elm")["even"].to_pylist() == [True]
    assert crawl.diff("raw").to_pydict() == {"id": [0, 1, 2, 11], "_change": ["changed"] * 4}
    crawl.drop("even", "score", purge=True)
    assert crawl.open().schema.names == ["id", "body"]

    assert crawl.tags() == {"raw": 3}
    assert column(crawl, "text", at="raw")[2] == "oak oak oak "
    assert tatami.sql(f"SELECT count(text) AS n FROM '{crawl.path}@raw'")["n"].to_pylist() == [12]
    crawl.tag("raw", delete=True)
    foreseen = crawl.vacuum(dt.timedelta(0), dry_run=True)
    assert crawl.vacuum(dt.timedelta(0)) == foreseen > 0
    with pytest.raises(tatami.InputError, match="comes twice"):
        crawl.merge(pa.table({"id": [1, 1], "score": [1, 2]}))
    with pytest.raises(FileNotFoundError, match=r"\.tags\(\)"):
        crawl.open(at="raw")


def test_a_function_s_own_exception_comes_out_and_the_same_call_resumes(crawl):
    seen, broken = [], [True]

    def embed(batch):
        ids = batch["id"].to_numpy()
        if broken and ids[0] == 8:
            raise ZeroDivisionError("the model fell over")
        seen.extend(ids)
        return np.stack([ids, -ids], axis=1).astype("float32")

    with pytest.raises(ZeroDivisionError, match="fell over"):
        crawl.set("vector", embed, columns=["id"], batch_size=3)
    assert column(crawl, "vector")[7:9] == [[7, -7], None]
    broken.clear()
    crawl.compact()
    assert crawl.set("vector", embed, columns=["id"], batch_size=3).rows == 4
    assert seen == list(range(12))
    assert crawl.open().schema.field("vector").type == pa.list_(pa.float32(), 2)
    assert column(crawl, "vector") == [[n, -n] for n in range(12)]


def test_a_class_is_made_once_and_mistakes_are_refused(crawl):
    made = []

    class Counter:
        def __init__(self):
            made.append(self)

        def __call__(self, batch):
            return [len(text.split()) for text in batch["text"].to_pylist()]

    assert crawl.set("words", Counter, columns=["text"], where="words IS NULL AND id > 0").rows == 11
    assert (len(made), column(crawl, "words")) == (1, [None, *range(2, 13)])
    with pytest.raises(TypeError, match="columns"):
        crawl.set("words", Counter)
    with pytest.raises(ValueError, match="txet"):
        crawl.set("words", Counter, columns=["txet"])
    with pytest.raises(tatami.InputError, match="1 values for 4 rows"):
        crawl.set("words", lambda batch: [1], columns=["text"])


def test_a_function_is_known_by_its_code_and_its_plain_arguments():
    def times(factor):
        return lambda batch: batch * factor

    def scaled(batch, factor):
        return batch * factor

    different = [times(2), times(3), lambda batch: batch + 2, lambda batch: batch + 3, np.sqrt]
    different += [functools.partial(scaled, factor=factor) for factor in (2, 3)]
    assert len({name_of(function) for function in different}) == len(different)
    assert name_of(times(2)) == name_of(times(2))


def test_keys_of_several_columns_are_tuples(tmp_path):
    verses = tatami.Collection(tmp_path / "verses")
    verses.add(pa.table({"book": ["a", "a", "b", "a"], "n": [1, 2, 1, 1], "v": [1, 2, 3, 4]}), key=["book", "n"])
    assert verses.open().get([("b", 1), ("a", 1), ("b", 2)])["v"].to_pylist() == [3, 4]
    assert verses.delete(keys=[("a", 2), ("b", 1)]) == 2
    assert column(verses, "v") == [4]
