"""Workers write and index files; only the driver commits. A task that dies or runs twice leaves files that no
version names, which `vacuum` removes."""

from __future__ import annotations

import collections
import itertools
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa
import ray.data
from ray.data.block import Block, BlockAccessor
from ray.data.datasource.datasink import WriteResult

from .._collection import Added, Collection
from .._dataset import absolute
from .._options import AddOptions, Inputs, PathLike, ResourceOptions, names_of
from ._worker import cluster_cpus

if TYPE_CHECKING:
    from typing_extensions import Unpack

#: A task gets inputs of up to this many bytes, or one larger input.
_TASK_BYTES = 256 << 20
#: A failure loses at most this much finished work.
_COMMIT_SECONDS = 60
_SAMPLE_ROWS = 1000

_Options = dict[str, object]
_Staged = list[bytes]


class ClusterOptions(AddOptions, ResourceOptions, total=False):
    """`threads` (default 1), `memory` and `temp_dir` are each task's."""


def write(dataset: ray.data.Dataset, collection: PathLike, **options: Unpack[ClusterOptions]) -> Added:
    """Adds the rows of a Ray dataset to a collection, as one commit."""
    target, cpus, adding = _split(collection, options)
    if adding.get("index") == "auto":
        sample = dataset.take_batch(_SAMPLE_ROWS, batch_format="pyarrow")
        adding["index"] = target._native.choose_index_for_rows(sample)
    sink = TatamiDatasink(target, adding)
    execution = dataset.context.execution_options
    # Ray would hand blocks on as they are ready, and chance would decide which row of a key is the later one.
    was_ordered, execution.preserve_order = execution.preserve_order, True
    try:
        dataset.write_datasink(sink, ray_remote_args={"num_cpus": cpus})
    finally:
        execution.preserve_order = was_ordered
    if sink.added is None:
        raise RuntimeError("Ray ended the write without completing it, so nothing was committed")
    return sink.added


class TatamiDatasink(ray.data.Datasink[tuple[int, _Staged]]):
    def __init__(self, collection: Collection, options: _Options) -> None:
        self._collection, self._options = collection, options
        self.added: Added | None = None

    def write(self, blocks: Iterable[Block], ctx: Any) -> tuple[int, _Staged]:
        tables = (BlockAccessor.for_block(block).to_arrow() for block in blocks)
        staged: _Staged = []
        # Ray infers types block by block, and a stream has one schema.
        for schema, alike in itertools.groupby((table for table in tables if len(table)), lambda table: table.schema):
            rows = pa.RecordBatchReader.from_batches(schema, (batch for table in alike for batch in table.to_batches()))
            staged.append(self._collection._native.stage_rows(rows, dict(self._options)))
        return ctx.task_idx, staged

    def on_write_complete(self, write_result: WriteResult[tuple[int, _Staged]]) -> None:
        in_order = [part for _, parts in sorted(write_result.write_returns) for part in parts]
        self.added = Added(*self._collection._native.commit(in_order, dict(self._options)))


def convert(inputs: Inputs, collection: PathLike, **options: Unpack[ClusterOptions]) -> Added:
    """Adds input files to a collection, in order. After a failure, the same call skips those that are in."""
    target, cpus, adding = _split(collection, options)
    pending, skipped = target._native.pending([absolute(name) for name in names_of(inputs)], dict(adding))
    if pending and adding.get("index") == "auto":
        adding["index"] = target._native.choose_index(pending[0][0], dict(adding))
    workers = max(1, cluster_cpus() // cpus)
    tasks = (_stage.options(num_cpus=cpus).remote(target, group, adding) for group in _grouped(pending, workers))
    commits: list[Added] = []
    finished: _Staged = []
    committed_at = time.monotonic()

    def commit() -> None:
        parts = finished.copy()
        finished.clear()  # first, so that a commit that fails is not tried again below
        commits.append(Added(*target._native.commit(parts, dict(adding))))

    try:
        for staged in _in_order(tasks, at_once=2 * workers):
            finished += staged
            if time.monotonic() - committed_at > _COMMIT_SECONDS:
                commit()
                committed_at = time.monotonic()
    finally:
        commit()
    counts = {name: sum(getattr(added, name) for added in commits) for name in Added._fields if name.endswith("rows")}
    skipped += [name for added in commits for name in added.skipped]
    return Added(version=commits[-1].version, skipped=skipped, **counts)


@ray.remote
def _stage(collection: Collection, files: list[bytes], options: _Options) -> _Staged:
    return collection._native.stage_files(files, dict(options))


def _in_order(tasks: Iterator[ray.ObjectRef[_Staged]], at_once: int) -> Iterator[_Staged]:
    """Starts tasks as others end, so that a failure leaves few running, and yields their results in order."""
    started: collections.deque[ray.ObjectRef[_Staged]] = collections.deque()
    running: list[ray.ObjectRef[_Staged]] = []
    for task in tasks:
        started.append(task)
        running.append(task)
        if len(running) == at_once:
            _, running = ray.wait(running)
        while started and started[0] not in running:
            yield ray.get(started.popleft())
    for task in started:
        yield ray.get(task)


def _grouped(files: list[tuple[bytes, int]], workers: int) -> Iterator[list[bytes]]:
    """Runs of files of about equal size, as many as the workers or a multiple."""
    total = sum(size + 1 for _, size in files)
    tasks = workers * -(-total // (workers * _TASK_BYTES))
    ends = itertools.accumulate(size + 1 for _, size in files)
    task_of = [(end - size // 2 - 1) * tasks // total for end, (_, size) in zip(ends, files, strict=True)]
    for _, run in itertools.groupby(zip(task_of, files, strict=True), lambda pair: pair[0]):
        yield [file for _, (file, _) in run]


def _split(path: PathLike, options: Mapping[str, object]) -> tuple[Collection, int, _Options]:
    """The collection under a task's resources, that task's cores, and the options of the add."""
    if options.get("rejects") is not None:
        raise TypeError("rejects is one file, which many workers cannot share")
    adding = dict(options)
    resources = cast(ResourceOptions, {name: adding.pop(name, None) for name in ResourceOptions.__annotations__})
    cpus = resources["threads"] = resources["threads"] or 1
    return Collection(path, **resources), cpus, adding
