"""One table, made ready for every interface: its files, and the keys, rows and queries that each is asked for."""

import itertools
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import tatami
from shapes import Shape

INDEX = "title^3,body"
#: Keeps 1% of the rows, from all over the table, so that statistics rule nothing out.
FILTER = "score < 100"
DELETED = "score >= 5000"
PICKED_ROWS = 10
QUERIES = 100
SNIPPET_QUERIES = 10
#: Words side by side, as the classes `term`, `or2`, `and2` and `phrase2`.
QUERY_FORMS = ["{0}", "{0} {1}", "+{0} +{1}", '"{0}{space}{1}"']


class Outcome(NamedTuple):
    #: A number that every interface must agree on, usually the rows returned.
    answer: int | None = None
    #: Set by a job that is timed more closely than its caller could.
    seconds: float | None = None
    peak_bytes: int | None = None


Jobs = dict[str, Callable[[], Outcome | int | None]]


@dataclass
class Case:
    shape: Shape
    #: The folder of Parquet files that is converted.
    parquet: str
    #: The rows as JSON Lines, on disk.
    jsonl: str
    #: What tatami reads, and the Parquet files of the same rows that the peers read.
    source: str
    peer_source: str
    #: An empty folder for one interface's outputs.
    out: str
    keys: list[str]
    rows: list[int]
    queries: list[str]


def prepare(shape: Shape, folder: Path, seed: int) -> Case:
    """Writes tatami's files beside the shape's Parquet files in `folder`."""
    parquet, source, jsonl = folder / "parquet", folder / "source.tatami", folder / "rows.jsonl"
    peer_source = parquet
    if shape.deletions:
        source, peer_source = folder / "source", folder / "live"
        collection = tatami.Collection(source)
        collection.add(parquet, key="url", index=INDEX)
        for step in range(20):
            collection.delete(f"score >= {10_000 - 250 * (step + 1)}")
        peer_source.mkdir()
        live = pq.read_table(parquet, filters=ds.field("score") < 5000)
        pq.write_table(live, peer_source / "0.parquet", len(live) // 4 + 1, compression="zstd", compression_level=3)
    elif shape.many_files:
        source = folder / "source"
        source.mkdir()
        for file in parquet.iterdir():
            tatami.convert(file, source / f"{file.stem}.tatami", sort_key="url", index=INDEX, force=True)
    else:
        tatami.convert(parquet, source, sort_key="url", index=INDEX, force=True)

    dataset, draw = tatami.open(source), random.Random(seed)
    dataset.export(jsonl, force=True)
    rows = draw.sample(range(len(dataset)), min(PICKED_ROWS, len(dataset)))
    keys = dataset.take(rows, columns=["url"])["url"].to_pylist()
    texts = dataset.read(columns=["body"], sample=QUERIES, seed=seed)["body"]
    queries = draw_queries(texts, shape.spaced, draw)
    return Case(shape, str(parquet), str(jsonl), str(source), str(peer_source), "", keys, rows, queries)


def draw_queries(texts: pa.ChunkedArray, spaced: bool, draw: random.Random) -> list[str]:
    word = r"[^\W\d_\u2e80-\ud7ff]{1,20}" if spaced else r"[\u4e00-\u9fff]{2}"
    neighbours = re.compile(rf"(?<= )({word}) ({word})(?= )" if spaced else f"({word})({word})")
    pairs = [found for text in texts.to_pylist() if (found := neighbours.findall((text or "")[:10_000].lower()))]
    forms = itertools.islice(itertools.cycle(QUERY_FORMS), QUERIES)
    return [form.format(*draw.choice(draw.choice(pairs)), space=" " * spaced) for form in forms]
