"""Workers compute and write the values of one file each; only the driver commits."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import ray

from .._backfill import Backfill, BatchFunction, giving_arrow
from .._collection import Collection, Updated
from .._options import PathLike, ResourceOptions
from ._worker import cluster_cpus

if TYPE_CHECKING:
    from typing_extensions import Unpack

#: A file's next values, and the exception that stopped the function after it had made them.
_Outcome = tuple[bytes | None, BaseException | None]

#: A worker's function, by the call that it belongs to. It is kept between tasks, so that a model is loaded once.
_loaded: dict[str, Callable[[pa.RecordBatch], pa.Array[Any]]] = {}


def set(
    collection: PathLike | Collection,
    column: str,
    function: BatchFunction,
    *,
    columns: Sequence[str],
    where: str | None = None,
    name: str | None = None,
    batch_size: int | None = None,
    remote_args: Mapping[str, Any] | None = None,
    **resources: Unpack[ResourceOptions],
) -> Updated:
    """`Collection.set` with a function, as a task for each file. After a failure, the same call resumes.

    `threads` (default 1), `memory` and `temp_dir` are each task's. `remote_args`, such as `{"num_gpus": 1}`, go to Ray.
    """
    cpus = resources["threads"] = resources.get("threads") or 1
    target = Collection(collection.path if isinstance(collection, Collection) else collection, **resources)
    backfill = Backfill.of(column, function, columns, where, name, batch_size)
    driver = backfill.native(target._native)
    at_once = 2 * max(1, cluster_cpus() // cpus)
    task = _stage.options(**{"num_cpus": cpus, **(remote_args or {})})
    shared_function = ray.put(function)
    call = uuid.uuid4().hex

    while waiting := driver.pending()[::-1]:
        running: list[ray.ObjectRef[_Outcome]] = []
        failure: BaseException | None = None
        # After a failure no task is started, but the work of those that run is still committed.
        while running or (waiting and failure is None):
            while waiting and failure is None and len(running) < at_once:
                running.append(task.remote(target, backfill, waiting.pop(), shared_function, call))
            ray.wait(running)
            ended, running = ray.wait(running, num_returns=len(running), timeout=0)
            staged: list[bytes | None] = []
            for result in ended:
                try:
                    values, raised = ray.get(result)
                except ray.exceptions.RayError as error:
                    values, raised = None, error
                staged.append(values)
                failure = failure or raised
            driver.commit([values for values in staged if values is not None])
        if failure is not None:
            raise failure
    return Updated(*driver.updated())


# Without `max_calls`, Ray would end a worker that has a GPU after each task.
@ray.remote(max_calls=0)
def _stage(collection: Collection, backfill: Backfill, file: str, function: BatchFunction, call: str) -> _Outcome:
    return backfill.native(collection._native).stage(file, _function_of(call, function))


def _function_of(call: str, function: BatchFunction) -> Callable[[pa.RecordBatch], pa.Array[Any]]:
    if call not in _loaded:
        _loaded.clear()
        _loaded[call] = giving_arrow(function)
    return _loaded[call]
