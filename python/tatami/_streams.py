"""Whatever holds rows, as an Arrow stream."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import pyarrow as pa

if TYPE_CHECKING:
    import polars

#: How many dicts of an iterator make one batch. The first so many decide the columns and their types.
_BATCH_ROWS = 10_000


class ArrowStream(Protocol):
    """A pyarrow table or reader, a pandas or Polars frame, a DuckDB relation, a tatami dataset, and so on."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data: TypeAlias = "ArrowStream | polars.LazyFrame | Mapping[str, Any] | Iterable[ArrowStream | Mapping[str, Any]]"


def stream_of(data: ArrowStream) -> pa.RecordBatchReader:
    """Passing through pyarrow copies nothing, and mends what Rust's Arrow refuses, such as Polars' columns of nulls."""
    return pa.RecordBatchReader.from_stream(data)


@contextlib.contextmanager
def reading(data: Any) -> Iterator[pa.RecordBatchReader]:
    """The stream of any `Data`. What an iterator raises is raised as it is, though only its text passes the stream."""
    if hasattr(data, "collect_schema") and hasattr(data, "collect") and not hasattr(data, "__arrow_c_stream__"):
        data = data.collect()
    elif isinstance(data, Mapping):
        data = pa.table(dict(data))
    elif isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = _batch_of(data)
    if hasattr(data, "__arrow_c_stream__"):
        yield stream_of(data)
        return
    if isinstance(data, str | bytes | os.PathLike) or not isinstance(data, Iterable):
        raise TypeError(f"rows are a table, a frame, dicts or batches, and not {type(data).__name__}")
    batches = _batches_of(data)
    first = next(batches, None)
    if first is None:
        raise ValueError("there are no rows, so the columns are unknown")
    failures: list[BaseException] = []

    def conformed() -> Iterator[pa.RecordBatch]:
        try:
            yield first
            yield from (_conform(batch, first.schema) for batch in batches)
        except BaseException as failure:
            failures.append(failure)
            raise

    try:
        yield pa.RecordBatchReader.from_batches(first.schema, conformed())
    except Exception:
        if failures:
            raise failures[0] from None
        raise


def _batches_of(items: Iterable[Any]) -> Iterator[pa.RecordBatch]:
    for are_rows, group in itertools.groupby(items, key=lambda item: isinstance(item, Mapping)):
        if are_rows:
            while rows := list(itertools.islice(group, _BATCH_ROWS)):
                yield _batch_of(rows)
            continue
        for item in group:
            if not hasattr(item, "__arrow_c_stream__"):
                raise TypeError(f"each item is a dict, a batch or a table, and not {type(item).__name__}")
            yield from stream_of(item)


def _batch_of(rows: Iterable[Mapping[str, Any]]) -> pa.RecordBatch:
    # `from_pylist` would drop every key that the first row lacks.
    structs: Any = pa.array([dict(row) for row in rows])
    return pa.RecordBatch.from_struct_array(structs)


def _conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The batch with the columns of the first one. Those that it lacks are null, and none may be new or wider."""
    if batch.schema.equals(schema):
        return batch
    for field in batch.schema:
        if field.name not in schema.names or not _fits(field, schema.field(field.name)):
            raise ValueError(
                f"column {field.name!r} of type {field.type} does not fit the columns of the first rows; "
                "give a list of all rows, or a pyarrow.RecordBatchReader with the schema"
            )
    columns = [
        batch[field.name].cast(field.type) if field.name in batch.schema.names else pa.nulls(len(batch), field.type)
        for field in schema
    ]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _fits(field: pa.Field[Any], wanted: pa.Field[Any]) -> bool:
    try:
        both = pa.unify_schemas([pa.schema([wanted]), pa.schema([field])], promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return False
    return bool(both.field(0).type == wanted.type)
