"""Pieces of a filter as SQL. None stands for a piece that is not understood, and so may pass any row."""

import datetime
import decimal
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from .. import _native

_EXACT_IN_A_DOUBLE = 2**53
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}


class Column(NamedTuple):
    sql: str
    type: pa.DataType


class Value(NamedTuple):
    value: object


Operand = Column | Value | str | None


def column(schema: pa.Schema, path: Sequence[str]) -> Column | None:
    kind: pa.DataType = pa.struct(list(schema))
    for name in path:
        if not isinstance(kind, pa.StructType) or kind.get_field_index(name) < 0:
            return None
        kind = kind.field(name).type
    sql = ".".join('"' + name.replace('"', '""') + '"' for name in path)
    return Column(sql, kind.value_type if isinstance(kind, pa.DictionaryType) else kind)


def all_of(pieces: Iterable[Operand]) -> str | None:
    return " AND ".join(piece for piece in pieces if isinstance(piece, str)) or None


def within_limits(where: str | None) -> str | None:
    """Another library's filter may be longer or deeper than tatami's can be."""
    return where if where and _native.is_filter(where) else None


def any_of(pieces: Sequence[Operand]) -> str | None:
    known = [piece for piece in pieces if isinstance(piece, str)]
    return f"({' OR '.join(known)})" if known and len(known) == len(pieces) else None


def compare(left: Operand, operator: str, right: Operand) -> str | None:
    if isinstance(left, Value) and isinstance(right, Column):
        return compare(right, _MIRRORED[operator], left)
    if isinstance(left, Column) and isinstance(right, Value) and (literal := _literal(right.value, left.type)):
        return f"{left.sql} {operator} {literal}"
    return None


def is_in(left: Operand, values: Sequence[object]) -> str | None:
    if not isinstance(left, Column) or not values:
        return None
    literals = [literal for value in values if (literal := _literal(value, left.type))]
    return f"{left.sql} IN ({', '.join(literals)})" if len(literals) == len(values) else None


def is_null(left: Operand, *, negated: bool = False) -> str | None:
    return f"{left.sql} IS {'NOT ' * negated}NULL" if isinstance(left, Column) else None


def _literal(value: object, kind: pa.DataType) -> str | None:
    """Only where the value is of the column's own kind, since libraries differ in how they convert."""
    types = pa.types
    match value:
        case bool():
            return str(value) if types.is_boolean(kind) else None
        case int() if types.is_integer(kind) or (types.is_float64(kind) and abs(value) < _EXACT_IN_A_DOUBLE):
            return str(value)
        case float() if types.is_float64(kind) and math.isfinite(value):
            return f"'{value!r}'"
        case decimal.Decimal() if types.is_decimal(kind):
            return f"{value:f}"
        case str() if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
            return "'" + value.replace("'", "''") + "'"
        case datetime.datetime():
            fits = isinstance(kind, pa.TimestampType) and (kind.tz is None) == (value.tzinfo is None)
            instant = value.astimezone(datetime.timezone.utc) if value.tzinfo else value
            return f"'{instant.isoformat()}'" if fits else None
        case datetime.date() if types.is_date32(kind):
            return f"'{value.isoformat()}'"
    return None
