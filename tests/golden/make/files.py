"""The golden files that stand alone."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import columns
import oracle
import orders
import pages
import tatami
from twins import Case, Twin

FIELDS = {"title": 3.0, "body": 1.0, "tags": 0.5, "unspaced": 1.0}
SHAPES = ["w1", "w30", "w400", "w2, w17, w90", "+w1, +w2, w3", "w5, -w1", '"w1 w1"', '"w1 w2 w1"', '"w9 w1"', "w12*"]
IN_FIELDS = ["title:w1", "tags:w3", "body:w2", "burst", "山", '"图书馆"', 'unspaced:"日月"']
VARIANTS = ["c", "c++", "c#", "wifi", "ofarrell", "rocknroll", "counterexample", "199095", "lighthouses", "🚀", "🇫🇷"]
#: Queries, with the rows whose title they are.
TITLED = {"c++": [11], "c#": [12], "w7, w300": [15], "w300, w7": [16], pages.LONG_TITLE.replace(" ", ", "): [17]}


def file(name: str, twin: Twin, filters: Sequence[str] = (), rows: int | None = None, **options: Any) -> Case:
    table, source = twin.rows.slice(0, rows), f"files/{name}.tatami"
    tatami.write(source, table, **options)
    return twin.case(source, range(len(table)), filters)


def indexed(name: str, twin: Twin, queries: list[str], rows: int | None = None, **options: Any) -> Case:
    ranker = oracle.Ranker(twin.rows.slice(0, rows), options["index"], options.get("stem"))
    live = list(range(len(ranker.rows)))
    case = file(name, twin, [], rows, **options) | {"searches": [ranker.search(query, live) for query in queries]}
    if "title" in ranker.fields:
        case["searches"] += [ranker.search(query, live, titled) for query, titled in TITLED.items()]
        case["filters"].append({"filter": "match('3.11')", "rows": ranker.holding(["3", ".11"])})
    return case


def search_indexes() -> Iterator[Case]:
    twin = Twin("pages", pages.pages())
    for preset in ("default", "small"):
        yield indexed(f"pages-{preset}", twin, SHAPES + IN_FIELDS + VARIANTS, index=FIELDS, compression=preset)
    yield indexed("pages-stemmed", twin, ["runs", "bedtime", "c++", "w1"], 400, index={"body": 1}, stem="english")
    queries = ["w1", "w2", "w3", "+w1, +w3", '"w2 w3"']
    yield indexed("long-small", Twin("long", pages.long()), queries, index={"body": 1}, compression="small")


def word_codes() -> Iterator[Case]:
    twin = Twin("prose", columns.prose())
    for preset in ("default", "small"):
        yield file(f"prose-{preset}", twin, ["essay IS NULL", "essay LIKE '%) zzzzzzzzzzzzzzzz%'"], compression=preset)


def vector_indexes() -> Case:
    twin, draw = Twin("vectors", columns.vectors()), random.Random(6)
    nearest = [
        oracle.nearest(twin.rows, name, metric, columns.vector(draw, dimensions))
        for name, (metric, dimensions) in columns.VECTORS.items()
        for _ in range(2)
    ]
    specs = [f"{name}:{metric}" for name, (metric, _) in columns.VECTORS.items()]
    return file("vectors", twin, vector=[*specs, "nulls"]) | {"nearest": nearest}


def saved_scan(case: Case, twin: Twin, where: str, block_rows: int, seed: int) -> dict[str, Any]:
    """A position near the end of the first epoch, as tatami saved it, and the rows that must follow."""
    rows = oracle.passing(twin.rows, where)
    order = [rows[place] for number in (0, 1) for place in orders.epoch(len(rows), block_rows, seed, number)]
    done = len(rows) - 10
    scan = tatami.open(case["source"]).shuffled(1, where=where, seed=seed, epochs=2, block_rows=block_rows)
    return {"filter": where, "position": scan.position(done), "next": order[done : done + 30]}


def random_orders() -> Case:
    twin = Twin("numbers", pages.pages().select(["id"])[:300])
    case = file("numbers", twin)
    shuffles = [{"seed": seed, "rows": orders.shuffle(len(twin.rows), seed)} for seed in (0, 2**64 - 1)]
    choices = [("id >= 0", 1, 0), ("id >= 9", 1, 2**63 + 5), ("id < 25", 1, 1), ("id >= 0", 7, 2)]
    return case | {"shuffles": shuffles, "scans": [saved_scan(case, twin, *choice) for choice in choices]}


def cases() -> list[Case]:
    return [*search_indexes(), *word_codes(), vector_indexes(), random_orders()]
