import json
import os
import signal
import socket
import time
import urllib.error
import urllib.parse
import urllib.request

import pyarrow as pa
import pytest
import ray
import tatami
import tatami.ray
from tatami.ray._shard import Shard, Version
from test_cluster import pages

TOKEN = "dummy-token"


def add(collection, start):
    collection.add(pa.Table.from_pylist(pages(range(start, start + 100))), index="body", key="id", no_merge=True)


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    collection = tatami.Collection(tmp_path_factory.mktemp("served") / "crawl")
    for start in range(0, 1200, 100):
        add(collection, start)
    collection.delete("id BETWEEN 100 AND 120")
    return collection


@pytest.fixture(scope="module")
def url(collection):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serving = tatami.ray.serve(collection.open().source, shards=2, addr=f"127.0.0.1:{port}", token=TOKEN, timeout=20)
    yield serving.url
    serving.stop()
    ray.serve.shutdown()


def get(url, path, headers=None, **parameters):
    headers = {"Authorization": f"Bearer {TOKEN}"} if headers is None else headers
    return send(urllib.request.Request(f"{url}{path}?{urllib.parse.urlencode(parameters)}", headers=headers))


def post(url, searches, content_type="application/json"):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": content_type}
    return send(urllib.request.Request(f"{url}search", json.dumps(searches).encode(), headers))


def send(request):
    try:
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        body = reply.read()
        return reply.status, json.loads(body) if "json" in reply.headers.get("Content-Type", "") else body


def assert_ranks_as_one_machine(url, dataset, query, **options):
    status, answer = get(url, "search", q=query, columns="id", count="true", **options)
    assert status == 200, answer
    expected = dataset.search(query, columns=["id"], **options)
    assert pa.Table.from_pylist(answer["results"], expected.schema) == expected
    assert answer["total"] == dataset.count(query, where=options.get("where"))


def test_rankings_and_counts_are_those_of_one_machine(url, collection):
    for query in ["oak", "+ash elm -yew", '"pine fir" c*', "walnut"]:
        for options in [{}, {"k": 40, "offset": 7, "b": 0.3}, {"where": "even AND _row > 50"}]:
            assert_ranks_as_one_machine(url, collection.open(), query, **options)


def test_the_routes_and_the_rules_of_access_are_the_servers(url):
    assert get(url, "search", {}, q="oak")[0] == 401
    assert get(url, "search", {"Authorization": f"Bearer {TOKEN}", "Host": "elsewhere.test"}, q="oak")[0] == 403
    assert get(url, "healthz", {}) == (200, {"status": "ok"})
    assert b"<html" in get(url, "", {})[1]
    assert "<mark>oak</mark>" in get(url, "search", q="oak")[1]["results"][0]["_snippet"]
    assert [row["id"] for row in get(url, "get", key=7)[1]["results"]] == [7]
    status, answer = get(url, "search", q="oak", where="evn")
    assert status == 400 and "evn" in answer["error"] and "crawl" not in json.dumps(answer)


def test_a_posted_batch_is_counted_sorted_and_mended_as_on_one_machine(url, collection):
    matches = collection.open().search("oak", k=10_000, columns=["id", "even"]).to_pylist()
    searches = [{"q": "oak", "facet": ["even"], "histogram": ["id"], "sort": "id:desc"}, {"q": "cedra"}]
    status, (counted, misspelt) = post(url, searches)
    assert status == 200
    evens = [row["even"] for row in matches]
    assert {row["value"]: row["count"] for row in counted["facets"]} == {it: evens.count(it) for it in set(evens)}
    assert sum(counted["histograms"][0]["counts"]) == len(matches)
    assert [row["id"] for row in counted["results"]] == sorted((row["id"] for row in matches), reverse=True)[:10]
    assert misspelt["suggestion"] == "cedar"
    assert post(url, {"q": "oak"}, "text/plain")[0] == 415
    assert post(url, {"q": "oak", "_padding": " " * 263_000})[0] == 413


def test_an_address_beyond_loopback_needs_a_token(collection, monkeypatch):
    monkeypatch.delenv("TATAMI_TOKEN", raising=False)
    with pytest.raises(ValueError, match="needs a token"):
        tatami.ray.serve(collection.open().source, addr="0.0.0.0:8080")


def test_a_model_needs_an_embedder(collection):
    with pytest.raises(ValueError, match="model needs an embedder"):
        tatami.ray.serve(collection.open().source, model="small")


def test_it_follows_new_versions_and_purges(url, collection):
    add(collection, 1200)
    collection.delete("id = 7", purge=True)
    latest = collection.open()
    deadline = time.monotonic() + 30
    while get(url, "stats")[1]["version"] != latest.version:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert_ranks_as_one_machine(url, latest, "oak birch", k=100)
    assert get(url, "search", q="ash birch cedar elm fir oak pine yew", where="id = 7")[1]["results"] == []


def test_a_lost_shard_gives_the_whole_answer_or_an_error(url, collection):
    # The cluster is this test's own, and so are its actors' processes.
    actors = ray._private.state.actors().values()
    shards = [actor["Pid"] for actor in actors if actor["ActorClassName"] == "Shard" and actor["State"] == "ALIVE"]
    assert len(shards) == 2
    os.kill(shards[0], signal.SIGKILL)
    status, answer = get(url, "search", q="oak", count="true")
    assert status in (500, 504) or answer["total"] == collection.open().count("oak")
    assert_ranks_as_one_machine(url, collection.open(), "oak")


def test_only_the_files_that_changed_move(tmp_path):
    collection = tatami.Collection(tmp_path / "crawl")
    shards = [Shard(str(tmp_path / "crawl"), number, 3, {}) for number in range(3)]
    held = [set(), set(), set()]
    for start in range(0, 800, 100):
        add(collection, start)
        dataset = collection.open()
        now = [set(shard.prepare(Version(dataset.version, dataset._native.fingerprint()))) for shard in shards]
        assert sorted(file for files in now for file in files) == sorted(dataset.files)
        assert all(before <= after for before, after in zip(held, now, strict=True))
        held = now
