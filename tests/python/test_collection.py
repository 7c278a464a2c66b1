import datetime as dt
import pickle

import pyarrow as pa
import pytest
import tatami


def bodies(dataset):
    return dict(zip(*dataset.read(["url", "body"]).to_pydict().values(), strict=True))


def test_a_collection_s_whole_life(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"url": "a", "body": "old oak"}\n{"url": "b", "body": "secret elm"}\n')
    crawl = tatami.Collection(tmp_path / "crawl")
    assert crawl.add(tmp_path / "a.jsonl", key="url", index="body") == (1, 2, 0, [])
    assert crawl.add([tmp_path / "a.jsonl"]).skipped == [str(tmp_path / "a.jsonl")]
    first = pickle.dumps(crawl.open())
    assert crawl.add(pa.table({"url": ["a", "c"], "body": ["new oak", "fir"]})) == (2, 2, 1, [])
    assert bodies(crawl.open()) == {"b": "secret elm", "a": "new oak", "c": "fir"}
    assert [crawl.open()[row]["url"] for row in range(3)] == ["b", "a", "c"]
    assert bodies(pickle.loads(first)) == bodies(crawl.open(at=1)) == {"a": "old oak", "b": "secret elm"}

    assert crawl.delete(keys=["c", "z"], dry_run=True) == crawl.delete("url = 'c'") == 1
    assert len(crawl.open(at=crawl.restore(2))) == 3
    assert [commit["version"] for commit in crawl.log()] == [4, 3, 2, 1]
    assert crawl.delete(keys="b", purge=True) == 1
    crawl.compact()
    crawl.vacuum(dt.timedelta(0))
    assert (crawl.open().count("oak"), crawl.open().count("secret"), crawl.open().inspect()["rows"]) == (1, 0, 2)
    with pytest.raises(ValueError, match="either"):
        crawl.delete()


@pytest.mark.parametrize(
    "keys",
    [
        pa.array([b"\xff\x00", b"ab"]),
        pa.array([dt.timedelta(seconds=90), dt.timedelta(0)]),
        pa.array([1001, 1000], pa.timestamp("ns", "Europe/Oslo")),
        pa.array([2**64 - 1, 1], pa.uint64()),
    ],
)
def test_keys_keep_their_type(tmp_path, keys):
    table = tatami.Collection(tmp_path / "table")
    table.add(pa.table({"key": keys, "id": [0, 1]}), key="key")
    first = keys.to_pylist()[:1]
    assert table.open().get(first)["id"].to_pylist() == [0]
    assert table.delete(keys=keys, dry_run=True) == 2
    assert table.delete(keys=[]) == 0
    assert table.delete(keys=first) == 1
    assert table.open().read()["id"].to_pylist() == [1]
