"""The rows that cover every Arrow type and every encoding."""

import math
import random
import string
import struct
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pyarrow as pa
import tatami

TYPE_ROWS = 40
ENCODING_ROWS = 1000
TEXTS = ["", "é", None, "a", "a", "\0", "長" * 30, "it's", "a text that is too long for a view"]
FLOATS = [0.0, -0.0, None, 0.1, math.nan, math.inf, -math.inf, 1.0, -2.5, 255.0]
TYPE_FILTERS = ["c2 < 0", "c9 = 18446744073709551615", "c12 > 255", "c15 = 0.000000025", "required IN (3, 38)"]


def is_ordered(data_type: pa.DataType) -> bool:
    return not (pa.types.is_nested(data_type) or pa.types.is_null(data_type) or "interval" in str(data_type))


def cycled(values: list[Any], data_type: pa.DataType) -> pa.Array:
    return pa.array([values[row % len(values)] for row in range(TYPE_ROWS)], data_type)


def integers(data_type: pa.DataType) -> pa.Array:
    bits = data_type.bit_width
    low = -(1 << bits - 1) if pa.types.is_signed_integer(data_type) else 0
    return cycled([0, 1, None, low, low + (1 << bits) - 1, 7, 7, 100], data_type)


def decimals(data_type: pa.DataType) -> pa.Array:
    most, width = 10**data_type.precision - 1, data_type.byte_width
    stored = [value.to_bytes(width, "little", signed=True) for value in (0, 1, -1, most, -most, 250)]
    return cycled([*stored, None], pa.binary(width)).view(data_type)


def leaves() -> list[pa.Array]:
    units = ["s", "ms", "us", "ns"]
    whole = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
    exact = [pa.decimal32(9, 2), pa.decimal64(18, -3), pa.decimal128(38, 10), pa.decimal256(76, 0)]
    texts = [pa.string(), pa.large_string(), pa.string_view()]
    binaries = [pa.binary(), pa.large_binary(), pa.binary_view()]
    instants = [pa.timestamp(unit) for unit in units] + [pa.timestamp("us", "America/New_York")]
    times = [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")]
    return [
        pa.nulls(TYPE_ROWS),
        cycled([True, False, None, True], pa.bool_()),
        *map(integers, whole),
        *[cycled(FLOATS, pa.float64()).cast(width) for width in (pa.float16(), pa.float32(), pa.float64())],
        *map(decimals, exact),
        cycled([Decimal(-5), None, Decimal(70)], pa.decimal128(5, 0)),
        cycled([0, -1, None, 20_513], pa.date32()),
        cycled([0, -86_400_000, None, 20_513 * 86_400_000], pa.date64()),
        *[cycled([0, 45_000, None, 86_399], time) for time in times],
        *[cycled([0, -1, None, 1_772_368_200], time) for time in instants + [pa.duration(unit) for unit in units]],
        cycled([(1, -2, 3), None, (0, 0, 1 << 60)], pa.month_day_nano_interval()),
        *[cycled(TEXTS, text) for text in texts],
        *[cycled([*TEXTS, b"\xc0\xff\xee"], binary) for binary in binaries],
        cycled([bytes(range(16)), None, b"\xff" * 16], pa.binary(16)),
    ]


def old_intervals() -> list[pa.ChunkedArray]:
    """pyarrow can carry these two types, but not make them."""
    rows = f"SELECT nullif(value % 5, 2) - 1 AS n FROM range({TYPE_ROWS})"
    months, days = "arrow_cast(n || ' months', 'Interval(YearMonth)')", "n || ' days 5 milliseconds'"
    return tatami.sql(f"SELECT {months}, arrow_cast({days}, 'Interval(DayTime)') FROM ({rows})").columns


def nested() -> list[pa.Array]:
    lists = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]
    record = pa.struct([("x", pa.int32()), ("inner", pa.struct([pa.field("y", pa.string(), metadata={"k": "v"})]))])
    records = [{"x": 1, "inner": {"y": "a"}}, None, {"x": None, "inner": None}, {"x": 9, "inner": {"y": None}}]
    keys = cycled([2, 0, None, 2], pa.int8())
    return [
        *[cycled([[1, None], [], None, [3, 4, 5]], kind(pa.int16())) for kind in lists],
        cycled([[0.5, None], None, [1.5, 2.5]], pa.list_(pa.float32(), 2)),
        cycled(records, record),
        cycled([[records], None, [[], None]], pa.list_(pa.list_(record))),
        cycled([[("a", 1), ("b", None)], [], None], pa.map_(pa.string(), pa.int64())),
        pa.DictionaryArray.from_arrays(keys, ["low", "unused", "high"], ordered=True),
        pa.DictionaryArray.from_arrays(keys.cast(pa.uint32()), [30, 20, 10]),
        pa.RunEndEncodedArray.from_arrays(pa.array([3, 11, TYPE_ROWS], pa.int32()), ["a", None, "b"]),
    ]


