"""Times every feature through every interface, on tables of many shapes, and prints the tables of docs/matrix.md.

Each row also goes to stderr when it is done. It needs GNU time, and the tatami, duckdb and numpy packages; faiss is
used if it is installed. The shape `slow-s3` needs `.ci/s3-server` around it.
"""

import argparse
import dataclasses
import importlib.util
import logging
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import inputs
import peers
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
import slow_s3
import through_cli
import through_http
import through_python
import through_rust
import through_sql
from case import Case, Jobs, Outcome, draw_case
from features import BRIEF, GROUPS, NAMES, Feature
from shapes import SHAPES, Shape, load_corpus
from tables import INTERFACES, PEERS, Figures, Row, full_line

BENCH = Path(__file__).resolve().parent.parent
#: A job is not repeated once its runs have taken this long.
ENOUGH_SECONDS = 1.0


def runners(shape: Shape, args: argparse.Namespace) -> dict[str, Callable[[Case], AbstractContextManager[Jobs]]]:
    found = {
        "CLI": lambda case: through_cli.jobs(case, args.tatami),
        "Rust": lambda case: through_rust.jobs(case, args.jobs, "tatami"),
        "Python": through_python.jobs,
        "SQL": through_sql.jobs,
        "HTTP": lambda case: through_http.jobs(case, args.tatami),
        "pyarrow": peers.pyarrow_jobs,
    }
    # tantivy cannot read S3, and DuckDB only with an extension that it downloads.
    if not shape.slow_s3:
        found["DuckDB"] = peers.duckdb_jobs
        if shape.spaced:
            found["tantivy"] = lambda case: through_rust.jobs(case, args.jobs, "tantivy")
        if importlib.util.find_spec("faiss"):
            found["faiss"] = peers.faiss_jobs
    return {name: runner for name, runner in found.items() if name in args.through}


def measure(job: Callable[[], object], most_runs: int) -> Outcome:
    runs: list[Outcome] = []
    while len(runs) < most_runs and sum(run.seconds for run in runs) < ENOUGH_SECONDS:
        started = time.perf_counter()
        result = job()
        seconds = time.perf_counter() - started
        outcome = result if isinstance(result, Outcome) else Outcome(result if isinstance(result, int) else None)
        runs.append(outcome._replace(seconds=outcome.seconds or seconds))
    return min(runs, key=lambda run: run.seconds)


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def picked_groups(shape: Shape, args: argparse.Namespace) -> list[list[Feature]]:
    names = args.features or (NAMES if shape.in_full else BRIEF)

    def is_picked(feature: Feature) -> bool:
        # Deletions make a difference only to what reads the source.
        return ("all" in names or feature.name in names) and ("source" in feature.reads or not shape.deletions)

    return [picked for group in GROUPS if (picked := list(filter(is_picked, group)))]


@contextmanager
def placed(case: Case) -> Iterator[Case]:
    """The case as the jobs see it: on disk, or with its source and its outputs in a distant bucket."""
    if not case.shape.slow_s3:
        yield case
        return
    root = f"{os.environ['TATAMI_TEST_S3']}/{case.folder.name}"
    remote = dataclasses.replace(case, source=f"{root}/source.tatami", peer_source=f"{root}/parquet", out=root)
    inputs.provide(case, "source")
    pyarrow.fs.copy_files(case.source, remote.source)
    pyarrow.fs.copy_files(case.peer_source, remote.peer_source)
    with slow_s3.in_front_of_server():
        yield remote


def run_jobs(jobs: Jobs, group: list[Feature], runs: int) -> Iterator[tuple[str, Outcome]]:
    done = set()
    for feature in (feature for feature in group if feature.name in jobs):
        try:
            for earlier in feature.after:
                if earlier in jobs and earlier not in done:
                    jobs[earlier]()
                    done.add(earlier)
            outcome = measure(jobs[feature.name], 1 if feature.once else runs)
        except Exception as error:  # noqa: BLE001 - one failed cell should not cost the others
            print(f"{feature.name} has failed: {error}", file=sys.stderr)
            outcome = Outcome()
        done.add(feature.name)
        yield feature.name, outcome


