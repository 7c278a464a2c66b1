"""The rows that cover word codes and vector indexes."""

import random

import pyarrow as pa

PROSE_ROWS = 400
VECTOR_ROWS = 300
#: For each column, its metric and its dimensions. Those decide how many bits a code has.
VECTORS = {"a": ("cosine", 20), "b": ("dot", 120), "c": ("l2", 128), "d": ("cosine", 256)}


def prose() -> pa.Table:
    """Two columns of enough text for word codes: one of prose, and one that repeats passages and is not all UTF-8."""
    draw = random.Random(4)
    syllables = [consonant + vowel for consonant in "bdgklmnprstvz" for vowel in "aeioué"]
    words = ["".join(draw.choices(syllables, k=draw.choice([1, 2, 3, 3, 4, 9]))) for _ in range(3000)]
    words[40:44] = ["x" * 14, "y" * 15, "z" * 16, "w" * 30]
    gaps = [" "] * 30 + [", ", ". ", "\n\n", "  ", " (", ") ", "\0", "-" * 20]

    def text(length: int) -> str:
        return "".join(words[int(len(words) ** draw.random())] + draw.choice(gaps) for _ in range(length))

    def essay(row: int) -> str | None:
        # A word that comes once is spelled out.
        once = draw.randbytes(row % 150).hex() if row % 4 == 0 else ""
        return {3: None, 4: ""}.get(row % 100, text(200) + once)

    passages = [text(45).encode() + b"\xc0\xff" for _ in range(150)]
    rows = range(PROSE_ROWS)
    return pa.table(
        {
            "id": rows,
            "essay": [essay(row) for row in rows],
            "repeats": [b"".join(draw.choices(passages, k=4)) + text(30).encode() for _ in rows],
        }
    )


def vector(draw: random.Random, dimensions: int) -> list[int]:
    """Small whole numbers, which take little room."""
    return [draw.randint(-3, 4) for _ in range(dimensions)]


def vectors() -> pa.Table:
    draw = random.Random(5)

    def column(dimensions: int) -> pa.Array:
        values = [None if row % 29 == 5 else vector(draw, dimensions) for row in range(VECTOR_ROWS)]
        return pa.array(values, pa.list_(pa.float32(), dimensions))

    columns = {name: column(dimensions) for name, (_, dimensions) in VECTORS.items()}
    return pa.table({**columns, "nulls": pa.nulls(VECTOR_ROWS, pa.list_(pa.float32()))})
