"""Writing files, and indexing them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from . import _native
from ._options import ConvertOptions, Index, Inputs, PathLike, ResourceOptions, VectorColumns, WriteOptions, names_of
from ._streams import Data, reading

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Written(NamedTuple):
    rows: int
    bytes: int


def write(path: PathLike, data: Data, *, force: bool = False, **options: Unpack[WriteOptions]) -> Written:
    """Writes `data` to one file, which appears whole or not at all. A sort key sorts.

    `data` is any Arrow stream, a lazy frame, a dict of columns, or a list or an iterator of dicts, batches or tables.
    """
    with reading(data) as stream:
        return Written(*_native.write(os.fspath(path), stream, force, dict(options)))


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
