"""Seeded random columns of every Arrow type, nested ones too."""

import datetime as dt
import decimal
import json
import random
import uuid
from collections.abc import Callable
from typing import Any

import pyarrow as pa

GRADES = ["low", "mid", "high", "top", "never used"]
TEXTS = ["", " a ", "NA", "null", "007", 'say "hi", then', "two\nlines", "tab\t", "back\\slash", "東京 🌊", "x" * 300]
FLOATS = [0.0, -0.0, 0.1, -2.5, 1e-7, 123456.789, float("inf"), float("-inf"), float("nan")]
UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

LEAVES = [
    pa.null(),
    pa.bool_(),
    *(pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
    pa.float16(),
    pa.float32(),
    pa.float64(),
    pa.decimal32(7, 2),
    pa.decimal64(15, 4),
    pa.decimal128(5, 0),
    pa.decimal128(38, 10),
    pa.decimal256(60, 20),
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
    pa.binary(3),
    pa.date32(),
    pa.date64(),
    pa.time32("s"),
    pa.time32("ms"),
    pa.time64("us"),
    pa.time64("ns"),
    *(pa.timestamp(unit, zone) for unit in UNITS for zone in (None, "UTC", "Asia/Kolkata")),
    *(pa.duration(unit) for unit in UNITS),
    pa.month_day_nano_interval(),
    pa.uuid(),
    pa.json_(),
    pa.dictionary(pa.int8(), pa.string(), ordered=True),
    pa.dictionary(pa.int32(), pa.string()),
    pa.dictionary(pa.uint16(), pa.large_string(), ordered=True),
    pa.dictionary(pa.int16(), pa.binary()),
    pa.dictionary(pa.int32(), pa.int64()),
    pa.dictionary(pa.int32(), pa.timestamp("s")),
    pa.run_end_encoded(pa.int32(), pa.string()),
]

WRAPPERS: list[Callable[[pa.DataType], pa.DataType]] = [
    pa.list_,
    pa.large_list,
    lambda item: pa.list_(item, 2),
    pa.list_view,
    lambda item: pa.struct({"n": pa.int32(), "a.b": item}),
    lambda item: pa.map_(pa.string(), item),
    lambda item: pa.map_(pa.int32(), item),
]


def random_types(rng: random.Random) -> list[pa.DataType]:
    """Every leaf alone, and every leaf inside one to three random lists, structs and maps."""
    nested = []
    for kind in LEAVES:
        if not pa.types.is_run_end_encoded(kind):
            for _ in range(rng.randint(1, 3)):
                kind = rng.choice(WRAPPERS)(kind)
            nested.append(kind)
    return LEAVES + nested


def random_array(rng: random.Random, kind: pa.DataType, rows: int) -> pa.Array:
    is_null = [rng.random() < 0.15 for _ in range(rows)]
    mask = pa.array(is_null, pa.bool_())
    if isinstance(kind, pa.BaseExtensionType):
        make = _uuid if kind == pa.uuid() else _json
        return kind.wrap_array(pa.array([None if null else make(rng) for null in is_null], kind.storage_type))
    if pa.types.is_dictionary(kind):
        is_text = not pa.types.is_primitive(kind.value_type)
        values = pa.array(GRADES if is_text else [30, 10, 20, 50, 40], kind.value_type)
        keys = pa.array([None if null else rng.randrange(4) for null in is_null], kind.index_type)
        return pa.DictionaryArray.from_arrays(keys, values, ordered=kind.ordered)
    if pa.types.is_run_end_encoded(kind):
        ends = sorted({*rng.sample(range(1, rows), rows // 4), rows})
        return pa.RunEndEncodedArray.from_arrays(ends, random_array(rng, kind.value_type, len(ends)), kind)
    if pa.types.is_struct(kind):
        children = [random_array(rng, field.type, rows) for field in kind]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=mask)
    if pa.types.is_fixed_size_list(kind):
        items = random_array(rng, kind.value_type, rows * kind.list_size)
        return pa.FixedSizeListArray.from_arrays(items, type=kind, mask=mask)
    if pa.types.is_nested(kind):
        return _random_lists(rng, kind, [0 if null else rng.randrange(4) for null in is_null], mask)
    return pa.array([None if null else _random_value(rng, kind) for null in is_null], kind)


def _random_lists(rng: random.Random, kind: pa.DataType, sizes: list[int], mask: pa.Array) -> pa.Array:
    offsets = [0]
    for size in sizes:
        offsets.append(offsets[-1] + size)
    if pa.types.is_map(kind):
        keys = pa.array([key for size in sizes for key in rng.sample(range(9), size)], pa.int32()).cast(kind.key_type)
        values = random_array(rng, kind.item_type, offsets[-1])
        return pa.MapArray.from_arrays(pa.array(offsets, pa.int32()), keys, values, type=kind, mask=mask)
    items = random_array(rng, kind.value_type, offsets[-1])
    if pa.types.is_list_view(kind):
        return pa.ListViewArray.from_arrays(offsets[:-1], sizes, items, type=kind, mask=mask)
    lists = pa.LargeListArray if pa.types.is_large_list(kind) else pa.ListArray
    return lists.from_arrays(offsets, items, type=kind, mask=mask)


def _uuid(rng: random.Random) -> bytes:
    return uuid.UUID(int=rng.getrandbits(128)).bytes


def _json(rng: random.Random) -> str:
    return json.dumps(rng.choice([{"a": [1, None]}, [], "text", 2.5, True]), separators=(",", ":"))


def _random_value(rng: random.Random, kind: pa.DataType) -> Any:
    types = pa.types
    if types.is_null(kind):
        return None
    if types.is_boolean(kind):
        return rng.random() < 0.5
    if types.is_integer(kind):
        low = -(2 ** (kind.bit_width - 1)) if types.is_signed_integer(kind) else 0
        high = low + 2**kind.bit_width - 1
        return rng.choice([low, high, 0, rng.randint(low, high)])
    if types.is_floating(kind):
        return rng.choice([0.5, -2.0, 1024.0] if types.is_float16(kind) else [*FLOATS, rng.uniform(-1e9, 1e9)])
    if types.is_decimal(kind):
        most = 10**kind.precision - 1
        return decimal.Decimal(f"{rng.choice([most, -most, 0, 1, rng.randint(-most, most)])}e-{kind.scale}")
    if types.is_fixed_size_binary(kind):
        return rng.randbytes(kind.byte_width)
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return rng.randbytes(rng.choice([0, 1, 5, 40]))
    if types.is_date(kind):
        return dt.date.fromordinal(rng.randint(dt.date(1700, 1, 1).toordinal(), dt.date(2200, 1, 1).toordinal()))
    if types.is_time(kind):
        return rng.randrange(86_400 * UNITS[kind.unit])
    if types.is_timestamp(kind) or types.is_duration(kind):
        return rng.randint(-(10**8) * UNITS[kind.unit], 4 * 10**9 * UNITS[kind.unit])
    if types.is_interval(kind):
        return pa.MonthDayNano([rng.randrange(30), rng.randrange(400), rng.randrange(2**32) * 10**6])
    return rng.choice(TEXTS)
