"""SQL over files, collections and other formats."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import pyarrow as pa

from . import _native
from ._imports import late_import
from ._options import ResourceOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._streams import Data

Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any]


class Script(NamedTuple):
    """Statements and all that they name, as the extension takes them."""

    statements: str
    parameters: pa.RecordBatch | None
    named: dict[str, _native.Dataset]
    streams: dict[str, pa.RecordBatchReader]
    force: bool
    options: dict[str, Any]


def sql(
    statements: str,
    tables: Mapping[str, Data] | None = None,
    *,
    params: Parameters | None = None,
    force: bool = False,
    **resources: Unpack[ResourceOptions],
) -> pa.Table:
    """The rows of the last statement. `force` lets COPY replace a file.

    `tables` gives names to open datasets, and to whatever `write` takes, which is held in memory.
    `params` is a list of the values for `?`, or for `$1`, `$2` and so on, or a dict of those for `$name`.
    """
    with _script(statements, tables, params, force, resources) as script:
        return _native.sql(script)


def sql_batches(
    statements: str,
    tables: Mapping[str, Data] | None = None,
    *,
    params: Parameters | None = None,
    force: bool = False,
    **resources: Unpack[ResourceOptions],
) -> pa.RecordBatchReader:
    """Like `sql`, but streams: the last statement runs on as its batches are read, and stops with the reader."""
    with _script(statements, tables, params, force, resources) as script:
        batches = _native.sql_batches(script)
    return pa.RecordBatchReader.from_batches(batches.schema, batches)


@contextlib.contextmanager
def _script(
    statements: str,
    tables: Mapping[str, Data] | None,
    params: Parameters | None,
    force: bool,
    resources: ResourceOptions,
) -> Iterator[Script]:
    script = Script(statements, None if params is None else _as_row(params), {}, {}, force, dict(resources))
    with contextlib.ExitStack() as stack:
        for name, table in (tables or {}).items():
            with late_import:
                from ._dataset import Dataset  # slow to import, and most calls name no table
                from ._streams import reading

            if isinstance(table, Dataset):
                script.named[name] = table._native
            else:
                script.streams[name] = stack.enter_context(reading(table))
        yield script


def _as_row(params: Parameters) -> pa.RecordBatch:
    if isinstance(params, str | bytes):
        raise TypeError("params: expected a list or a dict of values, and not one value")
    named = params.items() if isinstance(params, Mapping) else enumerate(params, 1)
    return pa.RecordBatch.from_pydict({str(name): [value] for name, value in named})
