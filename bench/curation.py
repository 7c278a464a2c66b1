"""Times `dedupe` beside rensa and `overlap` beside a scan, and checks their answers against exact ones.

usage: python bench/curation.py ROWS.parquet --column COL --folder DIR [--questions FILE.jsonl] [--tatami BINARY] [JOB...]

The jobs are speed, rensa, recall, templates, memory and overlap; by default, all. DIR keeps the tatami files. The questions
have the column `question`; without them, passages of the rows are used. It needs pyarrow and rensa, and Linux.
"""

import argparse
import itertools
import json
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

THRESHOLD = 0.8
PAIRS = 1000
QUESTIONS = 10_000
PASSES = 3
#: rensa is timed on this much text. Its index is then small, which is in its favour.
PEER_CHARACTERS = 100_000_000
#: Runs the command from a small process, since a child's peak memory starts at its parent's.
MEASURE = """import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:])
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1000)
sys.exit(os.waitstatus_to_exitcode(status))"""


def shingles(words: list[str], n: int = 5) -> set[tuple[str, ...]]:
    return set(zip(*(words[start:] for start in range(n)), strict=False))


def jaccard(left: list[str], right: list[str]) -> float:
    ours, theirs = shingles(left), shingles(right)
    return len(ours & theirs) / len(ours | theirs)


