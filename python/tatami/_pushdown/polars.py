"""A dataset as a Polars source."""

import io
import json
from collections.abc import Iterator
from typing import Any

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from .. import _native
from . import sql

_COMPARISONS = {"Eq": "=", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}


def lazy_frame(source: _native.Dataset) -> pl.LazyFrame:
    def frames(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _batch_size: int | None
    ) -> Iterator[pl.DataFrame]:
        # Polars applies a limit before the filter, so the filter cannot skip rows that the limit must count.
        where = _translate(predicate, source.schema) if predicate is not None and limit is None else None
        for_filter = [] if predicate is None else predicate.meta.root_names()
        needed = None if columns is None else list(dict.fromkeys([*columns, *for_filter]))
        for batch in source.scan(needed, where, limit).batches():
            frame = pl.DataFrame(batch)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None else frame.select(columns)

    # `empty_table()` builds its arrays from Python lists, which pyarrow cannot do for every nested type.
    no_rows = pa.table([pa.nulls(0, field.type) for field in source.schema], schema=source.schema)
    return register_io_source(frames, schema=pl.DataFrame(no_rows).schema)


def _translate(predicate: pl.Expr, schema: pa.Schema) -> str | None:
    try:
        return sql.within_limits(sql.all_of([_operand(json.loads(predicate.meta.serialize(format="json")), schema)]))
    except (pl.exceptions.ComputeError, RecursionError):  # JSON holds no Python function, NaN or infinity
        return None


def _operand(node: Any, schema: pa.Schema) -> sql.Operand:
    match node:
        case {"Column": str(name)}:
            return sql.column(schema, [name])
        case {"Literal": _}:
            values = pl.select(pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")).to_series()
            return sql.Value(values.to_arrow()[0].as_py()) if len(values) == 1 else None
        case {"BinaryExpr": {"left": left, "op": str(operator), "right": right}}:
            return _binary(_operand(left, schema), operator, _operand(right, schema))
        case {"Function": {"input": inputs, "function": {"Boolean": function}}}:
            return _function(function, [_operand(each, schema) for each in inputs])
    return None


def _binary(left: sql.Operand, operator: str, right: sql.Operand) -> str | None:
    if operator in ("And", "LogicalAnd"):
        return sql.all_of([left, right])
    if operator in ("Or", "LogicalOr"):
        return sql.any_of([left, right])
    return sql.compare(left, _COMPARISONS[operator], right) if operator in _COMPARISONS else None


def _function(function: Any, operands: list[sql.Operand]) -> str | None:
    match function, operands:
        case "IsNull" | "IsNotNull", [left]:
            return sql.is_null(left, negated=function == "IsNotNull")
        case {"IsIn": _}, [left, sql.Value(list(values))]:
            return sql.is_in(left, values)
        case {"IsBetween": _}, [left, low, high]:
            return sql.all_of([sql.compare(left, ">=", low), sql.compare(left, "<=", high)])
    return None
