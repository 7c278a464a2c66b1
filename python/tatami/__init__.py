"""Compressed columns and a BM25F index in one file.

>>> tatami.write("pages.tatami", table, index={"title": 3, "body": 1})
>>> tatami.open("pages.tatami").search("block max", k=10)
"""

from ._collection import Added, Collection
from ._dataset import Dataset, open
from ._native import (
    CommitUnknownError,
    CorruptError,
    InputError,
    LimitError,
    __version__,
)
from ._sql import sql
from ._writing import Written, convert, index, write

__all__ = [
    "Added",
    "Collection",
    "CommitUnknownError",
    "CorruptError",
    "Dataset",
    "InputError",
    "LimitError",
    "Written",
    "__version__",
    "convert",
    "index",
    "open",
    "sql",
    "write",
]