def run_group(case: Case, group: list[Feature], args: argparse.Namespace) -> dict[str, Row]:
    rows: dict[str, Row] = {feature.name: {} for feature in group}
    for name, runner in runners(case.shape, args).items():
        out = f"{case.out}/{name}-{NAMES.index(group[0].name)}"
        if not case.shape.slow_s3:
            os.mkdir(out)
        with runner(dataclasses.replace(case, out=out)) as jobs:
            for feature, outcome in run_jobs(jobs, group, args.runs):
                rows[feature][name] = outcome
        if not case.shape.slow_s3:
            shutil.rmtree(out)
        pa.default_memory_pool().release_unused()
    return {feature: row for feature, row in rows.items() if row}


def is_sound(feature: str, row: Row) -> bool:
    """Whether every job of tatami's ran, and all the answers agree."""
    answers = {name: outcome.answer for name, outcome in row.items() if outcome.answer is not None}
    if len(set(answers.values())) > 1:
        print(f"the answers to {feature} differ: {answers}", file=sys.stderr)
        return False
    return all(outcome.seconds for name, outcome in row.items() if name in INTERFACES)


def run_shape(shape: Shape, corpus: pa.Table, figures: Figures, args: argparse.Namespace) -> bool:
    groups = picked_groups(shape, args)
    agree = True
    with tempfile.TemporaryDirectory(prefix="tatami-matrix-", dir=args.temp_dir.resolve()) as folder:
        shape.write(corpus, Path(folder))
        local = draw_case(shape, Path(folder), args.queries, args.seed)
        sizes = figures.sizes.setdefault(shape.name, {})
        sizes.update(rows=ds.dataset(local.peer_source).count_rows(), parquet=size(Path(local.peer_source)))
        with placed(local) as case:
            for number, group in enumerate(groups):
                inputs.keep_only(local, {name for later in groups[number:] for each in later for name in each.reads})
                for name in {name for feature in group for name in feature.reads}:
                    inputs.provide(local, name)
                if Path(local.source).exists():
                    sizes["tatami"] = size(Path(local.source))
                for feature, row in run_group(case, group, args).items():
                    figures.add(shape.name, feature, row)
                    print(shape.name, full_line(feature, row), file=sys.stderr)
                    agree &= is_sound(feature, row)
    return agree


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/matrix", description=__doc__)
    parser.add_argument("parquet", type=Path, help="a corpus with the columns url, title, and body or text")
    names = [shape.name for shape in SHAPES]
    parser.add_argument("--shapes", nargs="*", choices=names, default=names, help="with none, it only prints --figures")
    parser.add_argument("--through", nargs="+", choices=INTERFACES + PEERS, default=INTERFACES + PEERS)
    parser.add_argument("--features", nargs="+", choices=["all", *NAMES], help="by default, those that the tables show")
    parser.add_argument("--figures", type=Path, help="a JSON file that this run's figures join, and are printed with")
    parser.add_argument("--queries", type=int, default=100, help="how many a search has")
    parser.add_argument("--runs", type=int, default=3, help="a cell is the best of at most so many")
    parser.add_argument("--seed", type=int, default=1, help="decides which keys and queries are drawn")
    parser.add_argument("--tatami", type=Path, default=BENCH.parent / "target/release/tatami")
    parser.add_argument("--jobs", type=Path, default=BENCH / "target/release/examples/jobs", help="the Rust example")
    parser.add_argument("--temp-dir", type=Path, default=Path.cwd())
    args = parser.parse_args()
    if "slow-s3" in args.shapes and "TATAMI_TEST_S3" not in os.environ:
        parser.error("the shape slow-s3 needs a server: run this under .ci/s3-server")
    logging.getLogger("tatami").setLevel(logging.ERROR)

    figures = Figures(args.figures)
    agree = True
    if args.shapes:
        corpus = load_corpus(args.parquet)
        for shape in filter(lambda shape: shape.name in args.shapes, SHAPES):
            agree &= run_shape(shape, corpus, figures, args)
    print(figures.markdown())
    sys.exit(not agree)


if __name__ == "__main__":
    main()
