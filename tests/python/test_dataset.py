import concurrent.futures
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tatami


def same(ours, theirs):
    """repr tells the zeros apart and equates NaNs."""
    return ours.schema == theirs.schema and repr(ours.to_pylist()) == repr(theirs.to_pylist())


def ids(rows):
    return rows["id"].to_pylist()


def test_rows_read_back(pages, table):
    assert len(pages) == 1000
    assert same(pages.read(), table)
    assert same(pages.scan().read_all(), table)
    assert pages.read(["id", "_row"], "meta.depth = 2", limit=2).to_pydict() == {"id": [2, 7], "_row": [2, 7]}
    assert len(set(ids(pages.read(sample=10, seed=3)))) == 10
    assert pages.count(where="id < 7") == 7


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame, pl.DataFrame, lambda rows: duckdb.from_arrow(pa.table(rows))])
def test_any_arrow_stream_is_written_and_sorted(make, tmp_path):
    written = tatami.write(tmp_path / "a.tatami", make({"id": [2, 1], "text": ["b", "a"]}), sort_key="id", index="auto")
    assert written == (2, (tmp_path / "a.tatami").stat().st_size)
    assert tatami.open(tmp_path / "a.tatami").search("b", columns=["id"]).select(["_row", "id"]).to_pylist() == [
        {"_row": 1, "id": 2}
    ]


def test_take_and_get_keep_the_order_given(pages, table):
    for rows in [[17, 5, 17], np.array([17, 5, 17]), pa.array([17, 5, 17]), iter([17, 5, 17])]:
        assert same(pages.take(rows), table.take([17, 5, 17]))
    assert same(pages.take([]), table.slice(0, 0))
    assert ids(pages.get(["https://a.example/0009", "absent", "https://a.example/0001"])) == [9, 1]
    assert ids(pages.get([7, 2**70, 3], by="id", columns=["id"])) == [7, 3]
    assert ids(pages.get(table["at"].slice(4, 2), by="at")) == [4, 5]
    assert pages.get([]).num_rows == 0
    assert ids(pages.get(7, by="id")) == [7]


def test_shards_are_even_and_cover_every_row(pages):
    shards = [ids(pages.scan(["id"], shard=(rank, 3)).read_all()) for rank in range(3)]
    assert [len(shard) for shard in shards] == [334, 333, 333]
    assert [row for shard in shards for row in shard] == list(range(1000))


def test_search_agrees_with_the_command(pages, table):
    command = [
        sys.executable,
        "-m",
        "tatami",
        "search",
        pages.source,
        "oak elm",
        "--where",
        "lang = 'de'",
        "--b",
        "0.3",
    ]
    expected = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    hits = pages.search("oak elm", where="lang = 'de'", b=0.3)
    assert hits.column_names == list(expected[0])
    assert hits["_snippet"].to_pylist() == [hit["_snippet"] for hit in expected]
    assert pages.count("oak elm", match="phrase") == sum("oak elm" in body for body in table["body"].to_pylist())
    many = pages.search_many(["oak", "walnut", "elm"], k=2)
    assert many["_query"].to_pylist() == [0, 0, 2, 2]
    assert many["_row"].to_pylist()[2:] == pages.search("elm", 2)["_row"].to_pylist()


def test_explained_words_add_up_to_the_score(pages):
    hits = pages.search("Oak elm", 5, columns=[], explain=True, k1=2)
    assert hits.column_names == ["_score", "_row", "_explain"]
    for hit in hits.to_pylist():
        assert hit["_explain"]["query"] == "oak elm"
        assert sum(word["score"] for word in hit["_explain"]["words"]) == pytest.approx(hit["_score"])
    assert pages.search_many(["Oak elm"], 5, explain=True, k1=2).drop_columns("_query") == hits
    assert pages.search("oak", columns=[], explain=None, offset=None) == pages.search("oak", columns=[])


def test_convert_index_and_export(table, tmp_path):
    pq.write_table(table, tmp_path / "in.parquet")
    path = tmp_path / "a.tatami"
    assert tatami.convert(tmp_path / "in.parquet", path, where="id < 10").rows == 10
    tatami.index(path, ["body"], stem="english")
    dataset = tatami.open(path)
    dataset.verify()
    assert dataset.count("oaks") == sum("oak" in body for body in table["body"].to_pylist()[:10])
    dataset.export(tmp_path / "out.parquet")
    assert same(pq.read_table(tmp_path / "out.parquet"), table.slice(0, 10))


def test_csv_options_reach_the_reader(tmp_path):
    (tmp_path / "in.csv").write_text('a,b\n"x,1\n,\ny,2\n')
    tatami.convert(tmp_path / "in.csv", tmp_path / "a.tatami", no_quotes=True, empty_rows="skip")
    assert tatami.open(tmp_path / "a.tatami").read().to_pydict() == {"a": ['"x', "y"], "b": [1, 2]}


