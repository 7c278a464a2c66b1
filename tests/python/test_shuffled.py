"""The shuffled scan. `tests/loader` runs it under PyTorch."""

import json
import multiprocessing
import pickle
import subprocess
import sys

import pyarrow as pa
import pytest
import tatami


def ids(batches):
    return [batch["id"].to_pylist() for batch in batches]


def flat(batches):
    return [row for batch in ids(batches) for row in batch]


def in_turn(parts):
    """One item from each part after another."""
    return [part[step] for step in range(len(parts[0])) for part in parts if step < len(part)]


def test_an_epoch_has_every_row_once_with_its_values(pages, table):
    scan = pages.shuffled(50, ["id", "body", "meta"], seed=3)
    rows = pa.Table.from_batches(scan, scan.schema)
    assert [batch.num_rows for batch in scan] == [50] * len(scan) == [50] * 20
    assert rows.sort_by("id").equals(table.select(["id", "body", "meta"]))
    assert flat(scan) != sorted(flat(scan))
    assert flat(pages.shuffled(50, seed=4)) != flat(scan)


def test_each_epoch_has_another_order_and_a_batch_may_span_two(pages):
    rows = flat(pages.shuffled(300, ["id"], epochs=3))
    epochs = [rows[:1000], rows[1000:2000], rows[2000:]]
    assert all(sorted(epoch) == list(range(1000)) for epoch in epochs)
    assert epochs[0] != epochs[1] != epochs[2]


@pytest.mark.parametrize(("batch_size", "world", "workers"), [(7, 3, 2), (1, 8, 5), (64, 5, 4), (400, 3, 2)])
@pytest.mark.parametrize("pad", [False, True])
def test_ranks_and_workers_divide_one_order(pages, table, batch_size, world, workers, pad):
    where = "lang = 'en' OR id < 100"
    passing = [row["id"] for row in table.to_pylist() if row["lang"] == "en" or row["id"] < 100]
    order = flat(pages.shuffled(len(passing), ["id"], where, seed=1, epochs=4))
    assert sorted(order[: len(passing)]) == passing

    step = batch_size * world
    steps = -(-len(passing) // step) if pad else len(passing) // step
    ranks = []
    for rank in range(world):
        scan = pages.shuffled(batch_size, ["id"], where, seed=1, shard=(rank, world), pad=pad)
        ranks.append(in_turn([ids(scan.batches((worker, workers))) for worker in range(workers)]))
        assert len(scan) == steps
        assert [len(batch) for batch in ranks[-1]] == [batch_size] * steps
    assert [row for batch in in_turn(ranks) for row in batch] == order[: steps * step]


def test_it_resumes_with_other_ranks_and_another_batch_size(pages):
    order = flat(pages.shuffled(100, ["id"], seed=5, epochs=2))
    saved = json.dumps(pages.shuffled(30, seed=5, epochs=2, shard=(3, 4)).position(5))
    ranks = [
        pages.shuffled(20, ["id"], seed=5, epochs=2, shard=(rank, 2)).resume(json.loads(saved)) for rank in range(2)
    ]
    assert [row for batch in in_turn([ids(rank) for rank in ranks]) for row in batch] == order[600:]
    assert flat(pages.shuffled(1, ["id"], seed=5, epochs=2).resume(ranks[1].position(34))) == order[1960:]
    assert list(ranks[0].resume(ranks[0].position(len(ranks[0])))) == []


def test_a_seed_keeps_its_order(pages):
    """Checkpoints depend on it."""
    assert ids(pages.shuffled(6, ["id"], seed=1))[0] == [386, 251, 849, 985, 550, 154]


def test_files_and_deleted_rows_do_not_change_the_order(pages, table, tmp_path):
    crawl = tatami.Collection(tmp_path / "crawl")
    for start in range(0, 1000, 250):
        crawl.add(table.select(["id", "title"]).slice(start, 250), no_merge=True)
    crawl.delete("id BETWEEN 240 AND 300")
    expected = pages.shuffled(10, ["id"], "title <> 'oak' AND NOT id BETWEEN 240 AND 300", block_rows=8)
    assert ids(crawl.open().shuffled(10, where="title <> 'oak'", block_rows=8)) == ids(expected)


def test_no_rows_make_no_batches(pages):
    assert list(pages.shuffled(4, where="id < 0", pad=True)) == []


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_it_goes_to_other_processes(pages, method):
    scan = pages.shuffled(16, ["id"], "lang = 'de'", seed=2, shard=(1, 2))
    scan = scan.resume(scan.position(2))
    running = iter(scan)
    next(running)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert ids(pool.apply(list, [scan])) == ids(scan) == ids(pickle.loads(pickle.dumps(scan)))
    assert ids(running) == ids(scan)[1:]


def test_it_does_not_import_torch(pages):
    script = "import sys, tatami; list(tatami.open(sys.argv[1]).shuffled(500)); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, pages.source], check=True)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda pages: pages.shuffled(0), "batch_size"),
        (lambda pages: pages.shuffled(1, epochs=0), "epochs"),
        (lambda pages: pages.shuffled(1, epochs=2**62), "more rows than"),
        (lambda pages: pages.shuffled(1, seed=-1), "seed"),
        (lambda pages: pages.shuffled(1, shard=(2, 2)), "no shard 2"),
        (lambda pages: pages.shuffled(1, ["titel"]), "title"),
        (lambda pages: pages.shuffled(1).batches((2, 2)), "no worker 2"),
        (lambda pages: pages.shuffled(100).position(11), "10 batches"),
        (lambda pages: pages.shuffled(1, seed=2).resume(pages.shuffled(1).position(3)), "seed was 0, not 2"),
        (lambda pages: pages.shuffled(1, where="id < 9").resume(pages.shuffled(1).position(3)), "1000, not 9"),
        (lambda pages: pages.shuffled(1).resume({"step": 3}), "position"),
    ],
)
def test_mistakes_are_refused(pages, call, words):
    with pytest.raises(ValueError, match=words):
        call(pages)
