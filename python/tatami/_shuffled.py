"""A shuffled scan, for training. It works with PyTorch, but never imports it."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    import pyarrow as pa

    from ._dataset import Dataset


class ShuffledScan:
    """One rank's batches, which `Dataset.shuffled` describes. It never changes: each loop over it gives the same ones.

    It is an iterable dataset to PyTorch: `DataLoader(scan, batch_size=None, num_workers=4)`.
    """

    def __init__(self, dataset: Dataset, native: _native.ShuffledScan) -> None:
        self._dataset = dataset
        self._native = native

    @property
    def schema(self) -> pa.Schema:
        return self._native.schema

    def batches(self, worker: tuple[int, int] = (0, 1)) -> Iterator[pa.RecordBatch]:
        """The batches of one worker, `(index, workers)`. Taking one from each worker in turn gives all, in order."""
        index, workers = worker
        check_not_negative(worker=min(index, workers))
        return self._native.batches(index, workers)

    def position(self, batches: int) -> dict[str, int]:
        """Where the scan is once `batches` of its batches have been used. It is JSON, and the same on every rank.

        The caller counts them, since a loader's workers read ahead in other processes.
        """
        check_not_negative(batches=batches)
        position: dict[str, int] = json.loads(self._native.position(batches))
        return position

    def resume(self, position: Mapping[str, int]) -> ShuffledScan:
        """The rest of the scan, from a `position` on. The ranks, workers and batch size may have changed since."""
        if not isinstance(position, Mapping):
            raise TypeError(f"resume() takes the dict that position() returns, not a {type(position).__name__}")
        return ShuffledScan(self._dataset, self._native.resume(json.dumps(dict(position), default=int)))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        data = sys.modules.get("torch.utils.data")
        worker = data.get_worker_info() if data else None
        return self.batches((worker.id, worker.num_workers) if worker else (0, 1))

    def __len__(self) -> int:
        return self._native.steps

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._dataset, self._native.to_bytes())

    def __repr__(self) -> str:
        return f"tatami.ShuffledScan({self._dataset.source!r}): {len(self):,} batches"

    if not TYPE_CHECKING:

        @property
        def __class__(self) -> type:
            # A DataLoader asks whether this is an IterableDataset, and that reads `__class__` first. To register here,
            # and not to inherit, works whether torch is imported before tatami, after it, or never.
            iterable = getattr(sys.modules.get("torch.utils.data"), "IterableDataset", None)
            if iterable is not None:
                iterable.register(ShuffledScan)
            return type(self)


def current_shard() -> tuple[int, int]:
    """This process's rank and the number of ranks, if torch.distributed has been started."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def check_not_negative(**numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and number < 0:
            raise ValueError(f"{name} cannot be negative")


def _unpickle(dataset: Dataset, message: bytes) -> ShuffledScan:
    return ShuffledScan(dataset, _native.ShuffledScan.from_bytes(dataset._native, message))
