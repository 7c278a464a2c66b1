"""Times facets, sorting, distinct hits, fuzzy words and near phrases beside tantivy, on one core.

usage: python bench/features.py ROWS.parquet QUERIES.txt... --peer BINARY --folder DIR [--tatami BINARY]

ROWS has the columns `title` and `body`. BINARY is the example `features` of bench/Cargo.toml. DIR keeps the indexes.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
from pathlib import Path

QUERIES = 300
PASSES = 3
#: A column of few values, one of many, and one of numbers.
ROWS = "SELECT body AS text, upper(left(title, 1)) AS few, title AS many, length(body) AS number FROM '{}'"


def misspelt(word: str, generator: random.Random) -> str:
    at = generator.randrange(1, len(word) - 1)
    swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return generator.choice([swapped, word[:at] + word[at + 1 :], word[:at] + "e" + word[at + 1 :]])


def jobs(queries: list[str]) -> list[tuple[str, list[str], list[str], str]]:
    """Each job's name, its queries, tatami's flags and the peer's job."""
    generator = random.Random(1)
    words = sorted({word for query in queries for word in re.findall("[a-z]{5,}", query)})
    slips = [misspelt(word, generator) for word in generator.sample(words, QUERIES)]
    phrases = [query for query in queries if re.fullmatch('"[^"]* [^"]*"', query)][:QUERIES]
    some = generator.sample(queries, QUERIES)
    return [
        ("facet, few values", some, ["--facet", "few"], "few"),
        ("facet, many values", some, ["--facet", "many"], "many"),
        ("sort", some, ["--sort", "number:desc"], "sort"),
        # tantivy has no such search. Its aggregation of the column is the least that one would take.
        ("distinct, few values", some, ["--distinct", "few"], "few"),
        ("distinct, many values", some, ["--distinct", "many"], "many"),
        ("fuzzy, one edit", [f"{word}~1" for word in slips], [], "fuzzy"),
        ("fuzzy, two edits", [f"{word}~2" for word in slips], [], "fuzzy"),
        ("near phrase", [f"{phrase}~3" for phrase in phrases], [], "top"),
    ]


def times(command: list[str], count: int) -> tuple[float, float]:
    """The µs of the very first query, and the mean of the best pass."""
    lines = subprocess.check_output(["taskset", "-c", "1", *command]).splitlines()
    took = [json.loads(line)["took_us"] for line in lines]
    return took[0], min(statistics.fmean(took[start : start + count]) for start in range(0, len(took), count))


def main(args: argparse.Namespace) -> None:
    rows, ours, theirs, file = (args.folder / name for name in ["rows.jsonl", "rows.tatami", "tantivy", "queries.txt"])
    if not theirs.exists():
        args.folder.mkdir(exist_ok=True)
        subprocess.run([args.tatami, "sql", f"COPY ({ROWS.format(args.rows)}) TO '{rows}'"], check=True)
        subprocess.run([args.tatami, "convert", rows, ours, "--index", "text"], check=True)
        subprocess.run([args.peer, "index", rows, theirs], check=True)
        rows.unlink()
    print(f"{'mean µs':24}{'tantivy':>9}{'tatami':>9}{'gain':>7}   a process's first query")
    for name, queries, flags, job in jobs([line for path in args.queries for line in path.read_text().splitlines()]):
        file.write_text("".join(f"{query}\n" for query in queries) * PASSES)
        their_first, peer = times([args.peer, job, str(file), str(theirs)], len(queries))
        search = [args.tatami, "search", str(ours), "--queries", str(file), "--threads", "1", *flags]
        first, own = times(search, len(queries))
        print(f"{name:24}{peer:9.0f}{own:9.0f}{peer / own:6.1f}x{their_first:9.0f}{first:9.0f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("rows")
    parser.add_argument("queries", type=Path, nargs="+")
    parser.add_argument("--peer", required=True)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--tatami", default="tatami")
    main(parser.parse_args())
