"""SQL over files, collections and other formats."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from . import _native
from ._imports import late_import
from ._options import ResourceOptions

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Unpack

    from ._streams import Data


def sql(
    statements: str,
    tables: Mapping[str, Data] | None = None,
    *,
    force: bool = False,
    **resources: Unpack[ResourceOptions],
) -> pa.Table:
    """The rows of the last statement. `force` lets COPY replace a file.

    `tables` gives names to open datasets, and to whatever `write` takes, which is held in memory.
    """
    if not tables:
        return _native.sql(statements, {}, {}, force, dict(resources))
    with late_import:
        from ._dataset import Dataset  # slow to import, and most calls name no table
        from ._streams import reading

    named = {name: table._native for name, table in tables.items() if isinstance(table, Dataset)}
    with contextlib.ExitStack() as stack:
        streams = {name: stack.enter_context(reading(table)) for name, table in tables.items() if name not in named}
        return _native.sql(statements, named, streams, force, dict(resources))
