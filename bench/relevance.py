"""Measure ranking quality on the Cranfield collection: nDCG@10 and MAP.

    python3 bench/relevance.py CRANFIELD [OTHER.run ...]

CRANFIELD is the folder with cran.all.1400, cran.qry and cranqrel. Any other TREC runs
are scored the same way. They must number the queries by position, as cranqrel does.
"""

import argparse
import json
import math
import re
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

DEPTH = 1000
CUTOFF = 10

# By query: the gain of each relevant document, and the documents found, best first.
Judgements = dict[str, dict[str, int]]
Run = dict[str, list[str]]


def read_records(path: Path) -> list[dict[str, str]]:
    """Read the sections of each record, by their letters: I id, T title, W text."""
    records: list[dict[str, str]] = []
    pieces = re.split(r"^\.([ITABW])\b", path.read_text(), flags=re.MULTILINE)
    for letter, text in zip(pieces[1::2], pieces[2::2], strict=True):
        if letter == "I":
            records.append({})
        # A few abstracts repeat a section.
        records[-1][letter] = " ".join([records[-1].get(letter, ""), *text.split()]).strip()
    return records


def read_judgements(path: Path) -> Judgements:
    """Turn the grades, 1 (best) to 4, into gains of 4 to 1. Grade -1 is not relevant."""
    judgements: Judgements = defaultdict(dict)
    for query, document, grade in map(str.split, path.read_text().strip().splitlines()):
        if int(grade) > 0:
            judgements[query][document] = 5 - int(grade)
    return judgements


def read_run(text: str) -> Run:
    """Order each query's documents by rank."""
    lines = sorted(map(str.split, text.strip().splitlines()), key=lambda line: int(line[3]))
    run: Run = defaultdict(list)
    for query, _, document, *_ in lines:
        run[query].append(document)
    return run


def discounted_gain(gains: list[int]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:CUTOFF], 1))


def ndcg(found: list[str], gains: dict[str, int]) -> float:
    ideal = discounted_gain(sorted(gains.values(), reverse=True))
    return discounted_gain([gains.get(document, 0) for document in found]) / ideal


def average_precision(found: list[str], gains: dict[str, int]) -> float:
    ranks = [rank for rank, document in enumerate(found[:DEPTH], 1) if document in gains]
    return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(gains)


def report(name: str, run: Run, judgements: Judgements) -> None:
    means = [
        statistics.mean(measure(run[query], gains) for query, gains in judgements.items())
        for measure in (ndcg, average_precision)
    ]
    print(f"{name:<48} {means[0]:>8.4f} {means[1]:>8.4f}")


def write_inputs(cranfield: Path, folder: Path) -> None:
    documents = (
        json.dumps({"id": int(record["I"]), "title": record["T"], "body": record["W"]})
        for record in read_records(cranfield / "cran.all.1400")
    )
    (folder / "documents.jsonl").write_text("\n".join(documents) + "\n")
    queries = enumerate(read_records(cranfield / "cran.qry"), 1)
    (folder / "queries.tsv").write_text("".join(f"{n}\t{query['W']}\n" for n, query in queries))


def run_tatami(tatami: str, folder: Path, options: list[str]) -> Run:
    file = folder / "cranfield.tatami"
    convert = [tatami, "convert", str(folder / "documents.jsonl"), str(file), "--force"]
    subprocess.run([*convert, *options], check=True)
    search = [tatami, "search", str(file), "--queries", str(folder / "queries.tsv")]
    search += ["--match", "any", "-k", str(DEPTH), "--format", "trec", "--id-column", "id"]
    return read_run(subprocess.check_output(search, text=True))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure ranking quality on Cranfield.")
    parser.add_argument("cranfield", type=Path, help="the folder with cran.all.1400")
    parser.add_argument("runs", type=Path, nargs="*", help="other TREC runs to score")
    parser.add_argument("--tatami", default="tatami", help="the command to measure")
    arguments = parser.parse_args()

    runs: dict[str, Run] = {}
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(arguments.cranfield, Path(scratch))
        for stem in ([], ["--stem", "english"]):
            for fields in ("body", "title,body", "title^3,body"):
                options = ["--index", fields, *stem]
                name = " ".join(["tatami", *options])
                runs[name] = run_tatami(arguments.tatami, Path(scratch), options)
    runs |= {str(path): read_run(path.read_text()) for path in arguments.runs}

    judgements = read_judgements(arguments.cranfield / "cranqrel")
    print(f"{'run':<48} {f'nDCG@{CUTOFF}':>8} {'MAP':>8}")
    for name, run in runs.items():
        report(name, run, judgements)


if __name__ == "__main__":
    main()
