"""The figures of one or more runs, and their tables in Markdown."""

import json
from collections.abc import Iterable
from pathlib import Path

from case import Outcome
from features import BRIEF, NAMES
from shapes import SHAPES

INTERFACES = ["Rust", "Python", "CLI", "SQL", "HTTP"]
PEERS = ["DuckDB", "pyarrow", "tantivy", "faiss"]

#: One feature on one shape, by interface.
Row = dict[str, Outcome]


class Figures:
    """With a `path`, it starts from the figures there, and keeps all new ones there too."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        saved = json.loads(path.read_text()) if path and path.exists() else {}
        #: By shape: `rows`, and the bytes of `parquet` and `tatami`.
        self.sizes: dict[str, dict[str, int]] = saved.get("sizes", {})
        #: By shape, feature and interface.
        self.cells: dict[str, dict[str, dict[str, list]]] = saved.get("cells", {})

    def add(self, shape: str, feature: str, row: Row) -> None:
        self.cells.setdefault(shape, {}).setdefault(feature, {}).update(row)
        if self.path:
            self.path.write_text(json.dumps({"sizes": self.sizes, "cells": self.cells}))

    def row(self, shape: str, feature: str) -> Row:
        return {name: Outcome(*cell) for name, cell in self.cells[shape].get(feature, {}).items()}

    def markdown(self) -> str:
        shapes = [shape for shape in SHAPES if shape.name in self.cells]
        sections = [self.full_table(shape.name) for shape in shapes if shape.in_full]
        if others := [shape.name for shape in shapes if not shape.in_full]:
            sections.append(self.brief_table(others))
        return "\n\n".join(sections)

    def full_table(self, shape: str) -> str:
        sizes = self.sizes[shape]
        size = f"{sizes['rows']:,} rows. Parquet takes {sizes['parquet'] / 1e6:,.0f} MB"
        if "tatami" in sizes:
            size += f", and tatami with its index {sizes['tatami'] / 1e6:,.0f} MB"
        rows = [full_line(feature, self.row(shape, feature)) for feature in NAMES if feature in self.cells[shape]]
        head = ["ms", *INTERFACES, "Best peer", "CLI's peak, MB"]
        return "\n".join([f"## {shape}\n\n{size}.\n", line(head), line(["---"] * len(head)), *rows])

    def brief_table(self, shapes: list[str]) -> str:
        rows = [line([shape, *(brief_cell(self.row(shape, feature)) for feature in BRIEF)]) for shape in shapes]
        head = ["ms, and the best peer's", *BRIEF]
        return "\n".join(["## Other shapes\n", line(head), line(["---"] * len(head)), *rows])


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def milliseconds(outcome: Outcome | None) -> str:
    if outcome is None:
        return ""
    if outcome.seconds is None:
        return "failed"
    value = outcome.seconds * 1e3
    return f"{float(f'{value:.2g}'):g}" if value < 100 else f"{value:,.0f}"


def best_peer(row: Row) -> str:
    timed = {name: row[name].seconds for name in PEERS if name in row and row[name].seconds}
    best = min(timed, key=timed.get, default=None)
    return f"{milliseconds(row[best])} {best}" if best else ""


def full_line(feature: str, row: Row) -> str:
    peak = row.get("CLI", Outcome()).peak_bytes
    times = (milliseconds(row.get(name)) for name in INTERFACES)
    return line([feature, *times, best_peer(row), f"{peak / 1e6:,.0f}" if peak else ""])


def brief_cell(row: Row) -> str:
    """The time through the first interface that was run."""
    ours = milliseconds(next((row[name] for name in INTERFACES if name in row), None))
    return f"{ours} ({peer})" if (peer := best_peer(row)) else ours
