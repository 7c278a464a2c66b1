"""An actor that keeps the indexes of some of a source's files warm, and ranks them."""

from __future__ import annotations

import hashlib
import threading
from typing import NamedTuple

from .. import _native
from .._options import ResourceOptions

#: For how many seconds a version is kept once another has followed it, for the searches that are under way.
_GRACE_SECONDS = 10.0


class Version(NamedTuple):
    """Tells a shard which rows to rank."""

    #: That of a collection; None for files.
    number: int | None
    fingerprint: int


def shard_of(file: str, shards: int) -> int:
    """Rendezvous hashing: a file stays with its shard whatever other files come and go."""
    return max(range(shards), key=lambda shard: hashlib.blake2b(f"{shard} {file}".encode(), digest_size=8).digest())


class Shard:
    """It holds nothing that a call does not say again, so Ray can start it afresh and repeat any call."""

    def __init__(self, source: str, number: int, shards: int, resources: ResourceOptions) -> None:
        self._source = source
        self._number = number
        self._shards = shards
        self._resources = resources
        self._lock = threading.Lock()
        self._latest: _native.Dataset | None = None
        self._parts: dict[Version, _native.Dataset] = {}
        _native.fit_cache_to(dict(resources))

    def prepare(self, version: Version) -> list[str]:
        """Opens the indexes of its files of that version, and returns the names of those files."""
        part = self._part(version)
        part.open_indexes()
        return [file for file in part.files if shard_of(file, self._shards) == self._number]

    def statistics(self, version: Version, search: bytes) -> bytes:
        return _native.DistributedSearch.from_bytes(search).statistics(self._part(version))

    def hits(self, version: Version, search: bytes, statistics: bytes) -> bytes:
        return _native.DistributedSearch.from_bytes(search).hits(self._part(version), statistics)

    def _part(self, version: Version) -> _native.Dataset:
        if (part := self._parts.get(version)) is not None:
            return part
        with self._lock:
            if version not in self._parts:
                whole = self._open(version)
                own = [place for place, file in enumerate(whole.files) if shard_of(file, self._shards) == self._number]
                for older in list(self._parts):
                    timer = threading.Timer(_GRACE_SECONDS, self._parts.pop, (older, None))
                    timer.daemon = True
                    timer.start()
                part = self._parts[version] = whole.searching_files(own)
                return part
            return self._parts[version]

    def _open(self, version: Version) -> _native.Dataset:
        # A refresh keeps the files that did not change open, and their pages in the cache.
        try:
            whole = self._latest.refresh() if self._latest else None
        except OSError:
            whole = None
        if whole is None or whole.fingerprint() != version.fingerprint:
            newest, whole = whole, _native.Dataset(self._source, version.number, dict(self._resources))
            self._latest = newest or whole
        else:
            self._latest = whole
        if whole.fingerprint() != version.fingerprint:
            raise _native.CorruptError(f"{whole.name}: this machine sees other files than the one that asks")
        return whole
