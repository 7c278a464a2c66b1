"""One ranking from many machines: statistics are gathered first, so every task scores as the whole would."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import ray

from .. import _native
from .._dataset import Dataset
from .._options import PathLike, SearchOptions
from ._worker import cluster_cpus, dataset_of, opened, ticket_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Files = tuple[int, int]


def search(
    source: PathLike | Dataset,
    queries: str | Sequence[str],
    k: int = 10,
    where: str | None = None,
    columns: Sequence[str] | None = (),
    **options: Unpack[SearchOptions],
) -> pa.Table:
    """Exactly what `Dataset.search_many` returns. A task that is lost for good fails the call."""
    dataset = opened(source)
    queries = [queries] if isinstance(queries, str) else list(queries)
    files = len(dataset.files)
    whole = _native.Queries(dataset._native, (0, files), queries, where, columns, dict(options))
    tasks = min(files, cluster_cpus())
    parts = [(files * task // tasks, files * (task + 1) // tasks) for task in range(tasks)]

    request = ray.put(_Request(ticket_for(dataset), queries, where, options))
    statistics = ray.put(whole.merge_statistics(ray.get([_statistics.remote(request, part) for part in parts])))
    best = k + (options.get("offset") or 0)
    return whole.merge_hits(ray.get([_hits.remote(request, part, statistics, best) for part in parts]), k)


class _Request(NamedTuple):
    ticket: bytes
    queries: list[str]
    where: str | None
    options: SearchOptions

    def on(self, files: _Files) -> _native.Queries:
        source = dataset_of(self.ticket)._native
        return _native.Queries(source, files, self.queries, self.where, None, dict(self.options))


@ray.remote
def _statistics(request: _Request, files: _Files) -> bytes:
    return request.on(files).statistics()


@ray.remote
def _hits(request: _Request, files: _Files, statistics: bytes, k: int) -> bytes:
    return request.on(files).hits(statistics, k)
