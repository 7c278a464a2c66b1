"""One ranking from many machines: statistics are gathered first, so every task scores as the whole would."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa
import ray

from .. import _native
from .._dataset import Dataset
from .._options import PathLike, SearchOptions
from .._vectors import many_searches
from ._worker import cluster_cpus, dataset_of, opened, ticket_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Files = tuple[int, int]


def search(
    source: PathLike | Dataset,
    queries: str | Sequence[str] | None = None,
    k: int = 10,
    where: str | None = None,
    columns: Sequence[str] | None = (),
    **options: Unpack[SearchOptions],
) -> pa.Table:
    """Exactly what `Dataset.search_many` returns. A task that is lost for good fails the call."""
    dataset = opened(source)
    texts, vectors, rest = many_searches(dataset._native, [queries] if isinstance(queries, str) else queries, options)
    plan = _native.DistributedSearch(dataset._native, list(texts), vectors, k, where, columns, rest)
    files = len(dataset.files)
    tasks = min(files, cluster_cpus())
    parts = [(files * task // tasks, files * (task + 1) // tasks) for task in range(tasks)]

    ticket = ticket_for(dataset)
    message = ray.put(plan.to_bytes())
    of_each_part = ray.get([_statistics.remote(ticket, message, part) for part in parts])
    statistics = ray.put(plan.merge_statistics(of_each_part))
    hits = ray.get([_hits.remote(ticket, message, part, statistics) for part in parts])
    return plan.merge_hits(dataset._native, hits)


def _part(ticket: bytes, files: _Files) -> _native.Dataset:
    return dataset_of(ticket)._native.searching_files(list(range(*files)))


@ray.remote
def _statistics(ticket: bytes, message: bytes, files: _Files) -> bytes:
    return _native.DistributedSearch.from_bytes(message).statistics(_part(ticket, files))


@ray.remote
def _hits(ticket: bytes, message: bytes, files: _Files, statistics: bytes) -> bytes:
    return _native.DistributedSearch.from_bytes(message).hits(_part(ticket, files), statistics)
