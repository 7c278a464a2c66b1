"""Writes a new set of golden files with the installed tatami: python tests/golden/make NEW_FOLDER"""

import datetime
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import columns
import oracle
import pages
import pyarrow as pa
import pyarrow.parquet as pq
import tatami

Case = dict[str, Any]

TWINS = {
    "types": columns.types(),
    "encodings": columns.encodings(),
    "annexed": columns.annexed(),
    "pages": pages.pages(),
    "long": pages.long(),
}
PAGES = TWINS["pages"]
FIELDS = {"title": 3.0, "body": 1.0, "tags": 0.5}
PAGE_FILTERS = ["id BETWEEN 95 AND 130", "url = 'https://site00.example/0042'", "html IS NULL", "note < 26"]
SHAPES = ["w1", "w30", "w400", "w2, w17, w90", "+w1, +w2, w3", "w5, -w1", '"w1 w1"', '"w1 w2 w1"', '"w9 w1"', "w12*"]


def parquet(path: Path, rows: pa.Table) -> Path:
    pq.write_table(rows, path, use_compliant_nested_type=False)
    return path


def command(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "tatami", *arguments], check=True, env={**os.environ, "TATAMI_INDEX_KEY": ""})


def case(source: str, twin: str, rows: Sequence[int], filters: Sequence[str] = (), **more: Any) -> Case:
    """`source` holds these rows of a twin, which the test takes as runs."""
    runs: list[list[int]] = []
    for row in rows:
        if runs and runs[-1][1] == row:
            runs[-1][1] += 1
        else:
            runs.append([row, row + 1])
    held = pa.concat_tables([TWINS[twin][start:end] for start, end in runs or [[0, 0]]])
    passing = [{"filter": where, "rows": oracle.passing(held, where)} for where in filters]
    return {"source": source, "twin": twin, "runs": runs, "filters": passing, **more}


def file(name: str, twin: str, rows: int | None, filters: list[str], queries: list[str], **options: Any) -> Case:
    table, source = TWINS[twin].slice(0, rows), f"files/{name}.tatami"
    tatami.write(source, table, **options)
    ranker = oracle.Ranker(table, options.get("index", {}), options.get("stem"))
    searches = [ranker.search(query, list(range(len(table)))) for query in queries]
    return case(source, twin, range(len(table)), filters, searches=searches)


def files() -> Iterator[Case]:
    os.mkdir("files")
    ordered = [field.name for field in TWINS["types"].schema if columns.is_ordered(field.type)]
    yield file("types", "types", None, columns.TYPE_FILTERS, [], page_rows=7, bloom=ordered)
    yield file("tiles", "types", 18, columns.TYPE_FILTERS, [], row_group_rows=2, sort_key="required")
    for preset in ("fast", "default", "small"):
        filters = ["delta BETWEEN 49000 AND 51000", "alp > 490", "text_prefix LIKE 'https://B%'"]
        yield file(f"encodings-{preset}", "encodings", None, filters, [], compression=preset, page_rows=500)
    yield file("annexed", "annexed", None, [f"key = '{42:080}'"], [], sort_key="key", page_rows=1000)

    layout = {"sort_key": "url", "bloom": ["digest"], "row_group_rows": 1000, "page_rows": 100}
    yield file(
        "pages",
        "pages",
        None,
        PAGE_FILTERS,
        [*SHAPES, "title:w1", "title:w2", "tags:w3", "body:w2", *pages.RARE],
        index=FIELDS,
        **layout,
    )
    for (stem, words), preset in zip(pages.STEMS.items(), ("fast", "small", "default"), strict=True):
        options = {"index": {"body": 1}, "stem": stem, "compression": preset}
        yield file(f"pages-{stem}", "pages", 200, PAGE_FILTERS, ["w1", "w20", *words], **options)
    queries = ["w1", "w3", "+w1, +w3", '"w1 w3"']
    yield file("long", "long", None, ["part = 195 AND body LIKE '%w3 '"], queries, index={"body": 1}, bloom=["part"])
    yield file("empty", "pages", 0, ["id > 0"], [], index=FIELDS)


def collection(inputs: Path) -> Iterator[Case]:
    """Makes every kind of commit, and yields the versions that the last of them keeps."""
    crawl = tatami.Collection("collection")

    def add(*arguments: str | Path) -> None:
        command("collection", "add", "collection", "--no-merge", *arguments)

    def version(stored: list[int], live: list[int]) -> Case:
        ranker = oracle.Ranker(PAGES.take(stored), FIELDS)
        places = {row: place for place, row in enumerate(stored)}
        searches = [ranker.search(query, [places[row] for row in live]) for query in SHAPES[:7]]
        return case("collection", "pages", live, PAGE_FILTERS, version=crawl.open().version, searches=searches)

    # The first file lacks a column, and has another in a narrower type.
    narrow = PAGES[:20].drop_columns("note").set_column(0, "id", PAGES["id"][:20].cast(pa.int32()))
    crawl.add(narrow, key="url", index="body")
    add(parquet(inputs / "a.parquet", PAGES[20:40]))
    tatami.index("collection", FIELDS)
    crawl.compact()
    crawl.delete("id = 5", purge=True)
    add(parquet(inputs / "b.parquet", PAGES[40:70]), parquet(inputs / "c.parquet", PAGES[70:100]))
    crawl.vacuum(datetime.timedelta(0))
    rows = [row for row in range(100) if row != 5]
    yield version(rows, rows)

    # So many files make a checkpoint.
    for row in range(100, 166):
        tatami.write(inputs / f"{row}.tatami", PAGES[row : row + 1], index=FIELDS, bloom=["url"])
    add(*sorted(inputs.glob("*.tatami")))
    rows += range(100, 166)
    yield version(rows, rows)

    again = [10, 11, 50]
    add(parquet(inputs / "again.parquet", PAGES.take(again)))
    live = [row for row in rows if row not in again] + again
    yield (replaced := version(rows + again, live))
    crawl.delete("id BETWEEN 60 AND 79")
    yield version(rows + again, [row for row in live if not 60 <= row < 80])
    crawl.restore(replaced["version"])
    yield version(rows + again, live)


def sdb(inputs: Path) -> Case:
    """A table that is signed with the key that everyone knows."""
    synced = parquet(inputs / "synced.parquet", PAGES[:30])
    definition = {"name": "pages", "input": [{"pattern": str(synced)}], "key": "url"}
    (inputs / "pages.json").write_text(json.dumps(definition))
    command("sdb", "-unsafe", "create", "sdb", "web", inputs / "pages.json")
    return case("sdb/db/web/pages", "pages", range(30), PAGE_FILTERS)


def main(folder: Path) -> None:
    if folder.exists():
        sys.exit(f"{folder} exists, and released files are never written again: name a new folder")
    (folder / "rows").mkdir(parents=True)
    os.chdir(folder)
    for name, table in TWINS.items():
        options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 19))
        with pa.ipc.new_file(f"rows/{name}.arrow", table.schema, options=options) as writer:
            writer.write_table(table)
    with tempfile.TemporaryDirectory() as inputs:
        cases = [*files(), *collection(Path(inputs)), sdb(Path(inputs))]
    Path("expected.jsonl").write_text("".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases), "utf-8")


main(Path(sys.argv[1]))
