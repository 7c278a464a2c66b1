"""An embedder behind each interface, beside the vectors that the toy model is known to give."""

import json
import os
import signal
import subprocess
import threading
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest
import tatami
from test_mcp import connected
from toy_model import DIMENSIONS, serving_toy_model, vector_of

TATAMI = os.environ["TATAMI_BIN"]
TEXTS = ["the sea rises", "ocean liners", "a moon of Jupiter", None, "", *(f"filler w{n}" for n in range(295))]


@pytest.fixture
def endpoint():
    with serving_toy_model() as endpoint:
        yield endpoint


@pytest.fixture
def crawl(tmp_path):
    crawl = tatami.Collection(tmp_path / "crawl")
    crawl.add(pa.table({"id": range(len(TEXTS)), "text": TEXTS}), key="id", index="text")
    return crawl


@pytest.fixture
def embedded(crawl, endpoint):
    crawl.embed("v", "text", endpoint.url)
    endpoint.requests.clear()
    return crawl


def run(*arguments, status=0, **variables):
    command = [TATAMI, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)
    assert done.returncode == status, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()] if status == 0 else done.stderr


def embed(crawl, endpoint, *flags, **options):
    return run("collection", "embed", crawl.path, "v", "--from", "text", "--embedder", endpoint.url, *flags, **options)


def assert_has_every_vector(crawl, texts=TEXTS):
    expected = [np.float32(vector_of(text)).tolist() if text else None for text in texts]
    assert crawl.open().read(["v"])["v"].to_pylist() == expected
    crawl.open().verify()


def test_embed_gives_each_text_its_vector_and_later_only_new_rows(crawl, endpoint):
    assert embed(crawl, endpoint, TATAMI_EMBEDDER_KEY="secret")[0]["updated"] == 298
    assert_has_every_vector(crawl)
    assert max(len(request["input"]) for request in endpoint.requests) == 32
    assert {request["authorization"] for request in endpoint.requests} == {"Bearer secret"}
    [index] = crawl.open().inspect()["vectors"]
    assert (index["model"], index["dimensions"], index["metric"]) == ("toy-1", DIMENSIONS, "cosine")

    version = crawl.open().version
    assert embed(crawl, endpoint) == [{"updated": 0, "version": version}]
    crawl.add(pa.table({"id": [300], "text": ["lunar eclipse"]}))
    assert embed(crawl, endpoint, OPENAI_API_KEY="not for this server")[0]["updated"] == 1
    assert_has_every_vector(crawl, [*TEXTS, "lunar eclipse"])
    assert (endpoint.requests[-1]["model"], endpoint.requests[-1]["authorization"]) == ("toy-1", None)


def test_a_passing_failure_is_retried_and_a_lasting_one_keeps_the_work_done(crawl, endpoint):
    passing = [(429, {}), (500, {})]
    lasting = (402, {"error": {"message": "out of credit for secret"}})
    endpoint.refusal = lambda texts: passing.pop() if passing else lasting if "filler w200" in texts else None
    error = embed(crawl, endpoint, "--concurrency", 1, status=1, TATAMI_EMBEDDER_KEY="secret")
    assert "out of credit" in error and endpoint.url in error and "secret" not in error
    done = len(TEXTS) - crawl.open().read(["v"])["v"].null_count
    assert 100 < done < 205

    endpoint.refusal = lambda texts: None
    assert embed(crawl, endpoint)[0]["updated"] == 298 - done
    assert_has_every_vector(crawl)


def test_a_request_that_is_too_large_is_split_and_a_text_that_is_too_long_is_named(crawl, endpoint):
    endpoint.refusal = lambda texts: (413, {"error": "too long"}) if len("".join(texts)) > 15 else None
    error = embed(crawl, endpoint, status=1)
    assert '17 characters that starts "a moon of Jupiter"' in error and "--max-chars" in error
    embed(crawl, endpoint, "--max-chars", 15)
    assert_has_every_vector(crawl, [text and text[:15] for text in TEXTS])


def test_another_model_is_refused_before_anything_is_written(embedded, endpoint):
    embedded.add(pa.table({"id": [300], "text": ["new"]}))
    version = embedded.open().version
    search = ["search", embedded.path, "sea", "--embedder", endpoint.url]
    assert '"toy-1"' in embed(embedded, endpoint, "--model", "other", status=2)
    assert '"toy-1"' in run(*search, "--model", "other", status=2)
    endpoint.model = "toy-2"
    assert 'runs the model "toy-2"' in embed(embedded, endpoint, status=1)
    assert 'runs the model "toy-2"' in run(*search, status=1)
    endpoint.model, endpoint.dimensions = "toy-1", 8
    assert "8 dimensions" in embed(embedded, endpoint, status=1)
    assert "8 dimensions" in run(*search, status=2)
    assert embedded.open().version == version


