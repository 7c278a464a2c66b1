"""The same reading, writing and searching on a Ray cluster, over a shared folder or a bucket. Needs `tatami[ray]`."""

from ._read import read
from ._search import search
from ._write import convert, write

__all__ = ["convert", "read", "search", "write"]
