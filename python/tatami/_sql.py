"""SQL over files, collections and other formats."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pyarrow as pa

from . import _native
from ._dataset import Dataset
from ._options import ResourceOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


def sql(
    statements: str,
    tables: Mapping[str, Dataset] | None = None,
    *,
    force: bool = False,
    **resources: Unpack[ResourceOptions],
) -> pa.Table:
    """The rows of the last statement. `tables` gives names to open datasets, and `force` lets COPY replace a file."""
    named = {name: dataset._native for name, dataset in (tables or {}).items()}
    return _native.sql(statements, named, force, dict(resources))
