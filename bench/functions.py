"""Measures the functions of text on one core, beside datatrove's filters and DuckDB's hashes.

usage: python bench/functions.py SOURCE [--text COLUMN] [--tatami BINARY] [--sample ROWS]

tatami's time is that of the whole command, with reading. The peers are given their text in memory, and datatrove only a
sample, on which its verdicts are also compared with tatami's. It needs: pip install datatrove duckdb pyarrow regex spacy
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable

import duckdb
import pyarrow as pa
from datatrove.data import Document
from datatrove.pipeline import filters

RUNS = 3
RULES = {
    "gopher_repetition": filters.GopherRepetitionFilter(),
    "gopher_quality": filters.GopherQualityFilter(),
    "c4": filters.C4QualityFilter(),
    "fineweb": filters.FineWebQualityFilter(),
}


def best_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main(args: argparse.Namespace) -> None:
    def sql(query: str) -> list[dict]:
        output = subprocess.check_output([args.tatami, "sql", "--threads", "1", "--format", "jsonl", query])
        return [json.loads(line) for line in output.splitlines()]

    source = f"'{args.source}'"
    [size] = sql(f"SELECT count(*) AS rows, sum(octet_length({args.text})) AS bytes FROM {source}")
    print(f"{size['rows']} rows, {size['bytes'] / 1e6:.0f} MB of text")
    for function in ["ascii", "quality", "language", "word_count", "md5", "sha256", "hash"]:
        query = f"SELECT count({function}({args.text})) FROM {source}"
        seconds = best_seconds(lambda query=query: sql(query))
        name = "reading alone" if function == "ascii" else f"{function}()"
        print(f"tatami, {name}: {size['bytes'] / 1e6 / seconds:.0f} MB/s")

    step = max(size["rows"] // args.sample, 1)
    chosen = f"_row % {step} = 0 AND word_count({args.text}) > 0"
    sample = sql(f"SELECT {args.text} AS text, quality({args.text}) AS q FROM {source} WHERE {chosen}")
    megabytes = sum(len(row["text"].encode()) for row in sample) / 1e6
    total = 0.0
    for name, rules in RULES.items():
        # The first call loads the tokenizer.
        rules.filter(Document("One two three.", id=""))
        start = time.perf_counter()
        verdicts = [rules.filter(Document(row["text"], id="")) is True for row in sample]
        seconds = time.perf_counter() - start
        total += seconds
        same = sum(verdict == row["q"][name] for verdict, row in zip(verdicts, sample, strict=True))
        print(f"datatrove, {name}: {megabytes / seconds:.2f} MB/s; {same} of {len(sample)} verdicts are the same")
    print(f"datatrove, all four: {megabytes / total:.2f} MB/s")

    connection = duckdb.connect(config={"threads": 1})
    connection.from_arrow(pa.table({"text": [row["text"] for row in sample] * 10})).create("texts")
    for function in ["md5", "sha256"]:
        query = f"SELECT max({function}(text)) FROM texts"
        seconds = best_seconds(lambda query=query: connection.sql(query).fetchall())
        print(f"DuckDB, {function}(): {10 * megabytes / seconds:.0f} MB/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("source")
    parser.add_argument("--text", default="text")
    parser.add_argument("--tatami", default="tatami")
    parser.add_argument("--sample", type=int, default=1000)
    main(parser.parse_args())
