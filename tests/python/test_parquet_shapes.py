"""Parquet files that do not fit a small memory budget as they stand give the rows that pyarrow reads from them."""

import random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tatami

SMALL = {"memory": "32MB", "threads": 2}
ONE_PAGE = {"data_page_size": 1 << 30, "dictionary_pagesize_limit": 1 << 30}


def converted(path):
    tatami.convert(path, path.with_suffix(".tatami"), compression="fast", **SMALL)
    return tatami.open(path.with_suffix(".tatami")).read()


@pytest.fixture(scope="module")
def documents():
    """About 18 MB of distinct texts, among nulls and short ones that repeat."""
    rng = random.Random(1)
    texts = []
    for _ in range(90):
        texts += [rng.choice([None, "", "a", "bc"]) for _ in range(rng.randrange(20))]
        texts.append(rng.randbytes(rng.randint(1, 2000)).hex() * 100)
    return texts


@pytest.mark.parametrize("codec", ["none", "snappy", "lz4", "zstd", "gzip", "brotli"])
@pytest.mark.parametrize(("version", "use_dictionary"), [("1.0", True), ("2.0", False)])
def test_a_page_larger_than_the_budget_is_read_in_pieces(tmp_path, documents, codec, version, use_dictionary):
    table = pa.table({"row": range(len(documents)), "text": documents})
    options = {"data_page_version": version, "use_dictionary": use_dictionary, "write_page_checksum": True}
    level = 1 if codec in ("gzip", "brotli") else None
    pq.write_table(table, tmp_path / "a.parquet", compression=codec, compression_level=level, **options, **ONE_PAGE)
    assert converted(tmp_path / "a.parquet").equals(table)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("use_dictionary", [True, False])
def test_lists_survive_the_cutting_of_their_page(tmp_path, documents, version, use_dictionary):
    rng = random.Random(2)
    rows = [rng.choice([None, []]) for _ in range(200)]
    rows += [documents[start : start + 7] for start in range(0, len(documents), 7)]
    rng.shuffle(rows)
    table = pa.table({"texts": rows})
    pq.write_table(table, tmp_path / "a.parquet", data_page_version=version, use_dictionary=use_dictionary, **ONE_PAGE)
    assert converted(tmp_path / "a.parquet").equals(pq.read_table(tmp_path / "a.parquet"))


def test_duckdbs_large_pages_are_read(tmp_path, documents):
    table = pa.table({"text": documents})
    duckdb.from_arrow(table).write_parquet(str(tmp_path / "a.parquet"))
    assert converted(tmp_path / "a.parquet").equals(table)


def test_damage_in_a_large_page_is_an_error(tmp_path, documents):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"text": documents}), path, use_dictionary=False, write_page_checksum=True, **ONE_PAGE)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(tatami.InputError, match="checksum"):
        converted(path)


@pytest.mark.parametrize("as_lists", [False, True])
def test_no_row_is_lost_or_repeated_where_large_rows_come_among_small_ones(tmp_path, as_lists):
    texts = ["a"] * 100_000 + [f"{n:05}" * 20_000 for n in range(300)] + ["b"] * 200_000
    table = pa.table({"row": range(len(texts)), "text": [[text, "c"] for text in texts] if as_lists else texts})
    pq.write_table(table, tmp_path / "a.parquet", use_dictionary=False, write_batch_size=8)
    assert converted(tmp_path / "a.parquet").equals(pq.read_table(tmp_path / "a.parquet"))


def test_a_wide_table_goes_out_and_comes_in_through_scratch_files(tmp_path):
    rng = random.Random(3)
    rows = 600
    columns = {f"n{place}": pa.array(range(place, place + rows)) for place in range(1000)}
    columns["text"] = [rng.choice([None, "a", "b" * 20_000]) for _ in range(rows)]
    columns["items"] = [[{"a": row, "b": "x"}] * (row % 3) for row in range(rows)]
    keys = pa.array([row % 2 for row in range(rows)], pa.int8())
    columns["grade"] = pa.DictionaryArray.from_arrays(keys, ["low", "high", "top"], ordered=True)
    table = pa.table(columns)
    tatami.write(tmp_path / "a.tatami", table, row_group_rows=250)
    tatami.open(tmp_path / "a.tatami", **SMALL).export(tmp_path / "b.parquet")
    assert pq.read_table(tmp_path / "b.parquet").equals(table)
    assert converted(tmp_path / "b.parquet").equals(table)
