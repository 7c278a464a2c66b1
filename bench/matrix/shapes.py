"""The tables of the matrix, all derived from one corpus.

Every table has a unique `url` in ascending order, a `label` (the title's first two letters), a random `score` from 0 to
9,999, a `tier` from 0 to 15, a `title` and a `body`, so that one set of jobs runs on all of them.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

GROUP_BYTES = 64 << 20
FIELDS = ["body", *(f"body{number}" for number in range(1, 16))]
# Arabic, Devanagari, Cyrillic and Georgian letters, 26 of each.
ALPHABETS = [
    "".join(map(chr, codes))
    for codes in (
        [*range(0x62A, 0x63B), *range(0x641, 0x649), 0x628],
        [*range(0x915, 0x929), *range(0x92A, 0x930)],
        [*range(0x430, 0x439), *range(0x43A, 0x44B)],
        range(0x10D0, 0x10EA),
    )
]


def load_corpus(path: Path) -> pa.Table:
    text = "body" if "body" in pq.read_schema(path).names else "text"
    table = pq.read_table(path, columns=["url", "title", text])
    url, title, body = (column.cast(pa.string()).fill_null("") for column in table.columns)
    numbers = pa.array(np.arange(len(table))).cast(pa.string())
    score = np.random.default_rng(1).integers(0, 10_000, len(table), dtype=np.int32)
    columns = {
        "url": pc.binary_join_element_wise(url, numbers, "#"),
        "label": pc.utf8_slice_codeunits(title, 0, 2),
        "score": score,
        "tier": score % 16,
        "title": title,
        "body": body,
    }
    return pa.table(columns).sort_by("url")


def with_column(table: pa.Table, name: str, values: object) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, values)


def spread(table: pa.Table, rows: int) -> pa.Table:
    """At most `rows` rows, from all over the table."""
    return table.take(np.linspace(0, len(table) - 1, min(rows, len(table))).astype(np.int64))


def ten_times(corpus: pa.Table) -> Iterator[pa.Table]:
    for copy in range(10):
        yield with_column(corpus, "url", pc.binary_join_element_wise(f"http://{copy}.example", corpus["url"], "/"))


def respelt(table: pa.Table, respell: Callable[[str, int], str]) -> pa.Table:
    for name in ("title", "body"):
        texts = [respell(text.lower(), row) for row, text in enumerate(table[name].to_pylist())]
        table = with_column(table, name, pa.array(texts))
    return table


def alphabets(corpus: pa.Table) -> Iterator[pa.Table]:
    """The words keep their statistics, in four other scripts."""
    codes = [str.maketrans("abcdefghijklmnopqrstuvwxyz", letters) for letters in ALPHABETS]
    yield respelt(spread(corpus, 200_000), lambda text, row: text.translate(codes[row // 1000 % len(codes)]))


def han(corpus: pa.Table) -> Iterator[pa.Table]:
    """Each word becomes one or two of 3,000 Han characters, with no space between."""

    def characters(word: re.Match[str]) -> str:
        high, low = divmod(zlib.crc32(word[1].encode()), 3000)
        return chr(0x4E00 + low) + (chr(0x4E00 + high % 3000) if len(word[1]) > 3 else "")

    yield respelt(spread(corpus, 200_000), lambda text, _: re.sub("([a-z]+) ?", characters, text))


def nested(corpus: pa.Table) -> Iterator[pa.Table]:
    table, random = spread(corpus, 200_000), np.random.default_rng(2)
    offsets = np.append(0, random.poisson(6, len(table)).cumsum()).astype(np.int32)
    count = int(offsets[-1])
    linked = table.take(
        np.clip(np.linspace(0, len(table), count) + random.normal(0, 200, count), 0, len(table) - 1).astype(int)
    )
    link = pa.StructArray.from_arrays(
        [linked["url"].combine_chunks(), linked["title"].combine_chunks(), pa.array(random.random(count) < 0.1)],
        ["target", "anchor", "nofollow"],
    )
    names = pa.array([f"x-header-{number}" for number in range(40)]).take(np.arange(count) % 40)
    words = pc.utf8_split_whitespace(table["title"]).combine_chunks()
    fetched = pa.array(random.integers(0, 900_000, len(table)).cumsum(), pa.timestamp("us", "UTC"))
    meta = pa.StructArray.from_arrays(
        [fetched, words], ["fetched", "words"], mask=pa.array(random.random(len(table)) < 0.2)
    )
    embedding = pa.FixedSizeListArray.from_arrays(random.normal(size=len(table) * 64).astype(np.float32), 64)
    yield (
        table.append_column("links", pa.ListArray.from_arrays(offsets, link))
        .append_column("headers", pa.MapArray.from_arrays(offsets, names, linked["label"].combine_chunks()))
        .append_column("meta", meta)
        .append_column("embedding", embedding)
    )


def wide(corpus: pa.Table) -> Iterator[pa.Table]:
    table, random = spread(corpus, 20_000), np.random.default_rng(3)
    rows, labels = len(table), pa.array([f"label {number}" for number in range(50)])
    kinds = [
        lambda: pa.array(random.poisson(20, rows)),
        lambda: pa.array(random.normal(100, 15, rows).round(2)),
        lambda: labels.take(random.integers(0, 50, rows)),
        lambda: pa.array(random.random(rows), mask=random.random(rows) < 0.95),
    ]
    extra = {f"feature_{number}": kinds[number % len(kinds)]() for number in range(2000)}
    yield pa.table(dict(zip(table.column_names, table.columns, strict=True)) | extra)


def many_fields(corpus: pa.Table) -> Iterator[pa.Table]:
    """Each row has the texts of sixteen."""
    rows = max(min(len(corpus) // len(FIELDS), 50_000), 1)
    table = spread(corpus, rows)
    for number, name in enumerate(FIELDS[1:], 1):
        others = (np.arange(rows) * (len(corpus) // rows) + number) % len(corpus)
        table = table.append_column(name, corpus["body"].take(others))
    yield table


def huge_pages(corpus: pa.Table) -> Iterator[pa.Table]:
    """The whole text in 100 rows."""
    table = spread(corpus, 100)
    offsets = np.linspace(0, len(corpus), len(table) + 1).astype(np.int32)
    texts = pa.ListArray.from_arrays(offsets, corpus["body"].combine_chunks())
    yield with_column(table, "body", pc.binary_join(texts, "\n"))


def tiny_files(corpus: pa.Table) -> Iterator[pa.Table]:
    table = spread(corpus, 20_000)
    return (table.slice(start, 10) for start in range(0, len(table), 10))


@dataclass(frozen=True)
class Shape:
    name: str
    tables: Callable[[pa.Table], Iterator[pa.Table]]
    #: Each table is a file of its own, and tatami reads them as a folder.
    many_files: bool = False
    #: tatami reads a collection that has lost the rows with `score >= 5000`, and the peers a file of the others.
    deletions: bool = False
    #: The files are read from, and written to, an S3 server that answers late.
    slow_s3: bool = False
    #: tantivy's tokeniser finds the same rows only if words are set apart.
    spaced: bool = True
    index: str = "title^3,body"
    #: What stands before each word of a query.
    searched_field: str = ""
    #: It has a table of its own, with every feature.
    in_full: bool = False

    def write(self, corpus: pa.Table, folder: Path) -> None:
        """Writes the rows to `parquet` in `folder`, and with deletions those that stay to `live`."""
        self.write_parquet(self.tables(corpus), folder / "parquet")
        if self.deletions:
            self.write_parquet(
                (table.filter(pc.field("score") < 5000) for table in self.tables(corpus)), folder / "live"
            )

    def write_parquet(self, tables: Iterator[pa.Table], folder: Path) -> None:
        folder.mkdir()
        writer = None
        for number, table in enumerate(tables):
            writer = writer or pq.ParquetWriter(
                folder / f"{number:05}.parquet", table.schema, compression="zstd", compression_level=3
            )
            groups = max(table.nbytes // GROUP_BYTES, 0 if self.many_files else min(4, len(table) // 25)) + 1
            writer.write_table(table, row_group_size=-(-len(table) // groups))
            if self.many_files:
                writer = writer.close()
        if writer:
            writer.close()


SHAPES = [
    Shape("corpus", lambda corpus: iter([corpus]), in_full=True),
    Shape("ten-times", ten_times, in_full=True),
    Shape("ten-rows", lambda corpus: iter([spread(corpus, 10)])),
    Shape("alphabets", alphabets),
    Shape("han", han, spaced=False),
    Shape("nested", nested),
    Shape("wide", wide),
    Shape("many-fields", many_fields, index=",".join(FIELDS), searched_field="body:"),
    Shape("huge-pages", huge_pages),
    Shape("tiny-files", tiny_files, many_files=True),
    Shape("deletions", lambda corpus: iter([corpus]), deletions=True),
    Shape("slow-s3", lambda corpus: iter([corpus]), slow_s3=True),
]
