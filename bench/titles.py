"""Measures how often a row's title, typed as the query, finds that row first.

usage: python bench/titles.py SOURCE.tatami [--text COLUMN] [--tatami BINARY]
"""

import argparse
import json
import random
import subprocess

SAMPLE = 5000
LONG_CHARS = 40_000


def json_lines(command: list[str], lines: str = "") -> list[dict]:
    return [json.loads(line) for line in subprocess.check_output(command, input=lines, text=True).splitlines()]


def main(args: argparse.Namespace) -> None:
    rows = json_lines([args.tatami, "sql", f"SELECT _row, title, length({args.text}) AS chars FROM '{args.source}'"])
    rows = [row for row in rows if (row["title"] or "").strip()]
    samples = {"any rows": rows, "long rows": [row for row in rows if row["chars"] > LONG_CHARS]}
    for name, among in samples.items():
        sample = random.Random(1).sample(among, min(SAMPLE, len(among)))
        titles = "".join(" ".join(row["title"].split()) + "\n" for row in sample)
        for ranking in ["bm25f", "default"]:
            search = [args.tatami, "search", args.source, "--queries", "-", "-k", "1", "--ranking", ranking]
            firsts = [[hit["_row"] for hit in answer["hits"]] for answer in json_lines(search, titles)]
            found = sum(first == [row["_row"]] for first, row in zip(firsts, sample, strict=True))
            print(f"{len(sample)} {name}, --ranking {ranking}: {found / max(len(sample), 1):.1%} come first")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("source")
    parser.add_argument("--text", default="text")
    parser.add_argument("--tatami", default="tatami")
    main(parser.parse_args())
