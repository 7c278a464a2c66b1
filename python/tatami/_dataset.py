"""A file, a glob or a collection, opened for reading."""

from __future__ import annotations

import contextlib
import html
import json
import operator
import os
import pathlib
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, cast

import pyarrow as pa

from . import _native
from ._imports import late_import
from ._options import PathLike, ResourceOptions, SearchOptions
from ._pushdown.arrow import Scannable
from ._shuffled import ShuffledScan, check_not_negative, current_shard
from ._vectors import many_searches, one_search

if TYPE_CHECKING:
    import pandas
    import polars
    from typing_extensions import Unpack

Columns = Sequence[str] | None
_REPR_COLUMNS = 40
_IN_PLACE_OF_A_QUERY = ("near", "like", "like_row")


def open(source: PathLike, *, at: int | str | None = None, **resources: Unpack[ResourceOptions]) -> Dataset:
    """Opens a file, a glob of files, or a collection (at version `at`), on disk or at a URL."""
    return Dataset(_native.Dataset(absolute(source), at, dict(resources)), resources)


def absolute(path: PathLike) -> str:
    """So that a later change of folder, or a worker that starts in another, finds the same files."""
    name = os.fspath(path)
    return name if "://" in name else str(pathlib.Path(name).absolute())


class Dataset(Scannable):
    """Rows to read, look up and search. It keeps the version that it was opened at, also when pickled."""

    def __init__(self, native: _native.Dataset, resources: ResourceOptions) -> None:
        super().__init__(native)
        self._resources = resources

    @property
    def source(self) -> str:
        return self._native.name

    @property
    def version(self) -> int | None:
        """The collection's version; None for files."""
        return self._native.version

    @property
    def files(self) -> list[str]:
        return self._native.files

    def read(
        self,
        columns: Columns = None,
        where: str | None = None,
        limit: int | None = None,
        *,
        sample: int | None = None,
        seed: int = 0,
    ) -> pa.Table:
        """The rows that pass the SQL filter `where`, or a uniform `sample` of them."""
        check_not_negative(limit=limit, sample=sample, seed=seed)
        return self._native.scan(columns, where, limit, sample, seed).read()

    def scan(
        self,
        columns: Columns = None,
        where: str | None = None,
        limit: int | None = None,
        *,
        shard: tuple[int, int] | None = None,
        sample: int | None = None,
        seed: int = 0,
    ) -> pa.RecordBatchReader:
        """Like `read`, but streams. `shard=(rank, world)` reads one of `world` equal parts."""
        check_not_negative(limit=limit, sample=sample, seed=seed, shard=min(shard) if shard else None)
        batches = self._native.scan(columns, where, limit, sample, seed, shard).batches()
        return pa.RecordBatchReader.from_batches(batches.schema, batches)

    def shuffled(
        self,
        batch_size: int,
        columns: Columns = None,
        where: str | None = None,
        *,
        seed: int = 0,
        epochs: int = 1,
        shard: tuple[int, int] | None = None,
        pad: bool = False,
        block_rows: int = 1,
    ) -> ShuffledScan:
        """Batches of exactly `batch_size` rows in a random order, and another order for each of `epochs`.

        `shard=(rank, world)` gives one rank's batches, and all ranks get as many. It defaults to the ranks of
        torch.distributed, if that has been started. The last rows, too few for a batch on every rank, are left out,
        or with `pad` filled up with repeats. `block_rows` keeps so many neighbouring rows together, for fewer reads.
        """
        rank, world = current_shard() if shard is None else shard
        numbers = {"batch_size": batch_size, "seed": seed, "epochs": epochs, "block_rows": block_rows}
        check_not_negative(**numbers, shard=min(rank, world))
        options: dict[str, object] = {**numbers, "columns": columns, "shard": (rank, world), "pad": pad}
        return ShuffledScan(self, _native.ShuffledScan(self._native, where, options))

    def take(self, rows: Iterable[SupportsIndex] | pa.Array[Any], columns: Columns = None) -> pa.Table:  # type: ignore[override]
        """Rows by number, in the order given."""
        # An array turns into Python's integers far faster as a whole.
        as_list = getattr(rows, "to_pylist", None) or getattr(rows, "tolist", None)
        numbers = as_list() if as_list else list(rows)
        if numbers and isinstance(numbers[0], bool):
            raise TypeError("take() needs the numbers of rows, and not a mask of booleans")
        return self._native.take(numbers, columns)

    def get(self, keys: Iterable[object] | pa.Array[Any], by: str | None = None, columns: Columns = None) -> pa.Table:
        """Every row whose key, or whose column `by`, is among `keys`, in the order of the keys."""
        return self._native.get(key_array(keys), by, columns)

    def search(
        self,
        query: str | None = None,
        k: int = 10,
        where: str | None = None,
        columns: Columns = None,
        **options: Unpack[SearchOptions],
    ) -> pa.Table:
        """The best `k` rows by BM25F: `_score`, `_row`, and `columns`, or else `_snippet` and the short columns.

        With `near`, rows are ranked by their vectors, and with a query too the two rankings are fused. An
        `embedder` makes that vector of the query. The query can be left out with `like`, or to `sort` all rows.
        """
        if query is None and all(options.get(name) is None for name in (*_IN_PLACE_OF_A_QUERY, "sort", "distinct")):
            raise TypeError("search() needs a query, or one of near, like, sort and distinct")
        check_not_negative(k=k)
        return self._native.search(query or "", k, where, columns, one_search(self._native, query, options))

    def search_many(
        self,
        queries: Iterable[str] | pa.Array[Any] | pa.ChunkedArray[Any] | None = None,
        k: int = 10,
        where: str | None = None,
        columns: Columns = (),
        **options: Unpack[SearchOptions],
    ) -> pa.Table:
        """The hits of many queries, found in parallel. `_query` is a query's place in `queries`.

        `near` is a matrix or a sequence with a vector for each query, and the queries can then be left out.
        """
        check_not_negative(k=k)
        queries = None if queries is None else _query_list(queries)
        texts, vectors, rest = many_searches(self._native, queries, options)
        return self._native.search_many(texts, vectors, k, where, columns, rest)

    def count(self, query: str | None = None, where: str | None = None, **options: Unpack[SearchOptions]) -> int:
        """The exact number of rows that match `query` and pass `where`."""
        if query is None and all(options.get(name) is None for name in _IN_PLACE_OF_A_QUERY):
            if options:
                raise TypeError(f"unexpected keyword argument {next(iter(options))!r}, or a query is missing")
            return self._native.scan((), where).count()
        return self._native.count(query or "", where, one_search(self._native, query, options))

    def facets(
        self,
        query: str | None,
        columns: str | Sequence[str],
        k: int = 10,
        where: str | None = None,
        **options: Unpack[SearchOptions],
    ) -> pa.Table:
        """The `k` most frequent values of each column among the matches, or among all rows: `column`, `value`, `count`.

        If the columns differ in type, the values are text.
        """
        check_not_negative(k=k)
        names = [columns] if isinstance(columns, str) else list(columns)
        return self._native.facets(query or "", names, k, where, one_search(self._native, query, options))

    def histogram(
        self, query: str | None, column: str, where: str | None = None, **options: Unpack[SearchOptions]
    ) -> pa.Table:
        """How many matches lie between round numbers or dates: `column`, `from`, `to` and `count`."""
        return self._native.histogram(query or "", column, where, one_search(self._native, query, options))

    def suggest(self, query: str) -> str | None:
        """The query as it was probably meant, if one of its words finds little and a similar word finds much."""
        return self._native.suggest(query)

    def inspect(self) -> dict[str, Any]:
        """What `tatami inspect --json` prints."""
        report: dict[str, Any] = json.loads(self._native.inspect())
        return report

    def export(
        self,
        path: PathLike,
        columns: Columns = None,
        where: str | None = None,
        *,
        format: str | None = None,
        shard_size: int | str | None = None,
        shards: int | None = None,
        partition_by: str | Sequence[str] = (),
        shuffle: bool = False,
        seed: int | None = None,
        force: bool = False,
    ) -> None:
        """Writes rows in the format that `path` ends in, or with `shard_size`, `shards` or `partition_by` to a folder.

        `shuffle` writes them in a uniformly random order, which `seed` decides.
        """
        if seed is not None and not shuffle:
            raise ValueError("seed needs shuffle=True")
        check_not_negative(shards=shards, seed=seed)
        partitions = [partition_by] if isinstance(partition_by, str) else list(partition_by)
        order = (seed or 0) if shuffle else None
        self._native.export(os.fspath(path), columns, where, format, shard_size, shards, partitions, order, force)

    def verify(self) -> None:
        """Checks every checksum, statistic and index entry, and raises CorruptError at the first fault."""
        self._native.verify()

    def to_pandas(self, columns: Columns = None, where: str | None = None) -> pandas.DataFrame:
        return self.read(columns, where).to_pandas()

    def to_polars(self) -> polars.LazyFrame:
        """A lazy frame, whose selections, filters and limits are pushed down."""
        with late_import:
            from ._pushdown.polars import lazy_frame

        return lazy_frame(self._native)

    def __len__(self) -> int:
        return self._native.rows

    def __getitem__(self, row: SupportsIndex) -> dict[str, Any]:
        return self.__getitems__([row])[0]

    def __getitems__(self, rows: Iterable[SupportsIndex]) -> list[dict[str, Any]]:
        """What a data loader calls to fetch a whole batch at once."""
        return self.take([n + len(self) if n < 0 else n for n in map(operator.index, rows)]).to_pylist()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (row for batch in self.scan() for row in batch.to_pylist())

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._native.unredacted_name(), self.version, self._resources, self._native.fingerprint())

    def __repr__(self) -> str:
        return "\n".join([self._headline(), *(f"  {name}: {kind}" for name, kind in self._described_columns())])

    def _repr_html_(self) -> str:
        cells = [(html.escape(name), html.escape(kind)) for name, kind in self._described_columns()]
        rows = "".join(f"<tr><th>{name}</th><td>{kind}</td></tr>" for name, kind in cells)
        return f"<p>{html.escape(self._headline())}</p><table>{rows}</table>"

    def _headline(self) -> str:
        facts = [_counted(len(self), "row"), _counted(len(self.files), "file")]
        facts += [f"version {self.version}"] * (self.version is not None)
        return f"tatami.Dataset({self.source!r}): {', '.join(facts)}"

    def _described_columns(self) -> list[tuple[str, str]]:
        described = [(field.name, str(field.type)) for field in self.schema]
        hidden = len(described) - _REPR_COLUMNS
        return described[:_REPR_COLUMNS] + [("...", _counted(hidden, "more column"))] * (hidden > 0)


