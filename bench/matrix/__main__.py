"""Times every feature through every interface, on tables of many shapes, and prints a Markdown table for each.

It needs GNU time, and the tatami, duckdb and numpy packages. The shape `slow-s3` needs `.ci/s3-server` around it.
"""

import argparse
import dataclasses
import logging
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import peers
import pyarrow.fs
import slow_s3
import through_cli
import through_http
import through_python
import through_rust
import through_sql
from case import Case, Jobs, Outcome, prepare
from shapes import SHAPES, Shape, load_corpus

BENCH = Path(__file__).resolve().parent.parent
INTERFACES = ["Rust", "Python", "CLI", "SQL", "HTTP"]
PEERS = ["DuckDB", "pyarrow", "tantivy"]
#: These change a collection, so a second run would have nothing to do.
ONCE = {"add", "delete", "compact", "sdb"}
#: These start from the input, so a table's deletions make no difference to them.
WRITES = ONCE | {"convert", "index", "sort", "read JSON"}
RUNS = 3
#: A job is not repeated once its runs have taken this long.
ENOUGH_SECONDS = 1.0

Cells = dict[str, dict[str, Outcome]]


def runners(case: Case, args: argparse.Namespace) -> dict[str, Callable[[Case], AbstractContextManager[Jobs]]]:
    found = {
        "CLI": lambda case: through_cli.jobs(case, args.tatami),
        "Rust": lambda case: through_rust.jobs(case, args.jobs, "tatami"),
        "Python": through_python.jobs,
        "SQL": through_sql.jobs,
        "HTTP": lambda case: through_http.jobs(case, args.tatami),
        "pyarrow": peers.pyarrow_jobs,
    }
    # tantivy cannot read S3, and DuckDB only with an extension that it downloads.
    if not case.shape.slow_s3:
        found["DuckDB"] = peers.duckdb_jobs
        if case.shape.spaced:
            found["tantivy"] = lambda case: through_rust.jobs(case, args.jobs, "tantivy")
    return {name: runner for name, runner in found.items() if name in args.through}


def measure(feature: str, job: Callable[[], object]) -> Outcome:
    runs: list[Outcome] = []
    while len(runs) < (1 if feature in ONCE else RUNS) and sum(run.seconds for run in runs) < ENOUGH_SECONDS:
        started = time.perf_counter()
        result = job()
        seconds = time.perf_counter() - started
        outcome = result if isinstance(result, Outcome) else Outcome(result if isinstance(result, int) else None)
        runs.append(outcome._replace(seconds=outcome.seconds or seconds))
    return min(runs, key=lambda run: run.seconds)


@contextmanager
def placed(shape: Shape, args: argparse.Namespace) -> Iterator[Case]:
    """The shape's case, with `out` a new folder for everything that the jobs write."""
    with tempfile.TemporaryDirectory(prefix="tatami-matrix-", dir=args.temp_dir) as name:
        folder = Path(name)
        shape.write(args.corpus, folder / "parquet")
        case = prepare(shape, folder, args.seed)
        sizes = [size(Path(path)) / 1e6 for path in (case.peer_source, case.source)]
        print(f"\n### {shape.name}\n\nParquet takes {sizes[0]:.4g} MB, and tatami with its index {sizes[1]:.4g} MB.\n")
        if not shape.slow_s3:
            yield dataclasses.replace(case, out=name)
            return
        root = f"{os.environ['TATAMI_TEST_S3']}/{folder.name}"
        remote = dataclasses.replace(case, source=f"{root}/source.tatami", peer_source=f"{root}/parquet", out=root)
        pyarrow.fs.copy_files(case.source, remote.source)
        pyarrow.fs.copy_files(case.peer_source, remote.peer_source)
        with slow_s3.in_front_of_server():
            yield remote


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def run_case(case: Case, args: argparse.Namespace) -> Cells:
    def is_wanted(feature: str) -> bool:
        return feature in (args.features or [feature]) and not (case.shape.deletions and feature in WRITES)

    cells: Cells = defaultdict(dict)
    for name, runner in runners(case, args).items():
        out = f"{case.out}/{name}"
        if not case.shape.slow_s3:
            os.mkdir(out)
        with runner(dataclasses.replace(case, out=out)) as jobs:
            for feature in filter(is_wanted, jobs):
                try:
                    cells[feature][name] = measure(feature, jobs[feature])
                except Exception as error:  # noqa: BLE001 - one failed cell should not cost the others
                    print(f"{case.shape.name}, {feature}, {name}: {error}", file=sys.stderr)
                    cells[feature][name] = Outcome()
        if not case.shape.slow_s3:
            shutil.rmtree(out)
    return cells


def milliseconds(outcome: Outcome | None) -> str:
    if outcome is None or outcome.seconds is None:
        return "failed" if outcome else ""
    return f"{float(f'{outcome.seconds * 1e3:.2g}' if outcome.seconds < 0.1 else round(outcome.seconds * 1e3)):,g}"


def report(cells: Cells) -> bool:
    """Prints the table, and tells whether every job of tatami's ran, and all the answers agree."""
    print("| ms |", " | ".join(INTERFACES), "| Best peer | CLI's peak, MB |\n" + "| --- " * (len(INTERFACES) + 3) + "|")
    agree = True
    for feature, outcomes in cells.items():
        timed = [name for name in PEERS if outcomes.get(name, Outcome()).seconds]
        best = min(timed, key=lambda name: outcomes[name].seconds, default=None)
        peak = outcomes.get("CLI", Outcome()).peak_bytes
        row = [feature, *(milliseconds(outcomes.get(name)) for name in INTERFACES)]
        row += [f"{milliseconds(outcomes[best])} {best}" if best else "", f"{peak / 1e6:.0f}" if peak else ""]
        print("|", " | ".join(row), "|", flush=True)
        answers = {name: outcome.answer for name, outcome in outcomes.items() if outcome.answer is not None}
        agree &= all(outcome.seconds for name, outcome in outcomes.items() if name in INTERFACES)
        if len(set(answers.values())) > 1:
            print(f"the answers to {feature} differ: {answers}", file=sys.stderr)
            agree = False
    return agree


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/matrix", description=__doc__)
    parser.add_argument("parquet", type=Path, help="a corpus with the columns url and title")
    parser.add_argument("--text", default="body", help="its column of text")
    names = [shape.name for shape in SHAPES]
    parser.add_argument("--shapes", nargs="+", choices=names, default=names)
    parser.add_argument("--through", nargs="+", choices=INTERFACES + PEERS, default=INTERFACES + PEERS)
    parser.add_argument("--features", nargs="+", help="only these rows; index needs convert, and delete needs add")
    parser.add_argument("--seed", type=int, default=1, help="decides which keys and queries are drawn")
    parser.add_argument("--tatami", type=Path, default=BENCH.parent / "target/release/tatami")
    parser.add_argument("--jobs", type=Path, default=BENCH / "target/release/examples/jobs", help="the Rust example")
    parser.add_argument("--temp-dir", type=Path, default=Path.cwd())
    args = parser.parse_args()
    if "slow-s3" in args.shapes and "TATAMI_TEST_S3" not in os.environ:
        parser.error("the shape slow-s3 needs a server: run this under .ci/s3-server")
    logging.getLogger("tatami").setLevel(logging.ERROR)
    args.corpus = load_corpus(args.parquet, args.text)
    agree = True
    for shape in filter(lambda shape: shape.name in args.shapes, SHAPES):
        with placed(shape, args) as case:
            agree &= report(run_case(case, args))
    sys.exit(not agree)


if __name__ == "__main__":
    main()