def types() -> pa.Table:
    arrays = leaves() + nested() + old_intervals()
    fields = [pa.field(f"c{place}", array.type) for place, array in enumerate(arrays)]
    fields.append(pa.field("required", pa.int64(), nullable=False, metadata={"unit": "rows"}))
    arrays.append(pa.array(range(TYPE_ROWS)))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields, metadata={"purpose": "every type"}))


def encodings() -> pa.Table:
    """A column for each encoding, with values on which it wins."""
    draw = random.Random(1)

    def column(value: Callable[[int], Any], data_type: pa.DataType | None = None) -> pa.Array:
        return pa.array([value(row) for row in range(ENCODING_ROWS)], data_type)

    def word(length: int) -> str:
        return "".join(draw.choices(string.ascii_letters + string.digits, k=length))

    def sentence(length: int, kinds: int) -> str:
        return "".join(draw.choices(words[:kinds], k=length))

    words = [word(3 + place % 4) + ["é ", " "][place % 2] for place in range(400)]
    hosts = [word(20) for _ in range(ENCODING_ROWS)]
    wide = [draw.getrandbits(64) - (1 << 63) for _ in range(ENCODING_ROWS)]
    odd = [math.nan, -0.0, math.inf, 0.1 + 0.2, struct.unpack("<d", struct.pack("<Q", 0x7FF8_0000_0000_0123))[0]]
    return pa.table(
        {
            "constant": column(lambda _: -(1 << 63)),
            "plain": column(lambda row: wide[row]),
            "bitpack": column(lambda _: -5_000_000 + 1000 * draw.randrange(4096)),
            "radix": column(lambda _: 7 * draw.randrange(-4, 5)),
            "runs": column(lambda row: wide[row // 3]),
            "delta": column(lambda row: 100 * row + draw.randrange(16)),
            "patched": column(lambda row: wide[row] if row % 97 == 0 else draw.randrange(1024)),
            "dictionary": column(lambda _: draw.choice(wide[:16])),
            "zstd": column(lambda row: wide[row % 61] & 0xFF),
            "alp": column(lambda row: odd[row % 500] if row % 500 < len(odd) else draw.randint(-50_000, 50_000) / 100),
            "alp_single": column(lambda _: draw.randrange(8000) / 10, pa.float32()),
            "pco": column(lambda row: math.sin(row / 300)),
            "pco_single": column(lambda row: math.sin(row / 300), pa.float32()),
            "pco_integers": column(lambda row: row**3 + int(draw.expovariate(0.5))),
            "exponents": column(lambda _: draw.gauss(0, 1), pa.float32()),
            "zstd_narrow": column(lambda row: wide[row % 61] & 3),
            "nulls": column(lambda row: None if draw.random() < 0.3 else row % 10),
            "text_plain": column(lambda _: draw.randbytes(4)),
            "text_dictionary": column(lambda _: draw.choice(hosts[:300])),
            "text_runs": column(lambda row: hosts[row // 3][:9]),
            "text_hex": column(lambda row: draw.randbytes(row % 9).hex()),
            "text_capital_hex": column(lambda row: draw.randbytes(row % 2 * 4).hex().upper()),
            "text_prefix": column(lambda row: f"https://{hosts[row // 20]}.example/{row * row}"),
            "text_template": column(lambda _: f"urn:{draw.getrandbits(36):09x}-4{draw.getrandbits(27):09o}"),
            "text_alphabet": column(lambda row: word(row % 16)),
            "text_tokens": column(lambda row: sentence(row % 24, 400)),
            "text_fsst": column(lambda row: sentence(2, 20) + str(draw.getrandbits(8)) + "~" * (row % 50 // 49)),
            "text_zstd": column(lambda row: sentence(2 + row % 3, 300) + "long and much the same; " * 6),
        }
    )


def annexed() -> pa.Table:
    """Dictionaries, in an annex and for zstd, beside a sort key whose values differ only after 64 bytes."""
    draw = random.Random(3)
    entries, rows = [draw.randbytes(60) for _ in range(1150)], range(9000)
    passages = [draw.randbytes(300).hex(" ") for _ in range(12)]
    return pa.table(
        {
            "key": [f"{row // 100:080}" for row in rows],
            "entry": [entries[row % 1150] for row in rows],
            "prose": [[f"{row} {draw.choice(passages)} {draw.choice(passages)}"] * (row % 25 == 0) for row in rows],
        }
    )
