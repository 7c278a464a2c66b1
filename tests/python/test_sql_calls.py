"""`sql` with parameters and as a stream, and the options of COPY."""

import datetime as dt
import os
import subprocess
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tatami

TEXTS = ["", "it's", "''", "\\", "\\'", "a\\''b", "'; DROP TABLE t; --", "?", "$1", "line\nbreak", "語"]
VALUES = [
    *TEXTS,
    *(None, True, 0, -5, 2**63 - 1, -(2**63), 0.1, -2.5e-300, 1e300, float("inf"), b"\x00\xff", Decimal("-1.50")),
    dt.date(2026, 3, 1),
    dt.time(12, 30, 1, 5),
    dt.datetime(1500, 3, 1, 12, 0, 0, 7),
    dt.datetime(2026, 3, 1, tzinfo=dt.timezone.utc),
    dt.timedelta(days=-3, microseconds=1),
    [1, -2, None],
    ["a'b"],
]


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_a_parameter_comes_back_as_it_was(value):
    assert tatami.sql("SELECT ? AS v", params=[value]).to_pylist() == [{"v": value}]


def test_text_is_compared_as_it_is(tmp_path):
    tatami.write(tmp_path / "a.tatami", {"text": TEXTS})
    for text in TEXTS:
        for condition in ["text = $2", "text || '' = $2"]:
            found = tatami.sql(f"SELECT text FROM $1 WHERE {condition}", params=[str(tmp_path / "a.tatami"), text])
            assert found["text"].to_pylist() == [text]


def test_parameters_stand_wherever_a_literal_can(pages):
    statement = "SELECT _row FROM search('p', $q, match => $mode) WHERE id > 1-$n AND '$q?' <> '' LIMIT $k -- $other"
    found = tatami.sql(statement, {"p": pages}, params={"q": "oak elm", "mode": "all", "n": -500, "k": 3})
    assert found["_row"] == pages.search("oak elm", 3, "id > 501", match="all")["_row"]
    counted = tatami.sql("SELECT ?; SELECT count(*) AS n FROM p WHERE match(?)", {"p": pages}, params=[1, "oak"])
    assert counted["n"].to_pylist() == [pages.count("oak")]


def test_a_vector_is_a_parameter(tmp_path):
    tatami.write(tmp_path / "a.tatami", {"v": [[1.0, 0.0], [-1.0, 0.5]]}, vector="v")
    values = [str(tmp_path / "a.tatami"), np.array([-1, 0.4], np.float32)]
    assert tatami.sql("SELECT _row FROM search(?, near => ?) LIMIT 1", params=values)["_row"].to_pylist() == [1]


@pytest.mark.parametrize(
    ("params", "message"), [([1], r"\$2.*no value"), ([1, 2, 3], r"no parameter \$3"), ([1, {"a": 1}], "cannot be")]
)
def test_a_wrong_parameter_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        tatami.sql("SELECT ?, ?", params=params)


def test_the_command_takes_parameters_as_text(pages):
    statement = "SELECT count(*) AS n FROM $file WHERE lang = $lang AND id < $id"
    flags = [f"--param=file={pages.source}", "--param=lang=it's", "--param=id=100"]
    done = subprocess.run([os.environ["TATAMI_BIN"], "sql", statement, *flags], capture_output=True, check=True)
    assert done.stdout == b'{"n":%d}\n' % pages.count(where="lang = 'it''s' AND id < 100")


def test_batches_come_before_the_query_ends_and_it_stops_with_its_reader(pages):
    numbers = pa.table({"n": np.arange(3)})
    reader = tatami.sql_batches("SELECT value, n FROM t, range(1000000000000)", {"t": numbers})
    del numbers
    assert reader.schema.names == ["value", "n"] and len(reader.read_next_batch()) > 0
    del reader
    statement = "SELECT id FROM p WHERE id >= ?"
    assert tatami.sql_batches(statement, {"p": pages}, params=[10]).read_all() == pages.read(["id"], "id >= 10")


def test_an_error_in_a_later_batch_is_raised():
    with pytest.raises(ValueError, match="(?i)zero"):
        tatami.sql_batches("SELECT 1 / (100000 - value) FROM range(200000)").read_all()


@pytest.mark.parametrize("options", ["(FORMAT parquet)", "WITH (format 'PARQUET', COMPRESSION zstd);"])
def test_copy_takes_a_list_of_options(tmp_path, options):
    tatami.sql(f"COPY (SELECT (1) AS n) TO '{tmp_path}/out.bin' {options}")
    assert pq.read_table(tmp_path / "out.bin").to_pylist() == [{"n": 1}]


def test_copy_partitions_by_a_list_and_refuses_what_it_cannot_do(tmp_path):
    copy = f"COPY (SELECT 1 AS n, 'x' AS a, 'y' AS b) TO '{tmp_path}/out'"
    for options, message in [
        ("(HEADER false)", "header"),
        ("(FORMAT csv, NOPE 1)", "nope"),
        ("(FORMAT = csv)", "COPY"),
    ]:
        with pytest.raises(ValueError, match=message):
            tatami.sql(f"{copy} {options}")
    tatami.sql(f"{copy} (FORMAT csv, HEADER, PARTITION_BY (a, b))")
    [file] = (tmp_path / "out/a=x/b=y").glob("*.csv")
    assert file.read_text().split() == ["n", "1"]
