"""The shuffled scan in PyTorch's DataLoader. CI runs these in an environment of their own, which has torch."""

import json
import subprocess
import sys

import pyarrow as pa
import pytest
import tatami

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
DataLoader = torch.utils.data.DataLoader
ROWS = 500


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    path = tmp_path_factory.mktemp("loader") / "pages.tatami"
    rows = pa.table({"id": range(ROWS), "text": [f"page {n}" for n in range(ROWS)]})
    tatami.write(path, rows, blob=["text"], row_group_rows=64)
    return tatami.open(path)


def ids(batches):
    return [batch["id"].to_pylist() for batch in batches]


def as_tensor(batch):
    return torch.tensor(batch["id"].to_pylist())


@pytest.mark.parametrize(("workers", "method"), [(0, None), (1, "fork"), (3, "fork"), (2, "spawn")])
def test_workers_change_no_batch_and_no_order(pages, workers, method):
    scan = pages.shuffled(16, where="id >= 30", seed=1, shard=(1, 2))
    loader = DataLoader(scan, batch_size=None, num_workers=workers, multiprocessing_context=method)
    batches = list(loader)
    assert len(batches) == len(loader) == 470 // 32
    assert batches == list(scan)
    assert all(row["text"] == f"page {row['id']}" for batch in batches for row in batch.to_pylist())


def test_training_resumes_where_it_stopped(pages, tmp_path):
    scan = pages.shuffled(10, ["id"], seed=4, epochs=2)
    seen = []
    for step, batch in enumerate(DataLoader(scan, batch_size=None, num_workers=3, collate_fn=as_tensor), start=1):
        seen.append(batch.tolist())
        if step == 47:
            torch.save({"data": scan.position(step)}, tmp_path / "checkpoint.pt")
            break
    rest = pages.shuffled(10, ["id"], seed=4, epochs=2).resume(torch.load(tmp_path / "checkpoint.pt")["data"])
    seen += [batch.tolist() for batch in DataLoader(rest, batch_size=None, num_workers=2, collate_fn=as_tensor)]
    assert seen == ids(scan)


def test_persistent_workers_go_through_it_again(pages):
    scan = pages.shuffled(100)
    loader = DataLoader(scan, batch_size=None, num_workers=2, persistent_workers=True)
    assert ids(loader) == ids(loader) == ids(scan)


def test_a_dataset_is_a_map_style_dataset(pages):
    loader = DataLoader(pages, batch_size=32, shuffle=True, num_workers=2, collate_fn=list)
    assert sorted(row["id"] for batch in loader for row in batch) == list(range(ROWS))


def test_torch_may_be_imported_after_the_scan_is_made(pages):
    script = """
import sys, tatami
scan = tatami.open(sys.argv[1]).shuffled(100)
assert "torch" not in sys.modules
from torch.utils.data import DataLoader
assert list(DataLoader(scan, batch_size=None, num_workers=2)) == list(scan)
"""
    subprocess.run([sys.executable, "-c", script, pages.source], check=True, timeout=120)


RANK = """
import json, sys, tatami, torch
source, meeting, rank = sys.argv[1:]
torch.distributed.init_process_group("gloo", init_method=f"file://{meeting}", rank=int(rank), world_size=2)
seen = []
for batch in torch.utils.data.DataLoader(tatami.open(source).shuffled(24, pad=True), batch_size=None, num_workers=2):
    # A rank with one batch more than the other would wait here for ever.
    torch.distributed.barrier()
    seen.append(batch["id"].to_pylist())
torch.distributed.destroy_process_group()
print(json.dumps(seen))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it names the loopback interface")
def test_ranks_come_from_torch_distributed(pages, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    command = [sys.executable, "-c", RANK, pages.source, tmp_path / "meeting"]
    ranks = [subprocess.Popen([*command, str(rank)], stdout=subprocess.PIPE) for rank in range(2)]
    try:
        seen = [json.loads(rank.communicate(timeout=120)[0].splitlines()[-1]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [[len(batch) for batch in batches] for batches in seen] == [[24] * 11] * 2
    assert {row for batches in seen for batch in batches for row in batch} == set(range(ROWS))
