"""What filters and searches must give, worked out without tatami: by DuckDB, and by scoring every row."""

import math
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa
from pages import CHARACTERS, STEMS, TOKENS

K1, B = 1.2, 0.75
TOP = 8

#: For each position of a text, its word and then its variants.
Tokens = list[list[str]]


def passing(rows: pa.Table, where: str) -> list[int]:
    plain = [field.name for field in rows.schema if field.name in where.replace(".", " ").split()]
    numbered = rows.select(plain).append_column("number", [range(len(rows))])
    return [number for (number,) in duckdb.from_arrow(numbered).filter(where).project("number").order("1").fetchall()]


def rounded(length: int) -> int:
    """The stored length nearest to `length`, as docs/index-format.md gives them."""
    below = above = 0
    while above < length:
        below, above = above, above + max(1, above // 17)
    return below if length - below < above - length else above


def best(hits: list[tuple[int, float]], k: int) -> list[tuple[int, float]]:
    return [(row, round(score, 6)) for row, score in sorted(hits, key=lambda hit: -round(hit[1], 9))[:k]]


def nearest(rows: pa.Table, column: str, metric: str, query: list[int]) -> dict[str, Any]:
    def dot(one: list[int], other: list[int]) -> float:
        return sum(a * b for a, b in zip(one, other, strict=True))

    def score(vector: list[int]) -> float:
        if metric == "l2":
            return -math.dist(query, vector)
        return dot(query, vector) / (math.hypot(*query) * math.hypot(*vector) if metric == "cosine" else 1)

    hits = [(row, score(vector)) for row, vector in enumerate(rows[column].to_pylist()) if vector]
    return {"column": column, "vector": query, "top": best(hits, 3 * TOP)}


@dataclass
class Ranker:
    rows: pa.Table
    weights: dict[str, float]
    stem: str | None = None

    def __post_init__(self) -> None:
        def elements(value: str | list[str] | None) -> list[Tokens]:
            return [self.tokens(text) for text in (value if isinstance(value, list) else [value or ""])]

        self.fields = {name: [elements(value) for value in self.rows[name].to_pylist()] for name in self.weights}

    def tokens(self, text: str) -> Tokens:
        words = (TOKENS.get(word) or (" ".join(word) if word[0] in CHARACTERS else word) for word in text.split())
        stems = STEMS.get(self.stem or "", {})
        return [[stems.get(term, term) for term in position.split("|")] for position in " ".join(words).split()]

    def terms(self, query: str) -> list[str]:
        return [position[0] for position in self.tokens(query.strip('"'))]

    def counts(self, field: str, terms: list[str]) -> list[int]:
        def fits(term: str, position: list[str]) -> bool:
            return any(token.startswith(term[:-1]) for token in position) if term.endswith("*") else term in position

        def count(tokens: Tokens) -> int:
            return sum(all(map(fits, terms, tokens[start:])) for start in range(len(tokens) - len(terms) + 1))

        return [sum(map(count, elements)) for elements in self.fields[field]]

    def holding(self, terms: list[str]) -> list[int]:
        """The rows that have these terms one after another, in any field."""
        by_row = zip(*(self.counts(field, terms) for field in self.fields), strict=True)
        return [row for row, counts in enumerate(by_row) if any(counts)]

    def idf(self, term: str) -> float:
        found = len(self.holding([term]))
        return math.log(1 + (len(self.rows) - found + 0.5) / (found + 0.5))

    def scores(self, clause: str) -> list[float]:
        """For each row, the score of a word, a prefix or a phrase, perhaps in one field. It is 0 without a match."""
        only, _, text = clause.rpartition(":")
        terms, frequencies = self.terms(text), [0.0] * len(self.rows)
        for field in [only] if only else self.fields:
            lengths = [sum(len(terms) for tokens in elements for terms in tokens) for elements in self.fields[field]]
            average = sum(lengths) / sum(map(bool, lengths))
            for row, count in enumerate(self.counts(field, terms)):
                frequencies[row] += self.weights[field] * count / (1 - B + B * rounded(lengths[row]) / average)
        idf = sum(map(self.idf, terms))
        return [idf * tf * (K1 + 1) / (tf + K1) for tf in frequencies]

    def search(self, query: str, live: list[int], titled: list[int] | None = None) -> dict[str, Any]:
        """The clauses of `query` stand apart by commas. Rows that are not `live` count only in the statistics.

        The ranking is plain BM25F, unless `titled` gives the rows whose title is the query.
        """
        clauses = [(clause[0], self.scores(clause.lstrip("+-"))) for clause in query.split(", ")]
        query = query.replace(", ", " ")
        gain = (K1 + 1) * sum(map(self.idf, self.terms(query))) if titled else 0
        hits = [
            (number, score + gain * (row in (titled or [])))
            for number, row in enumerate(live)
            if all(bool(scores[row]) == (sign == "+") for sign, scores in clauses if sign in "+-")
            and (score := sum(scores[row] for _, scores in clauses))
        ]
        ranking = "default" if titled else "bm25f"
        return {"query": query, "ranking": ranking, "count": len(hits), "top": best(hits, TOP)}