def test_errors_are_ordinary_exceptions(pages, table, tmp_path):
    (tmp_path / "cut.tatami").write_bytes(open(pages.source, "rb").read()[:-9])  # noqa: SIM115
    for kind, words, call in [
        (FileNotFoundError, "absent", lambda: tatami.open(tmp_path / "absent.tatami")),
        (tatami.CorruptError, "cut.tatami", lambda: tatami.open(tmp_path / "cut.tatami")),
        (FileExistsError, "force", lambda: tatami.write(pages.source, table)),
        (ValueError, "title", lambda: pages.read(["titel"])),
        (ValueError, "shard", lambda: pages.scan(shard=(2, 2))),
        (IndexError, "1000", lambda: pages.take([1000])),
        (IndexError, "-1", lambda: pages[-1001]),
        (TypeError, "sortkey", lambda: tatami.write(tmp_path / "b.tatami", table, sortkey="id")),
        (TypeError, "wher", lambda: pages.count(wher="id < 7")),
        (TypeError, "not int", lambda: tatami.sql("SELECT * FROM t", {"t": 5})),
        (TypeError, "threads", lambda: tatami.open(pages.source, threads="two")),
    ]:
        with pytest.raises(kind, match=words):
            call()
    assert os.listdir(tmp_path) == ["cut.tatami"]


def test_ctrl_c_stops_a_write_and_leaves_nothing(table, tmp_path):
    def slow_rows():
        yield from table.to_batches()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        for _ in range(6000):
            time.sleep(0.01)
            yield table.to_batches()[0].slice(0, 1)

    # A process that was started in the background ignores SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        tatami.write(tmp_path / "a.tatami", pa.RecordBatchReader.from_batches(table.schema, slow_rows()))
    assert os.listdir(tmp_path) == []


def test_the_command_does_not_import_pyarrow():
    script = "import sys, tatami.__main__; print('pyarrow' in sys.modules, callable(tatami.open))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]
    assert all(hasattr(tatami, name) for name in dir(tatami))


def test_the_stubs_describe_the_extension(tmp_path):
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "tatami._native"], cwd=tmp_path, check=True)


def test_a_path_through_a_link_means_what_it_does_to_the_system(table, tmp_path):
    (tmp_path / "real/inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "real/inner")
    tatami.write(tmp_path / "a.tatami", table.slice(0, 1))
    tatami.write(tmp_path / "link/../a.tatami", table)
    assert len(tatami.open(tmp_path / "link/../a.tatami")) == 1000


def test_threads_share_a_dataset(pages):
    def work(n):
        return ids(pages.take([n])), pages.count("oak", f"id < {n}"), ids(pages.scan(["id"], f"id = {n}").read_all())

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(0, 1000, 20))) == list(map(work, range(0, 1000, 20)))


def load(dataset, rows, results):
    results.put(([dataset[row]["id"] for row in rows], dataset.read().num_rows, dataset.count("oak")))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_dataset_works_in_a_data_loader_s_workers(pages, start):
    expected = ([5, 999], pages.read().num_rows, pages.count("oak"))
    context = multiprocessing.get_context(start)
    results = context.Queue()
    worker = context.Process(target=load, args=(pages, [5, -1], results))
    worker.start()
    assert results.get(timeout=60) == expected
    worker.join()


def test_a_pickle_refuses_a_file_that_was_replaced(table, tmp_path):
    tatami.write(tmp_path / "a.tatami", table)
    pickled = pickle.dumps(tatami.open(tmp_path / "a.tatami"))
    assert pickle.loads(pickled)[3]["id"] == 3
    tatami.write(tmp_path / "a.tatami", table.sort_by([("id", "descending")]), force=True)
    with pytest.raises(tatami.CorruptError, match="changed"):
        pickle.loads(pickled)


def test_the_repr_lists_columns_as_text(tmp_path):
    tatami.write(tmp_path / "a.tatami", pa.table({"<script>": [1]}))
    dataset = tatami.open(tmp_path / "a.tatami")
    assert repr(dataset).endswith("1 row, 1 file\n  <script>: int64")
    assert "<th>&lt;script&gt;</th>" in dataset._repr_html_()


def test_sql_gives_duckdb_s_answer(pages, table):
    query = "SELECT title, count(*) AS n FROM {} WHERE lang = 'de' GROUP BY title ORDER BY title"
    expected = duckdb.sql(query.format('"table"')).fetchall()
    for answer in [tatami.sql(query.format(f"'{pages.source}'")), tatami.sql(query.format("p"), {"p": pages})]:
        assert [tuple(row.values()) for row in answer.to_pylist()] == expected
    hits = tatami.sql("SELECT _score, _row, id FROM search('p', 'oak') LIMIT 5", {"p": pages})
    assert hits.to_pylist() == pages.search("oak", 5, columns=["id"]).to_pylist()
    with pytest.raises(ValueError, match="titel"):
        tatami.sql("SELECT titel FROM p", {"p": pages})


def test_a_mask_is_not_taken_for_row_numbers(tmp_path):
    tatami.write(tmp_path / "a.tatami", pa.table({"n": [5, 6, 7]}))
    dataset = tatami.open(tmp_path / "a.tatami")
    for mask in [True, False, True], pa.array([True, False, True]):
        with pytest.raises(TypeError, match="mask"):
            dataset.take(mask)
    assert dataset.take(iter([2, 0]))["n"].to_pylist() == [7, 5]


def test_a_count_of_rows_like_one_needs_no_query(tmp_path):
    tatami.write(tmp_path / "a.tatami", pa.table({"text": ["moon tide", "fish", "moon", "tide"]}), index="text")
    assert tatami.open(tmp_path / "a.tatami").count(like_row=0) == 2
