import json
import os
import random
import signal
import threading
import time
import uuid
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pytest
import ray
import tatami
import tatami.ray
from ray.data.expressions import col
from tatami.ray._read import TatamiDatasource
from toy_model import vector_of

WORDS = ["ash", "birch", "cedar", "elm", "fir", "oak", "pine", "yew"]


def pages(ids):
    rng = random.Random(ids[0])
    return [
        {"id": n, "even": n % 2 == 0, "body": " ".join(rng.choices(WORDS, k=rng.randint(3, 9 + n // 50)))} for n in ids
    ]


def write_inputs(folder, count):
    for number in range(count):
        (folder / f"part={number}").mkdir(parents=True)
        rows = pages(range(number * 100, number * 100 + 100))
        (folder / f"part={number}/rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def ids_of(source):
    return tatami.open(source).read(["id"])["id"].to_pylist()


@pytest.fixture(params=["disk", "s3"])
def target(request, tmp_path):
    if request.param == "disk":
        return str(tmp_path / "crawl")
    if "TATAMI_TEST_S3" not in os.environ:
        pytest.skip("there is no S3 server")
    return f"{os.environ['TATAMI_TEST_S3']}/{uuid.uuid4()}"


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    collection = tatami.Collection(tmp_path_factory.mktemp("crawl") / "crawl")
    for start in (0, 300, 600):
        collection.add(pa.Table.from_pylist(pages(range(start, start + 300))), index="body", key="id")
    collection.delete("id BETWEEN 100 AND 120")
    return collection.open()


def test_workers_evaluate_functions(crawl):
    where = "word_count(body) > 5 AND hash(id) % 2 = 0"
    assert 0 < tatami.ray.read(crawl.source, where=where).count() == crawl.count(where=where) < len(crawl)


def test_read_pushes_down_and_gives_the_same_rows(crawl):
    assert tatami.ray.read(crawl).count() == len(crawl)
    assert tatami.ray.read(crawl, where="id > 500").count() == 399
    assert tatami.ray.read(crawl).filter(expr=col("id") > 500).count() == 399
    rows = tatami.ray.read(crawl.source, where="id < 3 OR id > 500").filter(expr=col("even") & (col("id") < 700))
    expected = crawl.read(["id"], "(id < 3 OR id > 500) AND even AND id < 700").to_pylist()
    assert rows.select_columns(["id"]).sort("id").take_all() == expected

    source = TatamiDatasource(crawl, None, None).apply_predicate(col("id") == 7).apply_projection({"even": "even"})
    assert [block.to_pylist() for task in source.get_read_tasks(2) for block in task()] == [[{"even": False}]]


@pytest.mark.parametrize(
    "options",
    [{}, {"where": "even AND _row > 50", "columns": None, "offset": 3, "b": 0.2}, {"match": "all", "explain": True}],
)
def test_search_equals_the_one_machine_answer(crawl, options):
    queries = ["oak", "ash -elm", '"fir pine" yew', "ce*", "walnut"]
    assert tatami.ray.search(crawl.source, queries, 20, **options) == crawl.search_many(queries, 20, **options)


def test_search_fails_whole_when_a_file_cannot_be_read(tmp_path):
    collection = tatami.Collection(tmp_path / "crawl")
    for start in (0, 100):
        collection.add(pa.Table.from_pylist(pages(range(start, start + 100))), index="body")
    os.remove(collection.open().files[1])
    with pytest.raises(FileNotFoundError):
        tatami.ray.search(collection.path, "oak")


def test_a_worker_killed_in_mid_write_loses_and_duplicates_no_row(target, tmp_path, monkeypatch):
    class Dying(tatami.ray._write.TatamiDatasink):
        def write(self, blocks, ctx):
            staged = super().write(blocks, ctx)
            if ctx.task_idx == 1 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return staged

    monkeypatch.setattr(tatami.ray._write, "TatamiDatasink", Dying)
    blocks = ray.data.from_arrow([pa.Table.from_pylist(pages(range(n, n + 100))) for n in (0, 100, 200)])
    assert tatami.ray.write(blocks, target, index="auto")[:4] == (1, 300, 0, [])
    assert (tmp_path / "died").exists()
    assert sorted(ids_of(target)) == list(range(300))
    assert tatami.ray.search(target, "oak") == tatami.open(target).search_many(["oak"])
    tatami.open(target).verify()


def test_write_keeps_the_order_of_rows_when_a_block_is_late(tmp_path):
    def first_is_late(block):
        time.sleep(2 * (block["id"][0].as_py() == 0))
        return block

    blocks = ray.data.from_arrow([pa.table({"id": [n], "key": [n // 2]}) for n in range(4)])
    # With other resources than the write's, Ray runs the two as separate steps.
    late = blocks.map_batches(first_is_late, batch_format="pyarrow", batch_size=None, num_cpus=0.5)
    tatami.ray.write(late, tmp_path / "crawl", key="key")
    assert ids_of(tmp_path / "crawl") == [1, 3]
    assert tatami.ray.write(blocks.filter(expr=col("id") > 9), tmp_path / "crawl").rows == 0


def test_no_merge_reaches_the_driver_s_commit(tmp_path):
    blocks = ray.data.from_arrow([pa.table({"id": [n]}) for n in range(12)])
    tatami.ray.write(blocks, tmp_path / "merged")
    tatami.ray.write(blocks, tmp_path / "apart", no_merge=True)
    assert len(tatami.open(tmp_path / "merged").files) < len(tatami.open(tmp_path / "apart").files) == 12


def test_convert_resumes_after_a_failure(target, tmp_path):
    write_inputs(tmp_path / "in", 4)
    last = tmp_path / "in/part=3/rows.jsonl"
    whole = last.read_text()
    last.write_text(whole[:-20])
    with pytest.raises(tatami.InputError, match="line 100"):
        tatami.ray.convert(tmp_path / "in", target, index="auto")
    assert ids_of(target) == list(range(200))

    last.write_text(whole)
    added = tatami.ray.convert(tmp_path / "in", target, index="auto")
    assert (added.rows, len(added.skipped)) == (200, 2)
    assert ids_of(target) == list(range(400))
    assert [str(part) for part in tatami.open(target).take([0, 399])["part"].to_pylist()] == ["0", "3"]
    assert tatami.ray.convert(tmp_path / "in", target)[:2] == (added.version, 0)


def test_workers_read_signed_urls(tmp_path):
    class Signed(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.directory = tmp_path
            return super().do_GET() if self.path.endswith("?sig=secret") else self.send_error(403)

    write_inputs(tmp_path, 2)
    with ThreadingHTTPServer(("127.0.0.1", 0), Signed) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        inputs = [f"{site}/part={number}/rows.jsonl" for number in range(2)]
        signed = [f"{url}?sig=secret" for url in inputs]
        assert tatami.ray.convert(signed, tmp_path / "crawl", index="auto").rows == 200
        assert tatami.ray.convert(signed, tmp_path / "crawl", index="auto").skipped == inputs
        assert tatami.ray.read(f"{site}/crawl?sig=secret").sum("id") == sum(range(200))
        server.shutdown()


def test_a_backfill_resumes_after_a_failure_and_a_compaction(target, tmp_path):
    crawl = tatami.Collection(target)
    for start in range(0, 400, 100):
        crawl.add(pa.Table.from_pylist(pages(range(start, start + 100))), key="id", no_merge=True)
    broken = tmp_path / "broken"
    broken.touch()

    def count_words(batch):
        if broken.exists() and batch["id"][0].as_py() == 200:
            raise ZeroDivisionError("the model fell over")
        return [len(body.split()) for body in batch["body"].to_pylist()]

    with pytest.raises(ZeroDivisionError):
        tatami.ray.set(target, "words", count_words, columns=["id", "body"])
    left = crawl.open().read(["words"])["words"].null_count
    assert left in (100, 200)
    broken.unlink()
    crawl.add(pa.Table.from_pylist(pages(range(400, 450))))
    crawl.compact()
    assert tatami.ray.set(crawl, "words", count_words, columns=["id", "body"]).rows == left + 50
    rows = crawl.open().read().to_pylist()
    assert [row["words"] for row in rows] == [len(row["body"].split()) for row in rows]


def test_a_search_by_vector_equals_the_one_machine_answer(tmp_path):
    def model(texts):
        return [vector_of(text) for text in texts]

    crawl = tatami.Collection(tmp_path / "crawl")
    for start in (0, 300, 600):
        crawl.add(pa.Table.from_pylist(pages(range(start, start + 300))), index="body", no_merge=True)
    crawl.embed("v", "body", model)
    dataset, queries = crawl.open(), ["oak", "ash elm elm"]
    for options in ({"embedder": model, "explain": True}, {"near": model(queries), "where": "even", "offset": 2}):
        assert tatami.ray.search(dataset, queries, **options) == dataset.search_many(queries, **options)
    assert tatami.ray.search(dataset, near=model(queries)) == dataset.search_many(near=model(queries))
