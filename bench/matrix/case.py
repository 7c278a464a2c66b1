"""One table, made ready for every interface: where its files are, and what each interface is asked for."""

import itertools
import random
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.dataset as ds
from shapes import Shape

#: Keeps 1% of the rows, from all over the table, so that statistics rule nothing out.
FILTER = "score < 100"
DELETED = "score >= 5000"
#: How many rows are fetched, how many hits a search gives, and how many queries the slower searches have.
FEW = 10
NEAR_DUPLICATE = 0.8
CHUNK = "50:10"
LOADER_ROWS = 256
LOADER_BATCHES = 20
DIMENSIONS = 128
#: Queries are drawn from so many rows at the start of the table.
QUERY_ROWS = 50_000
#: Words side by side, as the classes `term`, `or2`, `and2` and `phrase2`.
QUERY_FORMS = ["{field}{0}", "{field}{0} {field}{1}", "+{field}{0} +{field}{1}", '{field}"{0}{space}{1}"']


class Outcome(NamedTuple):
    #: A number that every interface must agree on: the rows returned, or for hits their `checksum`.
    answer: int | None = None
    #: Set by a job that is timed more closely than its caller could.
    seconds: float | None = None
    peak_bytes: int | None = None


Jobs = dict[str, Callable[[], object]]


def checksum(rows: Iterable[int]) -> int:
    return sum(row + 1 for row in rows)


@dataclass
class Case:
    shape: Shape
    #: Holds the files of `inputs.py`.
    folder: Path
    #: The folder of Parquet files that is converted.
    parquet: str
    #: What tatami reads, and the Parquet files of the same rows that the peers read.
    source: str
    peer_source: str
    #: An empty folder for one interface's outputs.
    out: str
    keys: list[str]
    rows: list[int]
    loader_rows: int
    queries: list[str]
    fuzzy_queries: list[str]
    near_queries: list[str]
    vectors: list[list[float]]

    def input(self, name: str) -> str:
        return str(self.folder / name)


def draw_case(shape: Shape, folder: Path, queries: int, seed: int) -> Case:
    """The case of the Parquet files that `Shape.write` has put in `folder`."""
    peer_source = folder / ("live" if shape.deletions else "parquet")
    table = ds.dataset(peer_source)
    row_count = table.count_rows()
    draw = random.Random(seed)
    rows = draw.sample(range(row_count), min(FEW, row_count))
    texts = table.head(QUERY_ROWS, columns=["body"])["body"]
    texts = [texts[draw.randrange(len(texts))].as_py() for _ in range(queries)]
    pairs = draw_neighbours(texts, shape.spaced, draw)

    def in_forms(*forms: str) -> list[str]:
        filled = zip(itertools.cycle(forms), itertools.islice(itertools.cycle(pairs), queries))
        return [form.format(*pair, field=shape.searched_field, space=" " * shape.spaced) for form, pair in filled]

    return Case(
        shape=shape,
        folder=folder,
        parquet=str(folder / "parquet"),
        source=str(folder / ("source" if shape.deletions or shape.many_files else "source.tatami")),
        peer_source=str(peer_source),
        out=str(folder),
        keys=table.take(rows, columns=["url"])["url"].to_pylist(),
        rows=rows,
        loader_rows=min(LOADER_ROWS, row_count),
        queries=in_forms(*QUERY_FORMS),
        fuzzy_queries=in_forms("{field}{0}~1"),
        near_queries=in_forms('{field}"{0}{space}{1}"~3'),
        vectors=draw_vectors(FEW, np.random.default_rng([seed, 1])).tolist(),
    )


def draw_neighbours(texts: list[str], spaced: bool, draw: random.Random) -> list[tuple[str, str]]:
    """Two words that stand side by side, from each text that has any."""
    word = r"[^\W\d_\u2e80-\ud7ff]{1,20}" if spaced else r"[\u4e00-\u9fff]{2}"
    neighbours = re.compile(rf"(?<= )({word}) ({word})(?= )" if spaced else f"({word})({word})")
    return [draw.choice(found) for text in texts if (found := neighbours.findall(text[:10_000].lower()))]


def draw_vectors(count: int, draw: np.random.Generator) -> np.ndarray:
    """Unit vectors around 256 topics. Like embeddings, they vary in far fewer directions than they have numbers."""
    fixed = np.random.default_rng(0)
    topics = fixed.standard_normal((256, 24), np.float32)
    directions = fixed.standard_normal((24, DIMENSIONS), np.float32)
    points = topics[draw.integers(0, len(topics), count)] + 0.7 * draw.standard_normal((count, 24), np.float32)
    vectors = points @ directions + draw.standard_normal((count, DIMENSIONS), np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
