"""A client that is generated from the server's OpenAPI document can call it."""

import importlib
import json
import os
import re
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

TATAMI = os.environ["TATAMI_BIN"]
TOKEN = "dummy-token"
TITLES = ["Write ahead logging", "Zone maps", "Zone maps and filters"]


@pytest.fixture(scope="module")
def url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    path = tmp_path_factory.mktemp("served") / "notes.tatami"
    rows = [{"id": n, "lang": ["en", "de", None][n % 3], "title": TITLES[n % 3]} for n in range(30)]
    lines = "".join(f"{json.dumps(row)}\n" for row in rows)
    subprocess.run(
        [TATAMI, "convert", "-", path, "--index", "title", "--sort-key", "id"], input=lines, text=True, check=True
    )
    command = [TATAMI, "serve", path, "--addr", "127.0.0.1:0", "--timeout", "20s", "--max-stale", "60s"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"TATAMI_TOKEN": TOKEN}
    ) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def client(url: str, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Any]:
    folder: Path = tmp_path_factory.mktemp("generated")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/openapi.json") as reply:
        (folder / "openapi.json").write_bytes(reply.read())
    (folder / "config.json").write_text(json.dumps({"post_hooks": []}))
    generate = [sys.executable, "-m", "openapi_python_client", "generate", "--path", "openapi.json", "--meta", "none"]
    flags = ["--config", "config.json", "--output-path", "tatami_client", "--fail-on-warning"]
    subprocess.run(generate + flags, cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        options = {"raise_on_unexpected_status": True, "httpx_args": {"trust_env": False}}
        with generated("client").AuthenticatedClient(url, token=TOKEN, **options) as client:
            yield client


def generated(module: str) -> ModuleType:
    return importlib.import_module(f"tatami_client.{module}")


def test_a_search_comes_back_as_typed_objects(client: Any) -> None:
    answer = generated("api.data.search").sync(client=client, q="zone", k=2, count=True, facet="lang", histogram="id")
    assert (answer.total, answer.suggestion, answer.results[0]["title"]) == (20, None, "Zone maps")
    assert {facet.value: facet.count for facet in answer.facets} == {"de": 10, None: 10}
    assert sum(answer.histograms[0].counts) == 20
    assert generated("api.data.search").sync(client=client, q="wirte").suggestion == "write"


def test_one_search_or_a_batch_is_posted(client: Any) -> None:
    post = generated("api.data.post_search").sync
    search = generated("models").Search
    newest = search(sort="id:desc", columns=["id"], k=2)
    assert [row["id"] for row in post(client=client, body=newest).results] == [29, 28]
    answers = post(client=client, body=[search(q="zone", count=True), search(q="logging", count=True)])
    assert [answer.total for answer in answers] == [20, 10]
    assert "lnag" in post(client=client, body=search(facet=["lnag"])).error


def test_the_other_routes_are_called_too(client: Any) -> None:
    found = generated("api.data.get").sync(client=client, key=["4", "99"])
    assert ([row["id"] for row in found.results], found.missing) == ([4], ["99"])
    assert generated("api.data.rows").sync(client=client, where="lang = 'en'", count=True).total == 10
    assert generated("api.status.stats").sync(client=client).index[0].name == "title"
    assert generated("api.status.health").sync(client=client).status == "ok"
    assert "tatami_rows 30" in generated("api.status.metrics").sync(client=client)
