"""The same reading, writing, searching and serving on a Ray cluster, over a folder or a bucket. Needs `tatami[ray]`."""

from ._dedupe import dedupe
from ._read import read
from ._search import search
from ._serve import Serving, serve
from ._set import set
from ._write import convert, write

__all__ = ["Serving", "convert", "dedupe", "read", "search", "serve", "set", "write"]
