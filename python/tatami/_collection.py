"""Many files as one table that changes by atomic commits."""

from __future__ import annotations

import contextlib
import datetime
import itertools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import pyarrow as pa

from . import _native
from ._backfill import Backfill, BatchFunction, giving_arrow
from ._dataset import Dataset, absolute, key_array, open
from ._options import AddOptions, Embedder, InputOptions, Inputs, PathLike, ResourceOptions, names_of
from ._streams import ArrowStream, Data, reading
from ._vectors import native_embedder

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


class Updated(NamedTuple):
    version: int
    #: The rows that got new values.
    rows: int
    #: The keys of a merge's input that no row has.
    unmatched_keys: int


class Collection:
    """A folder, on disk or in a bucket, that holds a collection or will after the first `add`."""

    def __init__(self, path: PathLike, **resources: Unpack[ResourceOptions]) -> None:
        self.path, self._resources = absolute(path), resources
        self._native = _native.Collection(self.path, dict(resources))

    def open(self, at: int | str | None = None) -> Dataset:
        """The latest version, or version `at`, by its number or a tag."""
        return open(self.path, at=at, **self._resources)

    def add(self, data: Inputs | Data, **options: Unpack[AddOptions]) -> Added:
        """Adds input files, or whatever `write` takes, as one commit. Of a file added before, only new records."""
        if isinstance(data, Dataset):
            self._native.check_models(data._native, options.get("columns"))
        with _rows_or_names(data) as given:
            return Added(*self._native.add(given, dict(options)))

    def merge(
        self, data: Inputs | Data, on: str | Sequence[str] | None = None, **options: Unpack[InputOptions]
    ) -> Updated:
        """Adds or overwrites columns, for the rows whose `on` (by default the key) the data has, as one commit."""
        if on is not None and not isinstance(on, str):
            on = ",".join('"' + name.replace('"', '""') + '"' for name in on)
        if isinstance(data, Dataset):
            self._native.check_models(data._native, options.get("columns"))
        with _rows_or_names(data) as given:
            return Updated(*self._native.merge(given, on, dict(options)))

    def set(
        self,
        column: str | Mapping[str, str],
        value: str | BatchFunction | None = None,
        *,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        name: str | None = None,
        batch_size: int | None = None,
    ) -> Updated:
        """Adds or overwrites a column, for the rows that pass `where`.

        `value` is a SQL expression, which takes one commit, as does a mapping of several columns to expressions.

        Or it is a function, which is given record batches of `columns` and returns a value for each row. That commits
        as it goes, and the same call resumes. It is the same if it has the same `name`, which by default is made
        from the function's code.
        """
        if isinstance(column, str) and value is not None and not isinstance(value, str):
            backfill = Backfill.of(column, value, columns, where, name, batch_size)
            return Updated(*backfill.native(self._native).run(giving_arrow(value)))
        if (columns, name, batch_size) != (None, None, None):
            raise TypeError("columns, name and batch_size go with a function, and not with a SQL expression")
        if isinstance(column, str) and isinstance(value, str):
            return Updated(*self._native.set([(column, value)], where))
        if isinstance(column, Mapping) and value is None:
            return Updated(*self._native.set(list(column.items()), where))
        raise TypeError("give a column and its value, or a mapping of columns to SQL expressions")

    def embed(
        self,
        column: str,
        text: str,
        embedder: Embedder,
        *,
        model: str | None = None,
        where: str | None = None,
        max_chars: int | None = None,
        batch_size: int | None = None,
        concurrency: int | None = None,
    ) -> Updated:
        """Gives `column` the vectors of the column `text`, where it has none yet, and a vector index.

        It commits as it goes, and the same call resumes. `model` is recorded, and another is refused from then on.
        """
        if max_chars is not None and max_chars < 1:
            raise ValueError("max_chars must be at least 1")
        native = native_embedder(embedder, model, batch_size, concurrency)
        return Updated(*native.embed_column(self._native, column, text, where, max_chars))

    def rename(self, old: str, new: str) -> int:
        """Gives a column another name. Returns the new version."""
        return self._native.rename(old, new)

    def drop(self, *columns: str | Sequence[str], purge: bool = False) -> int:
        """Removes columns. `purge` also erases their values, and every untagged earlier version. Returns the version."""
        names = [name for given in columns for name in ([given] if isinstance(given, str) else given)]
        return self._native.drop(names, purge)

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

    def tag(self, name: str, version: int | str | None = None, *, delete: bool = False) -> int:
        """Names a version, by default the latest, so that no vacuum removes it. Returns that version."""
        if delete and version is not None:
            raise TypeError("delete takes a tag, and no version")
        return self._native.untag(name) if delete else self._native.tag(name, version)

    def tags(self) -> dict[str, int]:
        """The version that each tag names."""
        return dict(self._native.tags())

    def diff(self, start: int | str, end: int | str | None = None) -> pa.Table:
        """A row for each key whose `_change` from `start` to `end`, or the latest version, is added, removed or changed."""
        return self._native.diff(start, end)

    def restore(self, version: int | str) -> int:
        """Commits the rows of an earlier version again. Returns the new version."""
        return self._native.restore(version)

    def vacuum(self, older_than: datetime.timedelta = datetime.timedelta(days=7), *, dry_run: bool = False) -> int:
        """Removes untagged versions that were superseded that long ago. Returns the bytes freed."""
        return self._native.vacuum(older_than, dry_run)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.path, self._resources)

    def __repr__(self) -> str:
        return f"tatami.Collection({self._native.name!r})"


def _rows_or_names(data: Inputs | Data) -> contextlib.AbstractContextManager[ArrowStream | list[str]]:
    """Whatever `write` takes, as a stream; or the names of input files."""
    if isinstance(data, Iterable) and not isinstance(data, str | Mapping) and not hasattr(data, "__arrow_c_stream__"):
        items = iter(data)
        head = list(itertools.islice(items, 1))
        if all(isinstance(item, str | os.PathLike) for item in head):
            return contextlib.nullcontext(names_of(cast(Inputs, [*head, *items])))
        return reading(data if isinstance(data, list | tuple) else itertools.chain(head, items))
    return contextlib.nullcontext(names_of(data)) if isinstance(data, str | os.PathLike) else reading(data)


def _restore(path: str, resources: ResourceOptions) -> Collection:
    return Collection(path, **resources)