def words_of(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", text.lower())


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.column, self.folder = args, args.column, args.folder
        self.folder.mkdir(exist_ok=True)
        self.file = self.folder / f"{args.rows.stem}.tatami"
        if not self.file.exists():
            self.run("convert", args.rows, self.file)

    def run(self, *words: object, cores: int | None = None) -> tuple[float, float, list[str]]:
        """The seconds, the peak megabytes and the lines of stdout."""
        pinned = ["taskset", "-c", f"0-{cores - 1}"] if cores else []
        command = [sys.executable, "-S", "-c", MEASURE, *pinned, str(self.args.tatami), *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
        *lines, figures = done.stdout.removesuffix("\n").split("\n")
        seconds, megabytes = map(float, figures.split())
        return seconds, megabytes, lines

    def best(self, *words: object, cores: int | None = None) -> tuple[float, float, list[str]]:
        return min(self.run(*words, cores=cores) for _ in range(PASSES))

    def texts(self) -> Iterator[list[str]]:
        for batch in pq.ParquetFile(self.args.rows).iter_batches(1024, columns=[self.column], use_threads=False):
            yield [text or "" for text in batch[0].to_pylist()]

    def collection(self, name: str, texts: Iterable[str]) -> Path:
        """Made once, with the key `id`."""
        path, rows = self.folder / name, self.folder / "rows.parquet"
        if not path.exists():
            column = pa.array(texts, pa.large_string())
            pq.write_table(pa.table({"id": range(len(column)), "text": column}), rows)
            self.run("collection", "add", path, rows, "--key", "id", "--compression", "fast")
            rows.unlink()
        return path

    def speed(self) -> None:
        """Each reads its own file and flags the duplicates, on one core. tatami also commits the flags."""
        crawl = self.folder / self.args.rows.stem
        if not crawl.exists():
            self.run("collection", "add", crawl, self.file)
        size = sum(len(text.encode()) for texts in self.texts() for text in texts) / 1e6
        for name, flags, cores in [
            ("exact", [], 1),
            ("near", ["--near", THRESHOLD], 1),
            ("near", ["--near", THRESHOLD], 2),
        ]:
            seconds, peak, lines = self.best(
                "dedupe", crawl, "--column", self.column, *flags, "--mark", "of", cores=cores
            )
            found = json.loads(lines[0])["duplicates"]
            print(
                f"tatami {name}, {cores} cores: {seconds:.2f} s, {size / seconds:.0f} MB/s, {peak:.0f} MB, {found} found"
            )

    def rensa(self) -> None:
        """Its batch calls, with 128 permutations. Splitting at spaces is the cheapest shingling that Python has."""
        os.environ["RAYON_NUM_THREADS"] = "1"
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {0})
        from rensa import RMinHash, RMinHashLSH

        index = RMinHashLSH(THRESHOLD, 128, 16)
        size = rows = found = 0
        own = 0.0
        start = time.perf_counter()
        for texts in self.texts():
            split = (text.lower().split() for text in texts)
            sets = [list(map(" ".join, zip(w, w[1:], w[2:], w[3:], w[4:], strict=False))) or w for w in split]
            before = time.perf_counter()
            matrix = RMinHash.digest_matrix_from_token_sets(sets, 128, 1)
            found += sum(index.insert_matrix_and_query_duplicate_flags(matrix, rows))
            own += time.perf_counter() - before
            rows += len(texts)
            size += sum(map(len, texts))
            if size > PEER_CHARACTERS:
                break
        seconds = time.perf_counter() - start
        size = sum(len(text.encode()) for text in itertools.islice(itertools.chain.from_iterable(self.texts()), rows))
        os.sched_setaffinity(0, cores)
        print(
            f"rensa: {seconds:.2f} s, {size / 1e6 / seconds:.1f} MB/s, {found} found; {size / 1e6 / own:.0f} MB/s on ready shingles"
        )

    def recall(self) -> None:
        """Real texts, each with a copy that is edited until it has about the wanted similarity."""
        generator = random.Random(1)
        texts = (words_of(text)[:600] for texts in self.texts() for text in texts)
        originals = list(itertools.islice((words for words in texts if len(words) >= 80), PAIRS))
        for least, most in [(0.85, 0.86), (0.80, 0.81), (0.79, 0.7999), (0.69, 0.70)]:
            pairs = []
            for number, original in enumerate(originals):
                # Words of its own keep a pair apart from the others.
                words = [f"{word}x{number}" for word in original]
                for _ in range(20):
                    copy = list(words)
                    while jaccard(words, copy) > most:
                        copy[generator.randrange(len(copy))] = f"edit{generator.random()}".replace(".", "")
                    if jaccard(words, copy) >= least:
                        pairs += [" ".join(words), " ".join(copy)]
                        break
            path = self.collection(f"pairs-{self.args.rows.stem}-{least}", pairs)
            lines = self.run("dedupe", path, "--column", "text", "--near", THRESHOLD, "--mark", "of")[2]
            print(
                f"similarity {least} to {most}: {json.loads(lines[0])['duplicates']} of {len(pairs) // 2} pairs joined"
            )

    def templates(self) -> None:
        """A template of 104 words, with none, 2 or 14 words of each row's own. In the last, only twins reach 0.85."""
        template = " ".join(f"t{word}" for word in range(104))
        kinds = {
            "copies": lambda row: template,
            "near copies": lambda row: f"{template} a{row} b{row}",
            "twins in a crowd": lambda row: " ".join(
                [template, *(f"{n}x{row // 2 if n < 5 else row}" for n in range(14))]
            ),
        }
        for (kind, text_of), rows in itertools.product(kinds.items(), [100_000, 1_000_000]):
            path = self.collection(f"{kind.replace(' ', '-')}-{rows}", map(text_of, range(rows)))
            seconds, peak, lines = self.run("dedupe", path, "--column", "text", "--near", THRESHOLD, "--mark", "of")
            print(f"{rows} {kind}: {seconds:.2f} s, {peak:.0f} MB, {json.loads(lines[0])['duplicates']} duplicates")

    def memory(self) -> None:
        """Ten times the rows, as near copies of each other, so that every row is a candidate."""
        crawl = self.folder / f"{self.args.rows.stem}-tenfold"
        if not crawl.exists():
            for copy in range(10):
                part = self.folder / "part.tatami"
                rows = f"""SELECT "{self.column}" || ' copy{copy}' AS text FROM '{self.file}'"""
                self.run("sql", f"COPY ({rows}) TO '{part}'")
                self.run("collection", "add", crawl, part, "--changed", "add", "--no-merge")
                part.unlink()
        for memory in ["200MB", "1GiB"]:
            flags = ["--column", "text", "--near", THRESHOLD, "--mark", "of", "--memory", memory]
            seconds, peak, lines = self.run("dedupe", crawl, *flags)
            print(
                f"tenfold in {memory}: {seconds:.1f} s, {peak:.0f} MB, {json.loads(lines[0])['duplicates']} duplicates"
            )

    def overlap(self) -> None:
        """Beside a scan that decodes the text and keeps none of it. One question in ten is a passage of the rows."""
        generator = random.Random(1)
        texts = list(itertools.islice(itertools.chain.from_iterable(self.texts()), 20_000))
        given = [json.loads(line)["question"] for line in self.args.questions.open()] if self.args.questions else []
        questions = generator.sample(given, min(len(given), QUESTIONS * 9 // 10))
        while len(questions) < QUESTIONS:
            words = generator.choice(texts).split()
            passage = words[generator.randrange(len(words) or 1) :][:40]
            if len(passage) == 40:
                questions.append(" ".join(passage if len(questions) >= QUESTIONS * 9 // 10 else passage[::-1]))
        file = self.folder / "questions.jsonl"
        file.write_text("".join(json.dumps({"question": question}) + "\n" for question in questions))
        scan = f"""SELECT sum(octet_length("{self.column}")) FROM '{self.file}'"""
        for cores in [1, 2]:
            floor = self.best("sql", scan, cores=cores)[0]
            for flags in [[], ["--ignore-common", 100]]:
                command = ["overlap", self.file, file, "--column", "question", "--in", self.column, *flags]
                seconds, peak, lines = self.best(*command, cores=cores)
                figures = f"{seconds:.2f} s, {seconds / floor:.2f}x a scan of {floor:.2f} s, {peak:.0f} MB"
                print(f"overlap {flags}, {cores} cores: {figures}, {len(lines)} pairs")
        self.check_overlap(questions, texts[:2000])

    def check_overlap(self, questions: list[str], texts: list[str]) -> None:
        """Against sets in Python, on the first rows. Both are cut down to ASCII, where the words are plain to see."""
        asked, rows = ([words_of(text) for text in each] for each in (questions, texts))
        holders: dict[tuple[str, ...], set[int]] = {}
        for number, words in enumerate(asked):
            for gram in shingles(words, min(13, len(words))):
                holders.setdefault(gram, set()).add(number)
        lengths = {len(gram) for gram in holders}
        grams = ((row, gram) for row, words in enumerate(rows) for n in lengths for gram in shingles(words, n))
        expected = sorted({(number, row) for row, gram in grams for number in holders.get(gram, ())})
        paths = [
            self.collection(f"{name}-{self.args.rows.stem}", map(" ".join, each))
            for name, each in [("rows", rows), ("asked", asked)]
        ]
        found = [json.loads(line) for line in self.run("overlap", *paths, "--column", "text")[2]]
        is_exact = [(pair["_query"], pair["_row"]) for pair in found] == expected
        print(f"overlap with the first {len(rows)} rows: {len(found)} pairs, equal to brute force: {is_exact}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("jobs", nargs="*", default=["speed", "rensa", "recall", "templates", "memory", "overlap"])
    parser.add_argument("--column", required=True)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--questions", type=Path)
    parser.add_argument("--tatami", default="target/release/tatami")
    arguments = parser.parse_intermixed_args()
    bench = Bench(arguments)
    for job in arguments.jobs:
        getattr(bench, job)()
