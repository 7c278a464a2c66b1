"""Times search as it scales: over threads, files, memory and a distant bucket, and for large results and SQL.

usage: python bench/scale.py JOB SOURCE QUERIES.txt... [--tatami BINARY] [--split GLOB] [--column NAME]

`files` compares SOURCE with the same rows in the files of --split. `bucket` runs under .ci/s3-server.
`bucket`, `results` and `sql` also need the Python package.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "matrix"))

PASSES = 4
LONG_QUERY_US = 1000
COLD_QUERIES = 100
MANY_HITS = 1_000_000


class Bench:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args = args
        self.folder = folder
        self.queries = [query for file in args.queries for query in file.read_text().splitlines()]
        random.Random(1).shuffle(self.queries)

    def run(self, *arguments: object, **options: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run([self.args.tatami, *map(str, arguments)], check=True, text=True, **options)

    def passes(self, source: str, *flags: object) -> tuple[list[list[float]], int]:
        """Each query's µs in each pass, asked one at a time in one process, and the bytes that were read."""
        lines = "".join(f"{query}\n" for query in self.queries) * PASSES
        done = self.run("search", source, "--queries", "-", "--stats", *flags, input=lines, capture_output=True)
        times = [json.loads(line)["took_us"] for line in done.stdout.splitlines()]
        count = len(self.queries)
        return [times[start : start + count] for start in range(0, len(times), count)], bytes_read(done)

    def threads(self) -> None:
        for mode in (["-k", 10], ["-k", 1000], ["--count"]):
            runs = {1: [], 2: []}
            for threads in [1, 2, 1, 2]:
                runs[threads] += self.passes(self.args.source, "--threads", threads, *mode)[0][1:]
            one, two = ([statistics.median(times) for times in zip(*runs[n], strict=True)] for n in (1, 2))
            for low, high in [(0, 100), (100, 300), (300, LONG_QUERY_US), (LONG_QUERY_US, float("inf"))]:
                chosen = [(a, b) for a, b in zip(one, two, strict=True) if low <= a < high]
                if chosen:
                    gain = sum(a for a, _ in chosen) / sum(b for _, b in chosen)
                    print(f"{mode}: {len(chosen)} queries of {low} to {high} µs gain {gain:.2f}x on two threads")

    def files(self) -> None:
        for mode in (["-k", 10], ["--count"]):
            for source in [self.args.source, self.args.split] * 2:
                medians = [statistics.median(times) for times in self.passes(source, "--threads", 1, *mode)[0]]
                print(f"{mode} {source}: median µs of each pass", *(f"{median:.1f}" for median in medians))

    def memory(self) -> None:
        def report(memory: int) -> int:
            passes, read = self.passes(self.args.source, "--threads", 1, "--memory", memory)
            median, mean = statistics.median(passes[-1]), statistics.fmean(passes[-1])
            print(f"--memory {memory / 1e6:.0f}MB: read {read / 1e6:.0f} MB; median {median:.1f} µs, mean {mean:.0f}")
            return read

        touched = report(16 << 30)
        for memory in [1 << 30, touched * 3 // 2, touched * 5 // 4, touched, touched // 2, touched // 4]:
            report(memory)

    def bucket(self) -> None:
        import slow_s3
        import tatami

        url = f"{os.environ['TATAMI_TEST_S3']}/scale.tatami"
        self.run("convert", self.args.source, url, "--force")
        queries = self.queries[:COLD_QUERIES]
        (file := self.folder / "queries.txt").write_text("".join(f"{query}\n" for query in queries))

        def command(*flags: object) -> int:
            return bytes_read(self.run("search", url, "--queries", file, "--stats", *flags, capture_output=True))

        print(f"the command, with no delay added: {best_seconds(command):.2f} s")
        with slow_s3.in_front_of_server():
            print(f"the command: {best_seconds(command):.2f} s, {command() / 1e6:.1f} MB")
            print(f"Python: {best_seconds(lambda: tatami.open(url).search_many(queries)):.2f} s")
            first, again = (command("--cache-dir", self.folder) for _ in range(2))
            seconds = best_seconds(lambda: command("--cache-dir", self.folder))
            print(f"with a disk cache: {first / 1e6:.1f} MB, then {again / first:.2%} of that in {seconds:.2f} s")

    def results(self) -> None:
        import tatami

        source, column = self.args.source, self.args.column
        search = ["search", source, "the", "-k", MANY_HITS, "--columns", column]
        scan = ["cat", source, "--where", "match('the')", "--limit", MANY_HITS, "--columns", column]
        times = [best_seconds(lambda job=job: self.run(*job, stdout=subprocess.DEVNULL)) for job in (search, scan)]
        print("the command: search {:.2f} s, scan {:.2f} s".format(*times))
        dataset = tatami.open(source)
        searched = best_seconds(lambda: dataset.search("the", MANY_HITS, columns=[column]))
        scanned = best_seconds(lambda: dataset.read([column], "match('the')", MANY_HITS))
        print(f"Python: search {searched:.2f} s, scan {scanned:.2f} s")

    def sql(self) -> None:
        import tatami

        def median_ms(table: Callable[[str], str]) -> float:
            tables = [table(query.replace("'", "''")) for query in self.queries[:300]] * 2
            times = [best_seconds(lambda t=t: tatami.sql(f"SELECT * FROM {t} LIMIT 10"), 1) for t in tables]
            return 1e3 * statistics.median(times[len(times) // 2 :])

        plain = median_ms(lambda query: "(SELECT value AS _row FROM range(100))")
        found = median_ms(lambda query: f"(SELECT _row FROM search('{self.args.source}', '{query}'))")
        print(f"a statement over range(): {plain:.2f} ms; over search(): {found:.2f} ms")


def bytes_read(done: subprocess.CompletedProcess[str]) -> int:
    return json.loads(done.stderr.splitlines()[-1])["bytes_read"]


def best_seconds(job: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("job", choices=["threads", "files", "memory", "bucket", "results", "sql"])
    parser.add_argument("source")
    parser.add_argument("queries", type=Path, nargs="+")
    parser.add_argument("--tatami", default="tatami")
    parser.add_argument("--split")
    parser.add_argument("--column", default="body")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        getattr(Bench(args, Path(folder)), args.job)()
