"""A process that forks while its other threads read."""

import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
import tatami

ROWS = 20_000

# Each script runs in a process of its own, so that nothing has been used before. A child that hangs dies of its alarm.
PRELUDE = """
import itertools, os, signal, sys, threading, warnings
import tatami

warnings.simplefilter("ignore", DeprecationWarning)
path = sys.argv[1]
pages = tatami.open(path, threads=2)
latest = 0

def read(n):
    assert pages.take([n])["id"].to_pylist() == [n]
    assert pages.count("oak", f"id < {n}") == (n + 1) // 2
    assert tatami.open(path).search(f"w{n}", columns=["id"])["id"].to_pylist() == [n]
    assert pages.scan(["label"], f"id >= {n}").read_all().num_rows == len(pages) - n

def query(n):
    assert tatami.sql(f"SELECT count(*) AS n FROM t WHERE id < {n}", tables={"t": pages})["n"].to_pylist() == [n]

def in_child(work):
    child = os.fork()
    if child == 0:
        signal.alarm(30)
        status = 1
        try:
            work()
            status = 0
        finally:
            os._exit(status)
    status = os.waitpid(child, 0)[1]
    assert status == 0, status

def fork_beside(work, forks):
    stop = threading.Event()

    def keep_working():
        global latest
        while not stop.is_set():
            latest = (latest + 1) % len(pages)
            work(latest)

    threads = [threading.Thread(target=keep_working) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        for _ in range(forks):
            in_child(lambda: work(latest))
    finally:
        stop.set()
        for thread in threads:
            thread.join()
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("fork") / "pages.tatami"
    rows = {
        "id": list(range(ROWS)),
        "label": [f"label {n % 500}" for n in range(ROWS)],
        "body": [f"{['oak', 'elm'][n % 2]} w{n}" for n in range(ROWS)],
    }
    tatami.write(path, pa.table(rows), index="body", row_group_rows=1000)
    return path


def run(script: str, path: Path) -> None:
    done = subprocess.run([sys.executable, "-c", PRELUDE + script, path], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("script", ["fork_beside(read, 40)", "fork_beside(query, 10)"])
def test_the_child_reads_what_other_threads_were_reading(path: Path, script: str) -> None:
    run(script, path)


def test_a_fork_waits_for_an_import_on_first_use(path: Path) -> None:
    script = """
import time

importing = threading.Event()

class SlowLoader:
    def find_spec(self, name, path, target=None):
        if name == "tatami._sql":
            spec = importlib.machinery.PathFinder.find_spec(name, path)
            run_module = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (importing.set(), time.sleep(0.3), run_module(module))
            return spec

import importlib.machinery
sys.meta_path.insert(0, SlowLoader())
threading.Thread(target=query, args=[3]).start()
importing.wait()
in_child(lambda: query(5))
"""
    run(script, path)


def test_a_scan_that_was_under_way_fails_in_the_child_and_goes_on_in_the_parent(path: Path) -> None:
    script = """
batches = pages.scan()
first = next(batches)

def go_on():
    try:
        list(batches)
    except Exception as error:
        assert "forked" in str(error)
        return read(7)
    raise AssertionError

in_child(go_on)
assert first.num_rows + sum(batch.num_rows for batch in batches) == len(pages)
"""
    run(script, path)
