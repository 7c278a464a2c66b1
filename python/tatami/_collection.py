"""Many files as one table that changes by atomic commits."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import pyarrow as pa

from . import _native
from ._dataset import Dataset, absolute, key_array, open
from ._options import AddOptions, Inputs, PathLike, ResourceOptions, names_of
from ._writing import ArrowStream, stream_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Added(NamedTuple):
    version: int
    #: The rows that were added.
    rows: int
    #: Earlier rows that these replaced by their key.
    replaced_rows: int
    #: Inputs that were in already.
    skipped: list[str]
    #: The rows that the inputs gave. Each was added, or else is counted as repeated, outdated or blocked.
    received_rows: int
    #: Rows that were dropped, since the add has another row for their key.
    repeated_rows: int
    #: Rows that were dropped, since their key keeps its earlier row: a newer one, or the page that they revisit.
    outdated_rows: int
    #: Rows that a block or a purge keeps out.
    blocked_rows: int
    #: Other earlier rows that went, because their input was replaced.
    removed_rows: int


class Collection:
    """A folder, on disk or in a bucket, that holds a collection or will after the first `add`."""

    def __init__(self, path: PathLike, **resources: Unpack[ResourceOptions]) -> None:
        self.path, self._resources = absolute(path), resources
        self._native = _native.Collection(self.path, dict(resources))

    def open(self, at: int | None = None) -> Dataset:
        """The latest version, or version `at`."""
        return open(self.path, at=at, **self._resources)

    def add(self, data: Inputs | ArrowStream, **options: Unpack[AddOptions]) -> Added:
        """Adds input files, or any Arrow stream, as one commit. Of a file that was added before, only new records."""
        return Added(*self._native.add(rows_or_names(data), dict(options)))

    def delete(
        self,
        where: str | None = None,
        *,
        keys: Iterable[object] | None = None,
        dry_run: bool = False,
        purge: bool = False,
    ) -> int:
        """Deletes rows by filter or by key, and counts them. `purge` also erases them, and blocks their keys."""
        return self._native.delete(where, None if keys is None else key_array(keys), dry_run, purge)

    def block(self, where: str | None = None, *, keys: Iterable[object] | None = None) -> int:
        """Deletes rows by filter or by key, counts them, and keeps such rows out of every later add."""
        return self._native.block(where, None if keys is None else key_array(keys))

    def unblock(self, where: str | None = None, *, keys: Iterable[object] | None = None) -> int:
        """Lifts a rule, or keys that were blocked or purged, and counts them."""
        return self._native.unblock(where, None if keys is None else key_array(keys))

    def blocked(self) -> pa.Table:
        """A row for each rule, with its `where`, and for each key, with its `key_hash`."""
        return pa.Table.from_batches([self._native.blocked()])

    def compact(self) -> int:
        """Merges small files and drops deleted rows. Returns the latest version."""
        return self._native.compact()

    def log(self) -> list[dict[str, Any]]:
        """The commits, newest first."""
        commits: list[dict[str, Any]] = json.loads(self._native.log())
        return commits

    def restore(self, version: int) -> int:
        """Commits the rows of an earlier version again. Returns the new version."""
        return self._native.restore(version)

    def vacuum(self, older_than: datetime.timedelta = datetime.timedelta(days=7)) -> int:
        """Removes versions that were superseded that long ago. Returns the bytes freed."""
        return self._native.vacuum(older_than)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.path, self._resources)

    def __repr__(self) -> str:
        return f"tatami.Collection({self._native.name!r})"


def rows_or_names(data: Inputs | ArrowStream) -> ArrowStream | list[str]:
    return stream_of(cast(ArrowStream, data)) if hasattr(data, "__arrow_c_stream__") else names_of(data)


def _restore(path: str, resources: ResourceOptions) -> Collection:
    return Collection(path, **resources)
