"""What filters and searches must give, worked out without tatami: by DuckDB, and by scoring every row."""

import math
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa
from pages import STEMS, TOKENS

K1, B = 1.2, 0.75
TOP = 8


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


@dataclass
class Ranker:
    rows: pa.Table
    weights: dict[str, float]
    stem: str | None = None

    def __post_init__(self) -> None:
        def elements(value: str | list[str] | None) -> list[list[str]]:
            return [self.terms(text) for text in (value if isinstance(value, list) else [value or ""])]

        self.fields = {name: [elements(value) for value in self.rows[name].to_pylist()] for name in self.weights}

    def terms(self, text: str) -> list[str]:
        tokens = " ".join(TOKENS.get(word, word) for word in text.split()).split()
        return [STEMS.get(self.stem or "", {}).get(token, token) for token in tokens]

    def counts(self, field: str, terms: list[str]) -> list[int]:
        def fits(term: str, token: str) -> bool:
            return token.startswith(term[:-1]) if term.endswith("*") else token == term

        def count(tokens: list[str]) -> int:
            return sum(all(map(fits, terms, tokens[start:])) for start in range(len(tokens) - len(terms) + 1))

        return [sum(map(count, elements)) for elements in self.fields[field]]

    def idf(self, term: str) -> float:
        found = sum(map(any, zip(*(self.counts(field, [term]) for field in self.fields), strict=True)))
        return math.log(1 + (len(self.rows) - found + 0.5) / (found + 0.5))

    def scores(self, clause: str) -> list[float]:
        """For each row, the score of a word, a prefix or a phrase, perhaps in one field. It is 0 without a match."""
        only, _, text = clause.rpartition(":")
        terms, frequencies = self.terms(text.strip('"')), [0.0] * len(self.rows)
        for field in [only] if only else self.fields:
            lengths = [sum(map(len, elements)) for elements in self.fields[field]]
            average = sum(lengths) / sum(map(bool, lengths))
            for row, count in enumerate(self.counts(field, terms)):
                frequencies[row] += self.weights[field] * count / (1 - B + B * rounded(lengths[row]) / average)
        idf = sum(map(self.idf, terms))
        return [idf * tf * (K1 + 1) / (tf + K1) for tf in frequencies]

    def search(self, query: str, live: list[int]) -> dict[str, Any]:
        """The clauses of `query` stand apart by commas. Rows that are not `live` count only in the statistics."""
        clauses = [(clause[0], self.scores(clause.lstrip("+-"))) for clause in query.split(", ")]
        hits = [
            (number, score)
            for number, row in enumerate(live)
            if all(bool(scores[row]) == (sign == "+") for sign, scores in clauses if sign in "+-")
            and (score := sum(scores[row] for _, scores in clauses))
        ]
        top = sorted(hits, key=lambda hit: -round(hit[1], 9))[:TOP]
        return {"query": query.replace(", ", " "), "count": len(hits), "top": [(row, round(s, 6)) for row, s in top]}
