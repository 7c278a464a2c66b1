"""Compressed columns and a BM25F index in one file.

>>> tatami.write("pages.tatami", table, index={"title": 3, "body": 1})
>>> tatami.open("pages.tatami").search("block max", k=10)
"""

import importlib
from typing import TYPE_CHECKING

from ._imports import late_import
from ._native import CommitUnknownError, CorruptError, InputError, LimitError, __version__, set_cache_limit

if TYPE_CHECKING:
    from ._collection import Added, Collection, Updated
    from ._curate import Cluster, Deduped, dedupe, overlap
    from ._dataset import Dataset, open
    from ._shuffled import ShuffledScan
    from ._sql import sql, sql_batches
    from ._writing import Written, convert, index, write

__all__ = [
    "Added",
    "Cluster",
    "Collection",
    "CommitUnknownError",
    "CorruptError",
    "Dataset",
    "Deduped",
    "InputError",
    "LimitError",
    "ShuffledScan",
    "Updated",
    "Written",
    "__version__",
    "convert",
    "dedupe",
    "index",
    "open",
    "overlap",
    "set_cache_limit",
    "sql",
    "sql_batches",
    "write",
]

#: Imported on first use: pyarrow, and the pandas that it brings in, take a quarter of a second that the command need
#: not pay.
_MODULES = {
    "_collection": ["Added", "Collection", "Updated"],
    "_curate": ["Cluster", "Deduped", "dedupe", "overlap"],
    "_dataset": ["Dataset", "open"],
    "_shuffled": ["ShuffledScan"],
    "_sql": ["sql", "sql_batches"],
    "_writing": ["Written", "convert", "index", "write"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                with late_import:
                    importlib.import_module("._prepare", __name__)
                    globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
