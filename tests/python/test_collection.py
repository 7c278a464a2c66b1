import datetime as dt
import pickle
import subprocess
import sys

import pyarrow as pa
import pytest
import tatami


def bodies(dataset):
    return dict(zip(*dataset.read(["url", "body"]).to_pydict().values(), strict=True))


def test_a_collection_s_whole_life(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"url": "a", "body": "old oak"}\n{"url": "b", "body": "secret elm"}\n')
    crawl = tatami.Collection(tmp_path / "crawl")
    assert crawl.add(tmp_path / "a.jsonl", key="url", index="body")[:4] == (1, 2, 0, [])
    assert crawl.add([tmp_path / "a.jsonl"]).skipped == [str(tmp_path / "a.jsonl")]
    first = pickle.dumps(crawl.open())
    assert crawl.add(pa.table({"url": ["a", "c"], "body": ["new oak", "fir"]}))[:4] == (2, 2, 1, [])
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


def test_upserts_keep_values_and_count_their_rows(tmp_path):
    crawl = tatami.Collection(tmp_path / "crawl")
    first = crawl.add(pa.table({"url": ["a", "b", "a"], "body": ["1", "2", "3"], "at": [1, 1, 2]}), key="url")
    assert (first.received_rows, first.rows, first.repeated_rows) == (3, 2, 1)
    scores = pa.table({"url": ["a", "b"], "at": [1, 5]})
    with pytest.raises(tatami.InputError, match='lacks the column "body"'):
        crawl.add(scores)
    assert crawl.add(scores, missing="keep", newest="at").outdated_rows == 1
    assert crawl.open().read().to_pylist() == [{"url": "a", "body": "3", "at": 2}, {"url": "b", "body": "2", "at": 5}]

    assert (crawl.block("at > 4"), crawl.block(keys=["c"])) == (1, 0)
    assert crawl.blocked()["where"].to_pylist() == ["at > 4", None]
    assert crawl.add(pa.table({"url": ["c", "d"], "at": [1, 9]})).blocked_rows == 2
    assert (crawl.unblock("at > 4"), crawl.unblock(keys=["c", "z"]), len(crawl.blocked())) == (1, 1, 0)


def test_a_purge_by_another_process_ends_an_open_dataset(tmp_path):
    crawl = tatami.Collection(tmp_path / "crawl")
    crawl.add(pa.table({"url": ["a", "b"], "body": ["secret", "fine"]}), key="url")
    pinned = crawl.open(at=1)
    assert bodies(pinned)["a"] == "secret"
    purge = ["collection", "delete", crawl.path, "--where", "url = 'a'", "--purge"]
    subprocess.run([sys.executable, "-m", "tatami", *purge], check=True, capture_output=True)
    with pytest.raises(FileNotFoundError, match="purge"):
        pinned.get(["a"])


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


def test_add_and_merge_take_whatever_write_does(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 0}\n')
    crawl = tatami.Collection(tmp_path / "crawl")
    crawl.add(tmp_path.glob("*.jsonl"), key="id")
    crawl.add([{"id": 1}])
    crawl.add({"id": n} for n in (2, 3))
    crawl.merge({"id": [1, 3], "stars": [5, 7]})
    assert crawl.open().read().to_pydict() == {"id": [0, 1, 2, 3], "stars": [None, 5, None, 7]}