def test_the_model_outlasts_a_new_index_and_a_copy_and_no_other_is_mixed_in(embedded, tmp_path):
    def models(source):
        return [index["model"] for index in tatami.open(source).inspect()["vectors"]]

    run("index", embedded.path, "--vector", "v:dot")
    run("convert", embedded.path, tmp_path / "copy.tatami", "--vector", "v")
    assert models(embedded.path) == models(tmp_path / "copy.tatami") == ["toy-1"]
    embedded.add(pa.table({"id": [300], "text": ["new"]}), vector="v:dot")

    other = tatami.Collection(tmp_path / "other")
    other.add(pa.table({"id": [400], "text": ["sea"]}))
    other.embed("v", "text", lambda texts: map(vector_of, texts), model="other")
    other.open().export(tmp_path / "other.tatami")
    for source in (other.path, tmp_path / "other.tatami"):
        assert '"toy-1" and "other"' in run("collection", "add", embedded.path, source, status=1)
    (tmp_path / "new").mkdir()
    both = [tmp_path / "copy.tatami", tmp_path / "other.tatami"]
    assert "cannot be compared" in run("collection", "add", tmp_path / "mixed", *both, status=1)
    assert "cannot be compared" in run("convert", tmp_path / "*.tatami", tmp_path / "new/both.tatami", status=1)
    assert "cannot be compared" in run("convert", *both, tmp_path / "new/both.tatami", status=1)
    run("convert", *both, tmp_path / "new/texts.tatami", "--columns", "id,text")
    run("convert", both[0], embedded.path, tmp_path / "new/twice.tatami", "--vector", "v")
    assert models(tmp_path / "new/twice.tatami") == ["toy-1"]
    for sources in ([other.path], [tmp_path / "other.tatami"], both):
        assert "cannot be compared" in run("collection", "merge", embedded.path, *sources, status=1)
    run("collection", "merge", embedded.path, other.path, "--columns", "text")
    assert "cannot be compared" in run("cat", *both, "-o", tmp_path / "new/both.tatami", status=1)
    for write in (embedded.add, embedded.merge):
        with pytest.raises(tatami.InputError, match="cannot be compared"):
            write(other.open())
    embedded.merge(other.open(), columns=["text"])


