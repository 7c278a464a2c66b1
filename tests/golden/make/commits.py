"""The golden collections. Each change is made twice: by tatami, and to a pyarrow table that becomes the twin."""

import base64
import contextlib
import datetime
import os
import random
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import columns
import oracle
import pages
import pyarrow as pa
import tatami
from twins import Case, Twin

KEY_VARIABLE = "TATAMI_INDEX_KEY"
PUBLIC_KEY = base64.b64encode(b"tatami: this key is not a secret").decode()


def with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    if name in table.column_names:
        return table.set_column(table.column_names.index(name), name, [values])
    return table.append_column(name, [values])


def model(texts: list[str]) -> list[list[int]]:
    return [columns.vector(random.Random(text), 8) for text in texts]


def reshaped() -> Iterator[Case]:
    """Side parts, renames and drops, in files of several epochs, and a tag that outlives a purge and a vacuum."""
    crawl = tatami.Collection("reshaped")
    ids = range(90)
    rows = pages.pages()[: len(ids)].select(["id", "title", "body"])
    rows = with_column(rows, "url", [f"https://example.com/{row}" for row in ids])
    rows = with_column(rows, "note", [f"note {row}" for row in ids])
    crawl.add(rows[:30], key="url", index="title^3,body", no_merge=True)
    crawl.add(rows[30:60], no_merge=True)

    rows = with_column(rows, "score", [row / 4 if row % 3 else None for row in ids])
    crawl.merge(rows[:60].select(["url", "score"]).drop_null())
    tagged, tagged_rows = crawl.tag("first"), rows

    crawl.set("body", "'w1 w999'", where="id IN (3, 33)")
    crawl.rename("body", "text")
    rows = with_column(rows, "body", ["w1 w999" if row in (3, 33) else rows["body"][row].as_py() for row in ids])
    rows = rows.rename_columns({"body": "text"})
    # The new column must not show the values of the dropped one, which the files still hold.
    crawl.drop("note")
    crawl.set("note", "id * 2", where="id >= 30")
    rows = with_column(rows.drop_columns("note"), "note", [row * 2 if row >= 30 else None for row in ids])
    crawl.add(rows[60:], no_merge=True)

    crawl.embed("embedding", "url", model, model="golden")
    rows = with_column(rows, "embedding", pa.array(model(rows["url"].to_pylist()), pa.list_(pa.float32(), 8)))
    crawl.rename("embedding", "vector")
    rows = rows.rename_columns({"embedding": "vector"})

    crawl.delete("id = 5", purge=True)
    crawl.delete("id = 40")
    crawl.vacuum(datetime.timedelta(0))

    held = [row for row in ids[:60] if row != 5]
    yield Twin("tagged", tagged_rows).case("reshaped", held, ["score > 10"], version=tagged)

    stored = [row for row in ids if row != 5]
    live = [row for row in stored if row != 40]
    ranker = oracle.Ranker(rows.take(stored), {"title": 3, "text": 1})
    queries = ["w1", "w999", "text:w2", '"w1 w999"', "c++"]
    yield Twin("reshaped", rows).case(
        "reshaped",
        live,
        ["score > 10", "note IS NULL", "note BETWEEN 70 AND 130"],
        searches=[ranker.search(query, [stored.index(row) for row in live]) for query in queries],
        nearest=[oracle.nearest(rows.take(live), "vector", "cosine", *model(["query"]))],
    )


def backfilled() -> Case:
    """A signed collection, whose backfill has done one file, some of the next, and none of the last."""
    failing_at = 15

    def double(batch: pa.RecordBatch) -> list[int]:
        if failing_at in batch["id"].to_pylist():
            raise InterruptedError
        return [row * 2 for row in batch["id"].to_pylist()]

    ids = range(30)
    rows = pa.table({"id": ids})
    with mock.patch.dict(os.environ, {KEY_VARIABLE: PUBLIC_KEY}), contextlib.suppress(InterruptedError):
        crawl = tatami.Collection("backfilled")
        for start in ids[::10]:
            crawl.add(rows[start : start + 10], no_merge=True)
        crawl.set("double", double, columns=["id"], where="id >= 2", name="golden", batch_size=1)
    rows = with_column(rows, "double", [row * 2 if 2 <= row < failing_at else None for row in ids])
    return Twin("backfilled", rows).case("backfilled", ids, ["double IS NULL"])


def keyed() -> Case:
    """A key of a column and a field, the rules for keys, a blocklist, and marks of duplicates."""
    crawl = tatami.Collection("keyed")
    ids = range(20)
    rows = pa.table(
        {
            "site": [["a", "b, c"][row % 2] for row in ids],
            "meta": [{"id": row // 2} for row in ids],
            "seen": [100 + row for row in ids],
            "text": [f"text {row % 12}" for row in ids],
        }
    )
    crawl.add(rows, key=["site", "meta.id"], newest="seen", missing="keep")
    crawl.block(keys=[("a", 6), ("b, c", 6), ("a", 7)])
    crawl.unblock(keys=[("a", 7)])
    crawl.block("text = 'text 11'")
    tatami.dedupe("keyed", "text", mark="duplicate_of")

    marks = [{"site": rows["site"][row - 12].as_py(), "meta.id": (row - 12) // 2} if row >= 12 else None for row in ids]
    marks_type = pa.struct([("site", pa.string()), ("meta.id", pa.int64())])
    field = pa.field("duplicate_of", marks_type, metadata={"tatami:marks": "duplicate_of"})
    rows = rows.append_column(field, [pa.array(marks, marks_type)])
    return Twin("keyed", rows).case("keyed", [*ids[:11], *ids[15:]], ["duplicate_of IS NULL"])


def chunked(scratch: Path) -> Case:
    """Several rows to a key, a blocked key that is a number, and a ledger entry with a size and a hash of options."""
    given = Path("inputs/notes.csv")
    given.write_text("id;price;text\n1;2,5;a b c d e\n2;NA;f g\n3;1,0;h\n4;1,0;i\n")
    options = {"delimiter": ";", "decimal": "comma", "null": "NA", "types": "id:int32", "where": "id < 4", "chunk": "3"}
    crawl = tatami.Collection("chunked")
    # The ledger holds the input's whole path.
    crawl.add(shutil.copy(given, scratch), key="id", **options)
    crawl.block(keys=[3])
    rows = pa.table(
        {
            "id": pa.array([1, 1, 2], pa.int32()),
            "price": [2.5, 2.5, None],
            "text": ["a b c", "d e", "f g"],
            "chunk": [0, 1, 0],
            "chunk_start": [0, 6, 0],
            "chunk_end": [5, 9, 3],
        }
    )
    return Twin("chunked", rows).case("chunked", range(len(rows)), ["chunk = 1"], read_options=options)


def cases(scratch: Path) -> list[Case]:
    return [*reshaped(), backfilled(), keyed(), chunked(scratch)]
