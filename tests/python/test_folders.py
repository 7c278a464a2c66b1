"""Shuffled, sharded and partitioned exports, as other programs read them back."""

import datetime as dt
import json
import os
import random
import resource
import signal
import subprocess
import time

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import tatami
from random_tables import random_array, random_types

ODD = [
    "en",
    "",
    " ",
    ".",
    "..",
    "../../up",
    "/root",
    "a/b",
    "a\\b",
    "a=b",
    "%2F",
    "100%",
    "a+b c",
    "*?[",
    "é書",
    "\n\0",
]
NULL_WORDS = ["null", "NULL", None]


def command(*arguments):
    return [os.environ["TATAMI_BIN"], *map(str, arguments)]


def cat(*arguments, **options):
    done = subprocess.run(command("cat", *arguments), capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def splitmix64(state, index):
    word = (state + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
    return word ^ word >> 31


def order(rows, seed):
    """As the manual defines it."""
    return sorted(range(rows), key=lambda row: splitmix64(splitmix64(seed, 0), row))


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_every_interface_gives_the_order_that_the_manual_defines(pages, table, tmp_path):
    passing = [row["id"] for row in table.to_pylist() if row["lang"] == "en"]
    expected = [passing[row] for row in order(len(passing), 7)]
    flags = ["--where", "lang = 'en'", "--columns", "id", "--shuffle", "--seed", 7]
    pages.export(tmp_path / "parts", ["id", "lang"], shards=9, format="csv")
    for source in [pages.source, tmp_path / "parts"]:
        assert [row["id"] for row in cat(source, *flags)] == expected
        assert [row["id"] for row in cat(source, *flags, "--limit", 5)] == expected[:5]
        cat(source, *flags, "--limit", 50, "--shards", 3, "-o", tmp_path / "first", "--force")
        assert [row["id"] for row in cat(tmp_path / "first")] == expected[:50]
    # The source's sort key must not put the rows back in order.
    pages.export(tmp_path / "a.tatami", where="lang = 'en'", shuffle=True, seed=7)
    assert tatami.open(tmp_path / "a.tatami").read()["id"].to_pylist() == expected
    assert tatami.open(tmp_path / "a.tatami").count("oak") == pages.count("oak", "lang = 'en'")


@pytest.mark.parametrize("memory", ["1GiB", "100kB"])
def test_a_shuffle_keeps_the_values_of_every_type(tmp_path, memory):
    rng = random.Random(1)
    table = pa.table({f"c{n}": random_array(rng, kind, 150) for n, kind in enumerate(random_types(rng))})
    tatami.write(tmp_path / "a.tatami", table)
    tatami.open(tmp_path / "a.tatami", memory=memory).export(tmp_path / "b.tatami", shuffle=True)
    assert tatami.open(tmp_path / "b.tatami").schema == tatami.open(tmp_path / "a.tatami").schema
    before = cat(tmp_path / "a.tatami")
    assert cat(tmp_path / "b.tatami") == [before[row] for row in order(150, 0)]


@pytest.mark.parametrize("flags", [["--shuffle", "--shards", 2], ["--partition-by", "part"]])
def test_ordered_categories_keep_their_order(tmp_path, flags):
    sizes = pa.DictionaryArray.from_arrays([3, 0, 2, 0] * 10, ["small", "unused", "medium", "large"], ordered=True)
    pq.write_table(pa.table({"size": sizes, "part": [0, 1] * 20}), tmp_path / "a.parquet")
    expected = pq.read_table(tmp_path / "a.parquet")["size"].chunk(0).dictionary
    cat(tmp_path / "a.parquet", *flags, "-o", tmp_path / "out", "--format", "arrows")
    for path in files_in(tmp_path / "out"):
        assert pa.ipc.open_stream(path).read_all()["size"].chunk(0).dictionary == expected


@pytest.mark.parametrize("source", ["a.tatami", "a.parquet"])
@pytest.mark.parametrize(("rows", "sizes"), [(1000, [143] * 6 + [142]), (3, [1, 1, 1]), (0, [0])])
def test_shards_are_even_and_in_order(pages, tmp_path, source, rows, sizes):
    pages.export(tmp_path / source, ["id"])
    cat(tmp_path / source, "--where", f"id < {rows}", "--shards", 7, "-o", tmp_path / "out.parquet")
    shards = [pq.read_table(path)["id"].to_pylist() for path in files_in(tmp_path / "out.parquet")]
    assert [len(shard) for shard in shards] == sizes
    assert [row for shard in shards for row in shard] == list(range(rows))


@pytest.mark.parametrize("format", ["parquet", "jsonl", "tatami"])
def test_odd_values_stay_within_the_folder_and_read_back(tmp_path, format):
    values = (ODD + NULL_WORDS) * 3
    days = [dt.date(2026, 1, 1 + n % 2) for n in range(len(values))]
    table = pa.table({"id": range(len(values)), "key": values, "day": days})
    tatami.write(tmp_path / "a.tatami", table)
    out = tmp_path / "within" / "out"
    out.parent.mkdir()
    tatami.open(tmp_path / "a.tatami").export(out, partition_by=["key", "day"], format=format)
    written = [path.relative_to(out) for path in files_in(tmp_path) if path.name != "a.tatami"]
    assert len(written) == len(set(zip(values, days, strict=True)))
    assert {len(path.parts) for path in written} == {3}

    expected = [(row["id"], row["key"], str(row["day"])) for row in table.to_pylist()]
    read = [cat(out)]
    if format != "tatami":
        read.append(ds.dataset(out, format=format.removesuffix("l"), partitioning="hive").to_table().to_pylist())
        read.append(duckdb.sql(f"FROM '{out}/*/*/*.{format}'").to_arrow_table().to_pylist())
    for rows in read:
        assert sorted((row["id"], row["key"], str(row["day"])) for row in rows) == expected


def test_names_that_readers_would_skip_or_take_for_null_read_back(tmp_path):
    table = pa.table({"id": [0, 1, 2], ".a/b": ["__HIVE_DEFAULT_PARTITION__", None, "a"], "_c": ["x", "y", "z"]})
    tatami.write(tmp_path / "a.tatami", table)
    tatami.open(tmp_path / "a.tatami").export(tmp_path / "out", partition_by=[".a/b", "_c"], format="parquet")
    assert sorted(cat(tmp_path / "out"), key=lambda row: row["id"]) == table.to_pylist()
    assert ds.dataset(tmp_path / "out", partitioning="hive").to_table().sort_by("id")["_c"].to_pylist() == [*"xyz"]


def test_each_partition_has_shards_of_the_shuffled_order(pages, table, tmp_path):
    pages.export(tmp_path / "out", ["id"], partition_by="title", shards=2, shuffle=True, seed=1, format="parquet")
    titles = table["title"].to_pylist()
    for title in set(titles):
        first, second = (pq.ParquetFile(path).read() for path in files_in(tmp_path / "out" / f"title={title}"))
        assert first.column_names == ["id"] and len(first) - len(second) in (0, 1)
        expected = [row for row in order(1000, 1) if titles[row] == title]
        assert first["id"].to_pylist() + second["id"].to_pylist() == expected


def test_partitions_can_be_cut_by_size_and_made_by_sql(pages, tmp_path):
    query = f"SELECT id, body, id < 900 AS early FROM '{pages.source}'"
    tatami.sql(f"COPY ({query}) TO '{tmp_path}/out' PARTITIONED BY (early) OPTIONS (shard_size '8kB')")
    early = files_in(tmp_path / "out/early=true")
    assert len(early) > 3 and all(7000 < path.stat().st_size < 9000 for path in early[1:-1])
    assert [row["id"] for row in cat(tmp_path / "out")] == [*range(900, 1000), *range(900)]


def test_many_partitions_take_few_descriptors(pages, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    cat(pages.source, "--partition-by", "id", "-o", tmp_path / "out", "--threads", 4, preexec_fn=limit)
    assert len(files_in(tmp_path / "out")) == 1000


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"partition_by": "lagn"}, "lang"),
        ({"partition_by": "meta"}, "cannot name folders"),
        ({"partition_by": ["lang", "lang"]}, "twice"),
        ({"partition_by": "lang", "columns": ["lang"]}, "no column for the files"),
        ({"shards": 0}, "from 1"),
        ({"shards": 2, "shard_size": "1MB"}, "together"),
        ({"seed": 1}, "shuffle"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(pages, tmp_path, options, words):
    with pytest.raises(ValueError, match=words):
        pages.export(tmp_path / "out", **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("values", "words"), [(["a", "x" * 300], "too long"), (range(100_001), "more than 100000")])
def test_limits_are_refused_and_leave_nothing(tmp_path, values, words):
    tatami.write(tmp_path / "a.tatami", pa.table({"key": values, "other": values}))
    with pytest.raises(tatami.LimitError, match=words):
        tatami.open(tmp_path / "a.tatami").export(tmp_path / "out", partition_by="key")
    assert [path.name for path in tmp_path.iterdir()] == ["a.tatami"]


def test_force_replaces_only_an_earlier_export(pages, tmp_path):
    out = tmp_path / "out"
    pages.export(out, partition_by="title", format="tatami")
    with pytest.raises(FileExistsError, match="force"):
        pages.export(out, shards=2)
    with pytest.raises(ValueError, match="also an input"):
        tatami.open(out / "title=oak").export(out, shards=2, force=True)
    (out / "title=oak/notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="of their own"):
        pages.export(out, shards=2, force=True)
    (out / "title=oak/notes.txt").unlink()
    pages.export(out, shards=2, force=True)
    assert sorted(path.name for path in out.iterdir()) == ["part-000000.jsonl", "part-000001.jsonl"]


def test_ctrl_c_leaves_nothing(tmp_path):
    tatami.write(tmp_path / "a.tatami", pa.table({"key": range(90_000), "other": range(90_000)}))
    job = subprocess.Popen(command("cat", "a.tatami", "--partition-by", "key", "-o", "out"), cwd=tmp_path)
    while job.poll() is None and not any(tmp_path.glob(".tatami-*/new/key=20")):
        time.sleep(0.01)
    job.send_signal(signal.SIGINT)
    assert job.wait() == 1
    assert [path.name for path in tmp_path.iterdir()] == ["a.tatami"]