def _query_list(queries: Any) -> list[str]:
    if isinstance(queries, str):
        raise TypeError("search_many() takes several queries; search() takes one")
    texts: list[Any] = queries.to_pylist() if hasattr(queries, "to_pylist") else list(queries)
    for place, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"query {place} is {text!r}, which is not text")
    return texts


def key_array(keys: object) -> pa.Array[Any]:
    if isinstance(keys, pa.Array | pa.ChunkedArray):
        return keys.combine_chunks() if isinstance(keys, pa.ChunkedArray) else keys
    listed: list[object] = [keys] if isinstance(keys, str | bytes) or not isinstance(keys, Iterable) else list(keys)
    if listed and all(isinstance(key, tuple) for key in listed):
        # Keys of several columns.
        parts = [key_array(list(values)) for values in zip(*cast("list[tuple[object, ...]]", listed), strict=True)]
        return pa.StructArray.from_arrays(parts, names=[str(number) for number in range(len(parts))])
    # Text holds exactly what pyarrow would round or refuse: pandas' nanoseconds, and integers past int64.
    if not any(getattr(key, "nanosecond", 0) for key in listed):
        with contextlib.suppress(OverflowError):
            return pa.array(listed)
    return pa.array([None if key is None else str(key) for key in listed])


def _reopen(source: str, version: int | None, resources: ResourceOptions, fingerprint: int) -> Dataset:
    dataset = open(source, at=version, **resources)
    if dataset._native.fingerprint() != fingerprint:
        raise _native.CorruptError(
            f"{dataset.source}: its files changed after it was opened, so row numbers have moved"
        )
    return dataset


def _counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
