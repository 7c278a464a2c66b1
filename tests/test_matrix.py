"""Runs the benchmark matrix on a small corpus, for its check that every interface agrees with DuckDB and pyarrow."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROOT = Path(__file__).parents[1]
BINARY = Path(os.environ["TATAMI_BIN"])
NEEDS_S3 = pytest.mark.skipif("TATAMI_TEST_S3" not in os.environ, reason="run under .ci/s3-server")
READS = ["scan", "filter", "group", "get", "take", "search", "snippets"]


@pytest.fixture
def matrix(tmp_path):
    draw = random.Random(1)
    words = ["".join(draw.choices("abcdefgh", k=draw.randint(2, 6))) for _ in range(200)]
    texts = [" ".join(draw.choices(words, k=20)) for _ in range(280)]
    rows = [
        {"url": f"https://h{n % 7}.example/{n}", "title": draw.choice(words), "body": texts[n % len(texts)]}
        for n in range(300)
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "corpus.parquet")

    def run(*arguments):
        through = ["--through", "Python", "CLI", "SQL", "HTTP", "DuckDB", "pyarrow"]
        options = ["--tatami", BINARY, "--queries", "8", "--runs", "1", *through, *arguments]
        command = [sys.executable, ROOT / "bench/matrix", "corpus.parquet", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        ["--shapes", "nested", "--features", "all"],
        ["--shapes", "han", "many-fields", "deletions", "tiny-files", "--features", *READS],
        pytest.param(["--shapes", "slow-s3", "--features", *READS], marks=NEEDS_S3),
    ],
    ids=lambda arguments: arguments[1],
)
def test_the_interfaces_agree(matrix, arguments):
    assert "| snippets |" in matrix(*arguments).stderr


def test_a_later_run_joins_the_figures_of_an_earlier_one(matrix):
    matrix("--shapes", "corpus", "--features", "diff", "--through", "CLI", "--figures", "figures.json")
    later = matrix("--shapes", "corpus", "--features", "get", "--through", "Python", "--figures", "figures.json")
    rows = [line.split("|")[1:-1] for line in later.stdout.splitlines() if line.startswith("|")]
    filled = {
        row[0].strip(): [name.strip() for name, cell in zip(rows[0], row, strict=True) if cell.strip()]
        for row in rows[2:]
    }
    assert filled == {"get": ["ms", "Python"], "diff": ["ms", "CLI", "CLI's peak, MB"]}
