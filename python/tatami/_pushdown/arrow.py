"""pyarrow's dataset interface, through which pyarrow and DuckDB push down."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import pyarrow as pa
import pyarrow.dataset as ds

from .. import _native
from . import sql

_COMPARISONS = {"equal": "=", "not_equal": "!=", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
#: What the base class does in C++, on an object that this class does not have.
_UNSUPPORTED = ["get_fragments", "join", "join_asof", "partition_expression", "replace_schema", "sort_by"]


class Scannable(ds.Dataset):
    def __init__(self, native: _native.Dataset, kept: ds.Expression | None = None) -> None:
        self._native, self._kept = native, kept

    @property
    def schema(self) -> pa.Schema:
        return self._native.schema

    def scanner(  # type: ignore[override]
        self,
        columns: Sequence[str] | Mapping[str, ds.Expression] | None = None,
        filter: ds.Expression | None = None,
        **options: Any,
    ) -> ds.Scanner:
        if self._kept is not None:
            filter = self._kept if filter is None else self._kept & filter
        translated = translate(filter, self.schema)
        needed = None
        if isinstance(columns, Sequence) and translated.columns is not None and set(columns) <= set(self.schema.names):
            needed = list(dict.fromkeys([*columns, *translated.columns]))
        batches = pa.RecordBatchReader.from_stream(self._native.scan(needed, translated.where))
        if (batch_size := options.get("batch_size")) is not None:
            # A scanner of batches hands them on as they come, whatever its `batch_size`.
            batches = pa.RecordBatchReader.from_batches(batches.schema, _sliced(batches, _checked(batch_size)))
        return ds.Scanner.from_batches(batches, columns=columns, filter=filter, **options)  # type: ignore[arg-type]

    def filter(self, expression: ds.Expression) -> Scannable:
        return Scannable(self._native, expression if self._kept is None else self._kept & expression)

    def to_table(self, *args: Any, **options: Any) -> pa.Table:
        return self.scanner(*args, **options).to_table()

    def to_batches(self, *args: Any, batch_size: int | None = None, **options: Any) -> Iterator[pa.RecordBatch]:
        """With `batch_size`, every batch but the last has exactly that many rows."""
        if batch_size is None:
            return self.scanner(*args, **options).to_batches()
        return _regrouped(self.scanner(*args, **options).to_batches(), _checked(batch_size))

    def head(self, num_rows: int, *args: Any, **options: Any) -> pa.Table:
        return self.scanner(*args, **options).head(num_rows)

    def take(self, indices: Any, *args: Any, **options: Any) -> pa.Table:
        return self.scanner(*args, **options).take(indices)

    def count_rows(self, filter: ds.Expression | None = None, **options: Any) -> int:  # type: ignore[override]
        if filter is None and self._kept is None:
            return self._native.rows
        return self.scanner([], filter, **options).count_rows()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        stream = self._native.scan(None, None) if self._kept is None else self.scanner().to_reader()
        return stream.__arrow_c_stream__()


def _checked(batch_size: int) -> int:
    if batch_size < 1:
        raise ValueError("batch_size must be at least 1")
    return batch_size


def _sliced(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for start in range(0, len(batch), rows):
            yield batch.slice(start, min(rows, len(batch) - start))


def _regrouped(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Only a batch that spans several of those that come in is a copy."""
    parts: list[pa.RecordBatch] = []
    missing = rows
    for batch in batches:
        start = 0
        while start < len(batch):
            taken = min(missing, len(batch) - start)
            parts.append(batch.slice(start, taken))
            start += taken
            missing -= taken
            if missing == 0:
                yield from _joined(parts)
                parts = []
                missing = rows
    yield from _joined(parts)


def _joined(parts: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    return parts if len(parts) < 2 else pa.Table.from_batches(parts).combine_chunks().to_batches()


def _unsupported(self: Scannable) -> None:
    raise AttributeError("a tatami dataset has no such attribute; to_table() gives a pyarrow table")


for _name in _UNSUPPORTED:
    setattr(Scannable, _name, property(_unsupported))


class Translated(NamedTuple):
    where: str | None
    #: The columns that the filter reads, if they are known.
    columns: list[str] | None


def translate(expression: ds.Expression | None, schema: pa.Schema) -> Translated:
    """An expression cannot be walked, but it pickles as its nodes in prefix order, with the literals in a batch."""
    if expression is None:
        return Translated(None, [])
    try:
        serialised = bytes(cast(Any, expression.__reduce__())[1][0])
    except pa.ArrowNotImplementedError:  # a field given by number
        return Translated(None, None)
    literals, columns = pa.ipc.open_file(serialised).get_batch(0), []
    nodes = iter(_native.metadata_pairs(serialised))
    calls: list[list[sql.Operand]] = [[]]
    for kind, text in nodes:
        if kind == "call":
            calls.append([])
        elif kind == "end":
            operands = calls.pop()
            calls[-1].append(_call(text, operands))
        elif kind in ("literal", "options"):
            calls[-1].append(_value(literals.column(int(text))[0]))
        else:
            path = [text] if kind == "field_ref" else [next(nodes)[1] for _ in range(int(text))]
            columns.append(path[0])
            calls[-1].append(sql.column(schema, path))
    return Translated(sql.within_limits(sql.all_of(calls[0])), columns if set(columns) <= set(schema.names) else None)


def _value(scalar: pa.Scalar[Any]) -> sql.Value | None:
    try:
        return sql.Value(scalar.as_py())
    except (ValueError, OverflowError):  # a time that Python's own types cannot hold
        return None


def _call(function: str, operands: list[sql.Operand]) -> str | None:
    match function, operands:
        case "and" | "and_kleene", _:
            return sql.all_of(operands)
        case "or" | "or_kleene", _:
            return sql.any_of(operands)
        case _, [left, right] if function in _COMPARISONS:
            return sql.compare(left, _COMPARISONS[function], right)
        case "is_in", [left, sql.Value({"value_set": list(values)})]:
            return sql.is_in(left, values)
        case "is_null", [left, sql.Value({"nan_is_null": False})]:
            return sql.is_null(left)
        case "is_valid", [left]:
            return sql.is_null(left, negated=True)
    return None
