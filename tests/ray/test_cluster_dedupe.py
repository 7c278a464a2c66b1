import random

import pyarrow as pa
import pytest
import tatami
import tatami.ray


def edited_copies(first, count):
    rng = random.Random(first)
    stories = [[f"s{story}w{word}" for word in range(60)] for story in range(80)]
    texts = [" ".join(word if rng.random() > 0.015 else "x" for word in rng.choice(stories)) for _ in range(count)]
    return pa.table({"id": range(first, first + count), "text": texts})


@pytest.mark.parametrize("near", [None, 0.8])
def test_a_cluster_marks_the_same_rows_as_one_machine(tmp_path, near):
    crawl = tatami.Collection(tmp_path / "crawl")
    for first in range(0, 450, 150):
        crawl.add(edited_copies(first, 150), key="id", no_merge=True)
    crawl.delete("id BETWEEN 100 AND 170")
    tatami.write(tmp_path / "old.tatami", edited_copies(1000, 30))
    options = {"near": near, "keep": "longest", "against": tmp_path / "old.tatami"}
    here = tatami.dedupe(crawl, "text", mark="here", **options)
    there = tatami.ray.dedupe(crawl, "text", mark="there", **options)
    assert 50 < here.duplicates < here.rows
    assert there == here._replace(version=here.version + 1)
    rows = crawl.open().read()
    assert rows["there"].to_pylist() == rows["here"].to_pylist()


def test_a_worker_that_sees_other_files_fails_the_call(tmp_path):
    tatami.write(tmp_path / "a.tatami", edited_copies(0, 20))
    source = tatami.open(tmp_path / "*.tatami")
    tatami.write(tmp_path / "b.tatami", edited_copies(20, 20))
    with pytest.raises(tatami.InputError, match="other files"):
        tatami.ray.dedupe(source, "text", output=tmp_path / "kept.jsonl")
    assert not (tmp_path / "kept.jsonl").exists()
