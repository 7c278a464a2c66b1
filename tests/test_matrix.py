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
READS = ["scan", "filter", "group", "get", "take", "snippets"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--shapes", "nested"],
        ["--shapes", "han", "deletions", "tiny-files", "--features", *READS],
        pytest.param(["--shapes", "slow-s3", "--features", *READS], marks=NEEDS_S3),
    ],
    ids=lambda arguments: arguments[1],
)
def test_the_interfaces_agree(arguments, tmp_path):
    draw = random.Random(1)
    words = ["".join(draw.choices("abcdefgh", k=draw.randint(2, 6))) for _ in range(200)]
    rows = [
        {
            "url": f"https://h{n % 7}.example/{n}",
            "title": draw.choice(words),
            "body": " ".join(draw.choices(words, k=20)),
        }
        for n in range(300)
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "corpus.parquet")
    through = ["--through", "Python", "CLI", "SQL", "HTTP", "DuckDB", "pyarrow"]
    command = [sys.executable, ROOT / "bench/matrix", "corpus.parquet", "--tatami", BINARY, *through, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "| snippets |" in done.stdout