CHANGES = {
    "merge": lambda crawl: crawl.merge(pa.table({"id": [0, 1, 2], "body": ["lunar tide", TEXTS[1], None]})),
    "set": lambda crawl: crawl.set("body", "CASE id WHEN 0 THEN 'lunar tide' WHEN 2 THEN NULL ELSE body END"),
    "function": lambda crawl: crawl.set(
        "body",
        lambda batch: [{0: "lunar tide", 2: None}.get(id, TEXTS[id]) for id in batch["id"].to_pylist()],
        columns=["id"],
    ),
    "add": lambda crawl: crawl.add(pa.table({"id": [0, 1, 2], "body": ["lunar tide", TEXTS[1], None]}), missing="keep"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_text_that_changes_loses_its_vector_and_no_other_does(embedded, endpoint, change):
    embedded.rename("text", "body")
    embedded.rename("v", "vector")
    CHANGES[change](embedded)
    pages = embedded.open()
    pages.verify()
    assert sorted(pages.read(["id"], "vector IS NULL")["id"].to_pylist()) == [0, 2, 3, 4]
    assert pages.search(near=vector_of(TEXTS[0]), k=1)["id"].to_pylist() != [0]
    embedded.embed("vector", "body", endpoint.url)
    assert endpoint.embedded[-2:] == ["tatami", "lunar tide"]
    assert embedded.open().search(near=vector_of("lunar tide"), k=1)["id"].to_pylist() == [0]


def test_a_vector_stays_if_it_comes_with_its_text_or_its_text_does_not_change(embedded):
    vectors = pa.array([vector_of("new")], embedded.open().schema.field("v").type)
    embedded.merge(pa.table({"id": [0], "text": ["new"], "v": vectors}))
    embedded.add(pa.table({"id": [299], "stars": [5]}), missing="keep")
    assert_has_every_vector(embedded, ["new", *TEXTS[1:]])


def test_ctrl_c_commits_the_vectors_so_far(crawl, endpoint):
    is_stuck, may_end = threading.Event(), threading.Event()

    def stall(texts):
        if "filler w200" in texts:
            is_stuck.set()
            may_end.wait(60)
            return 400, {}

    endpoint.refusal = stall
    command = [TATAMI, "collection", "embed", crawl.path, "v", "--from", "text", "--concurrency", "1"]
    with subprocess.Popen([*command, "--embedder", endpoint.url], stderr=subprocess.PIPE, text=True) as job:
        assert is_stuck.wait(60)
        job.send_signal(signal.SIGINT)
        assert job.wait(30) == 1 and "interrupted" in job.stderr.read()
    may_end.set()
    assert len(TEXTS) - crawl.open().read(["v"])["v"].null_count == 128
    endpoint.refusal = lambda texts: None
    assert embed(crawl, endpoint)[0]["updated"] == 298 - 128
    assert_has_every_vector(crawl)


@pytest.mark.parametrize("flags", [[], ["--sort-key", "id"]])
def test_an_add_names_a_bad_vector_by_its_input_and_counts_from_one(tmp_path, flags):
    (tmp_path / "a.jsonl").write_text('{"id": 9, "v": [1, 0]}\n')
    (tmp_path / "b.jsonl").write_text('{"id": 8, "v": [1, 1]}\n{"id": 1, "v": [1, null]}\n')
    inputs = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    error = run("collection", "add", tmp_path / "c", *inputs, "--vector", "v", *flags, status=1)
    assert 'b.jsonl, new row 2, column "v": the vector holds a null' in error


def test_hits_leave_out_long_lists_of_floats_that_have_no_index(tmp_path):
    rows = {"text": ["sea", "moon"], "place": [[1.5, 2.5]] * 2, "v": [None, vector_of("moon")]}
    tatami.write(tmp_path / "a.tatami", rows, index="text")
    names = tatami.open(tmp_path / "a.tatami").search("moon").column_names
    assert "place" in names and "v" not in names


def test_a_bad_vector_is_refused_in_any_file_and_named_by_its_row(embedded):
    embedded.add(pa.table({"id": [300, 301, 302], "text": ["a", "b", "c"]}), no_merge=True)
    embedded.delete("id IN (7, 300)")
    version = embedded.open().version
    short = pa.table({"id": [302], "v": [[1.0, 2.0]]})
    for write in (embedded.merge, lambda rows: embedded.add(rows, missing="null")):
        with pytest.raises(tatami.InputError, match="2 dimensions, and the others have 32"):
            write(short)
    with pytest.raises(tatami.InputError, match="row 300.*all zeros"):
        embedded.merge(pa.table({"id": [302], "v": [[0.0] * DIMENSIONS]}))
    assert (embedded.open().version, embedded.open()[300]["id"]) == (version, 302)


def test_only_text_is_embedded_and_only_into_vectors(crawl, endpoint):
    with pytest.raises(ValueError, match="only text is embedded"):
        crawl.embed("v", "id", endpoint.url)
    with pytest.raises(ValueError, match="nope"):
        crawl.embed("v", "text", endpoint.url, where="nope = 1")
    assert endpoint.requests == []
    with pytest.raises(ValueError, match="text"):
        crawl.embed("text", "text", endpoint.url)
    assert crawl.open().version == 1


def test_a_function_is_an_embedder_too_and_its_exception_comes_out(crawl):
    def model(texts):
        return np.array([vector_of(text) for text in texts])

    crawl.embed("v:dot", "text", model, model="mine")
    assert_has_every_vector(crawl)
    pages = crawl.open()
    assert pages.search("ocean", embedder=model) == pages.search("ocean", near=vector_of("ocean"))
    with pytest.raises(ZeroDivisionError):
        pages.search("ocean", embedder=lambda texts: 1 / 0)


@pytest.mark.parametrize("retrieval", ["text", "vector", "hybrid"])
def test_every_interface_gives_the_hits_of_the_query_s_vector(embedded, endpoint, retrieval, tmp_path):
    pages = embedded.open()
    query = None if retrieval == "vector" else "ocean"
    near = None if retrieval == "text" else vector_of("ocean")
    expected = pages.search(query, 3, near=near)["id"].to_pylist()
    assert set(expected[:2]) == ({1} if retrieval == "text" else {0, 1})

    options = {"embedder": endpoint.url, "retrieval": retrieval}
    flags = ["--embedder", endpoint.url, "--retrieval", retrieval]
    assert pages.search("ocean", 3, **options)["id"].to_pylist() == expected
    assert pages.search_many(["ocean"] * 2, 3, **options)["_row"].to_pylist() == expected * 2
    assert [hit["id"] for hit in run("search", embedded.path, "ocean", "-k", 3, *flags)] == expected
    (tmp_path / "queries").write_text("moon\nocean\n")
    answers = run("search", embedded.path, "--queries", tmp_path / "queries", "-k", 3, *flags)
    assert [hit["_row"] for hit in answers[1]["hits"]] == expected
    arguments = f"'{embedded.path}', 'ocean', embedder => '{endpoint.url}', retrieval => '{retrieval}'"
    assert tatami.sql(f"SELECT id FROM search({arguments}) LIMIT 3")["id"].to_pylist() == expected
    with serving(embedded.path, endpoint) as ask:
        assert [hit["id"] for hit in ask(q="ocean", k=3, retrieval=retrieval)["results"]] == expected
    with connected(embedded.path, "--embedder", endpoint.url) as agent:
        hits = agent.ask("search", query="ocean", k=3, retrieval=retrieval)["hits"]
        assert [hit["row"]["id"] for hit in hits] == expected and "v" not in hits[0]["row"]
    assert (endpoint.requests == []) == (retrieval == "text")


def test_the_variable_changes_hits_but_no_count_and_no_source_without_vectors(crawl, endpoint):
    variable = {"TATAMI_EMBEDDER": endpoint.url}
    assert len(run("search", crawl.path, "ocean", **variable)) == 1
    assert "no column of vectors" in run("search", crawl.path, "ocean", "--embedder", endpoint.url, status=1)
    assert endpoint.requests == []
    run("collection", "embed", crawl.path, "v", "--from", "text", **variable)
    assert len(run("search", crawl.path, "ocean", **variable)) == 10
    assert run("search", crawl.path, "ocean", "--count", **variable) == [1]


def test_rows_with_no_text_index_are_ranked_by_vector_alone(endpoint, tmp_path):
    crawl = tatami.Collection(tmp_path / "crawl")
    crawl.add(pa.table({"id": range(len(TEXTS)), "text": TEXTS}))
    crawl.embed("v", "text", endpoint.url)
    expected = crawl.open().search(near=vector_of("lunar"), k=2)
    assert crawl.open().search("lunar", 2, embedder=endpoint.url) == expected
    assert [hit["id"] for hit in run("search", crawl.path, "lunar", "-k", 2, "--embedder", endpoint.url)] == expected[
        "id"
    ].to_pylist()
    with serving(crawl.path, endpoint) as ask:
        assert [hit["id"] for hit in ask(q="lunar", k=2)["results"]] == expected["id"].to_pylist()


def test_sql_takes_a_list_and_without_a_limit_ranks_every_row(embedded):
    search = f"search('{embedded.path}', near => {vector_of('sea')})"
    vectors = np.array([vector_of(text) for text in TEXTS if text])
    cosines = vectors @ vector_of("sea") / np.linalg.norm(vectors, axis=1) / np.linalg.norm(vector_of("sea"))
    scores = tatami.sql(f"SELECT _score FROM {search}")["_score"].to_pylist()
    assert scores == pytest.approx(sorted(cosines, reverse=True), abs=1e-5)
    counted = tatami.sql(f"SELECT count(*) AS n, count(*) FILTER (WHERE _score > 0.5) AS near FROM {search}")
    assert counted.to_pylist() == [{"n": 298, "near": sum(cosines > 0.5)}]


def test_a_server_asks_once_for_a_query_and_no_client_chooses_the_embedder(embedded, endpoint):
    with serving(embedded.path, endpoint) as ask:
        assert (
            ask(q="ocean", k=2)["results"] + ask(q="ocean", k=2, offset=2)["results"] == ask(q="ocean", k=4)["results"]
        )
        assert len(endpoint.requests) == 1
        assert ask(q="sea", embedder=endpoint.url)["status"] == 400
        endpoint.refusal = lambda texts: (404, {"error": "no such model"})
        refused = ask(q="sea")
        assert refused["status"] == 502 and "127.0.0.1" not in str(refused)
        assert len(ask(q="sea", retrieval="text")["results"]) == 1


@contextmanager
def serving(source, endpoint):
    command = [TATAMI, "serve", source, "--addr", "127.0.0.1:0", "--embedder", endpoint.url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        url = server.stderr.readline().split()[-1]

        def ask(**parameters):
            try:
                return json.load(urllib.request.urlopen(f"{url}search?{urllib.parse.urlencode(parameters)}"))
            except urllib.error.HTTPError as error:
                return {"status": error.code, **json.load(error)}

        try:
            yield ask
        finally:
            server.terminate()
