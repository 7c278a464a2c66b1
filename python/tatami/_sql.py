"""SQL over files, collections and other formats."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from . import _native
from ._imports import late_import
from ._options import ResourceOptions

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Unpack

    from ._dataset import Dataset


def sql(
    statements: str,
    tables: Mapping[str, Dataset] | None = None,
    *,
    force: bool = False,
    **resources: Unpack[ResourceOptions],
) -> pa.Table:
    """The rows of the last statement. `tables` gives names to open datasets, and `force` lets COPY replace a file."""
    named = {name: _source_of(name, dataset) for name, dataset in (tables or {}).items()}
    return _native.sql(statements, named, force, dict(resources))


def _source_of(name: str, table: object) -> _native.Dataset:
    with late_import:
        from ._dataset import Dataset  # slow to import, and most calls name no table

    if not isinstance(table, Dataset):
        raise TypeError(f"tables[{name!r}] is a {type(table).__name__}, and not what tatami.open returns")
    return table._native
