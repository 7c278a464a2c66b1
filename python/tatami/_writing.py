"""Writing files, and indexing them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import pyarrow as pa

from . import _native
from ._options import ConvertOptions, Index, Inputs, PathLike, ResourceOptions, VectorColumns, WriteOptions, names_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ArrowStream(Protocol):
    """A pyarrow table or reader, a pandas or Polars frame, a DuckDB relation, a tatami dataset, and so on."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def stream_of(data: ArrowStream) -> pa.RecordBatchReader:
    """Passing through pyarrow copies nothing, and mends what Rust's Arrow refuses, such as Polars' columns of nulls."""
    return pa.RecordBatchReader.from_stream(data)


class Written(NamedTuple):
    rows: int
    bytes: int


def write(path: PathLike, data: ArrowStream, *, force: bool = False, **options: Unpack[WriteOptions]) -> Written:
    """Writes `data` to one file, which appears whole or not at all. A sort key sorts."""
    return Written(*_native.write(os.fspath(path), stream_of(data), force, dict(options)))


def convert(inputs: Inputs, path: PathLike, *, force: bool = False, **options: Unpack[ConvertOptions]) -> Written:
    """Writes the rows of files, folders, globs or URLs, in any supported format, to one file."""
    return Written(*_native.convert(names_of(inputs), os.fspath(path), force, dict(options)))


def index(
    source: PathLike,
    index: Index | None = None,
    *,
    stem: str | None = None,
    vector: VectorColumns | None = None,
    **resources: Unpack[ResourceOptions],
) -> None:
    """Adds or replaces the index of a file, a glob or a collection. It stems as before, unless `stem` is given.

    `index` is "auto" if it is left out, except that `vector` alone builds only vector indexes.
    """
    if index is None and vector is None:
        index = "auto"
    _native.index(os.fspath(source), {"index": index, "stem": stem, "vector": vector, **resources})
