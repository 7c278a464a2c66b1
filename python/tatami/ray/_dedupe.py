"""Workers read and hash the rows. The driver groups the hashes, compares the candidates and commits."""

from __future__ import annotations

import collections
import functools
import uuid
from typing import TYPE_CHECKING

import ray

from .. import _native
from .._curate import Deduped, DedupeOptions, Source, dedupe_with
from ._worker import cluster_cpus

if TYPE_CHECKING:
    from typing_extensions import Unpack

#: The driver looks for Ctrl-C this often while it waits.
_POLL_SECONDS = 0.1


def dedupe(source: Source, column: str, **options: Unpack[DedupeOptions]) -> Deduped:
    """`tatami.dedupe`, with the same result. `threads`, `memory` and `temp_dir` are the driver's."""
    workers = _Workers()
    try:
        return dedupe_with(workers, source, column, options)
    finally:
        workers.cancel()


class _Workers:
    """Tasks that give their results in the order in which they were submitted. They write nothing."""

    def __init__(self) -> None:
        self.capacity = 2 * cluster_cpus()
        self._call = uuid.uuid4().hex
        self._running: collections.deque[ray.ObjectRef[bytes]] = collections.deque()

    def submit(self, task: bytes) -> None:
        self._running.append(_run.remote(self._call, task))

    def poll(self) -> bytes | None:
        ready, _ = ray.wait([self._running[0]], timeout=_POLL_SECONDS)
        return ray.get(self._running.popleft()) if ready else None

    def cancel(self) -> None:
        for task in self._running:
            ray.cancel(task)


@ray.remote
def _run(call: str, task: bytes) -> bytes:
    return _worker_of(call).run(task)


@functools.lru_cache(maxsize=1)
def _worker_of(call: str) -> _native.DedupeWorker:
    """Kept between the tasks of one call, so that a worker opens each file once."""
    return _native.DedupeWorker({"threads": 1})
