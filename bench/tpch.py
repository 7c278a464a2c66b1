"""TPC-H: `tatami sql` on tatami files beside DataFusion on Parquet, with DuckDB's answers as the check.

    pip install datafusion duckdb pyarrow tpchgen-cli
    tpchgen-cli parquet -s 1 --output-dir tpch
    python bench/tpch.py tpch --tatami target/release/tatami

The queries are those of the `tpchgen` crate, with the specification's validation parameters.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import Path

import datafusion
import duckdb
import pyarrow as pa

TPCHGEN_VERSION = "4.0.0"
TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
PARAMETERS = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|0.0001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#23|MED BOX",
    "300",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
]
LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}


def templates() -> dict[int, str]:
    """The text of each query, from the crate's source, which `cargo info` downloads."""
    registry = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry/src"
    pattern = f"*/tpchgen-{TPCHGEN_VERSION}/src/q_and_a/queries.rs"
    if not any(registry.glob(pattern)):
        subprocess.run(["cargo", "info", f"tpchgen@{TPCHGEN_VERSION}"], check=True, capture_output=True)
    source = next(registry.glob(pattern)).read_text()
    return {int(number): text for number, text in re.findall(r'const Q(\d+): &str = r#"(.*?)"#', source, re.DOTALL)}


def query(number: int, template: str) -> str:
    values = PARAMETERS[number - 1].split("|")
    text = re.sub(r":(\d+)", lambda found: values[int(found[1]) - 1], template)
    statements = text.replace("day (3)", "day").replace("revenue:s", "revenue").split(";")
    if number == 15:
        return re.sub(r"create view (.*?) as\s", r"with \1 as (", statements[0], count=1) + ")" + statements[1]
    return statements[0] + (f" limit {LIMITS[number]}" if number in LIMITS else "")


def convert(tatami: Path, folder: Path, output: Path) -> None:
    output.mkdir(exist_ok=True)
    for table in TABLES:
        if not (output / f"{table}.tatami").exists():
            subprocess.run([tatami, "convert", folder / f"{table}.parquet", output / f"{table}.tatami"], check=True)


def run_tatami(tatami: Path, folder: Path, text: str) -> pa.Table:
    """A new process each time, which opens the files that the query names."""
    named = [table for table in TABLES if re.search(rf"\b{table}\b", text)]
    views = "".join(f"CREATE VIEW {table} AS SELECT * FROM '{table}.tatami';" for table in named)
    command = [str(tatami.resolve()), "sql", views + text, "--format", "arrow"]
    return pa.ipc.open_stream(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout).read_all()


def peer(folder: Path, filters_while_decoding: bool) -> datafusion.SessionContext:
    """A warm session. Decimal literals are what make its answer to query 6 right."""
    config = datafusion.SessionConfig().set("datafusion.sql_parser.parse_float_as_decimal", "true")
    for option in ["pushdown_filters", "reorder_filters"]:
        config = config.set(f"datafusion.execution.parquet.{option}", str(filters_while_decoding).lower())
    context = datafusion.SessionContext(config)
    for table in TABLES:
        context.register_parquet(table, folder / f"{table}.parquet")
    return context


def run_peer(context: datafusion.SessionContext, text: str) -> pa.Table:
    return context.sql(text).to_arrow_table()


def is_same(ours: object, theirs: object) -> bool:
    """DataFusion divides decimals to a fixed number of places, where DuckDB gives a float."""
    if isinstance(theirs, float) and isinstance(ours, Decimal):
        return abs(float(ours) - theirs) <= 10.0 ** int(ours.as_tuple().exponent)
    if isinstance(ours, float) and isinstance(theirs, float | Decimal):
        return math.isclose(ours, theirs, rel_tol=1e-5)
    return ours == theirs


def agrees(answer: pa.Table, expected: list[tuple[object, ...]]) -> bool:
    rows = list(zip(*(column.to_pylist() for column in answer.columns), strict=True))
    return len(rows) == len(expected) and all(
        len(ours) == len(theirs) and all(map(is_same, ours, theirs))
        for ours, theirs in zip(rows, expected, strict=True)
    )


def best_ms(run: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parquet", type=Path, help="the folder of TPC-H's Parquet files")
    parser.add_argument("--tatami", type=Path, default=Path("target/release/tatami"))
    parser.add_argument("--files", type=Path, help="where the tatami files are kept [default: beside the Parquet]")
    parser.add_argument("--queries", type=int, nargs="+", default=range(1, 23))
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    files = args.files or args.parquet
    convert(args.tatami, args.parquet, files)
    oracle = duckdb.connect()
    for table in TABLES:
        oracle.read_parquet(str(args.parquet / f"{table}.parquet")).create_view(table)
    peers = [peer(args.parquet, filters_while_decoding) for filters_while_decoding in (False, True)]

    print(f"Best of {args.repeats}, in ms. DataFusion {datafusion.__version__}, without and with pushdown_filters.")
    print(f"{'query':>6}{'tatami':>9}{'without':>9}{'with':>9}  answer")
    texts, totals, wrong = templates(), [0.0] * 3, 0
    for number in args.queries:
        text = query(number, texts[number])
        ours = partial(run_tatami, args.tatami, files, text)
        is_right = agrees(ours(), oracle.sql(text).fetchall())
        times = [best_ms(run, args.repeats) for run in [ours, *(partial(run_peer, each, text) for each in peers)]]
        totals, wrong = [total + ms for total, ms in zip(totals, times, strict=True)], wrong + (not is_right)
        print(f"{number:>6}{''.join(f'{ms:9.0f}' for ms in times)}  {'right' if is_right else 'WRONG'}", flush=True)
    print(f"{'total':>6}{''.join(f'{ms:9.0f}' for ms in totals)}  {min(totals[1:]) / totals[0]:.2f}x the faster")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
