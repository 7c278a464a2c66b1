"""Each job as requests on one connection to a running server."""

import http.client
import itertools
import json
import re
import subprocess
import urllib.parse
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from case import FEW, FILTER, Case, Jobs, checksum

MAX_K = 1_000_000
#: The most searches that a server takes in one request.
MAX_BATCH = 100


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def get(self, route: str, **parameters: object) -> Any:
        self.connection.request("GET", f"/{route}?{urllib.parse.urlencode(parameters, doseq=True)}")
        return self.answer()

    def post(self, search: object) -> Any:
        self.connection.request("POST", "/search", json.dumps(search), {"Content-Type": "application/json"})
        return self.answer()

    def answer(self) -> Any:
        answer = json.load(self.connection.getresponse())
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer


@contextmanager
def served(source: str, binary: Path) -> Iterator[Client]:
    command = [binary, "serve", source, "--addr", "127.0.0.1:0", "--timeout", "60s", "--max-k", str(MAX_K)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield Client(int(next(port for line in server.stderr for port in re.findall(r"127\.0\.0\.1:(\d+)", line))))
        finally:
            server.terminate()


@contextmanager
def jobs(case: Case, binary: Path) -> Iterator[Jobs]:
    """Those of each file that is there, so that no job waits for its server to start."""
    found: Jobs = {}
    with ExitStack() as servers:
        if case.shape.slow_s3 or Path(case.source).exists():
            found |= source_jobs(servers.enter_context(served(case.source, binary)), case)
        if Path(part := case.input("part.tatami")).exists():
            found |= vector_jobs(servers.enter_context(served(part, binary)), case)
        yield found


def hits(answers: Iterable[Any]) -> int:
    return checksum(hit["_row"] for answer in answers for hit in answer["results"])


def source_jobs(client: Client, case: Case) -> Jobs:
    def search(queries: list[str], columns: str = "_row", **options: object) -> int:
        return hits(client.get("search", q=query, columns=columns, **options) for query in queries)

    def batch() -> int:
        searches = [{"q": query, "columns": ["_row"]} for query in case.queries]
        return sum(hits(client.post(searches[at : at + MAX_BATCH])) for at in range(0, len(searches), MAX_BATCH))

    def facets(query: str) -> int:
        return sum(facet["count"] for facet in client.get("search", q=query, k=0, facet="label")["facets"])

    return {
        "search": lambda: search(case.queries),
        "count": lambda: sum(client.get("search", q=query, k=0, count="true")["total"] for query in case.queries),
        "batch": batch,
        "fuzzy": lambda: search(case.fuzzy_queries),
        "near": lambda: search(case.near_queries),
        "facets": lambda: sum(map(facets, case.queries)),
        "sorted": lambda: search(case.queries, sort="score:desc"),
        "distinct": lambda: search(case.queries, distinct="title"),
        "similar": lambda: hits(client.get("search", like=key, columns="_row") for key in case.keys),
        "snippets": lambda: search(case.queries[:FEW], "url,_snippet"),
        "filter": lambda: len(client.get("rows", where=FILTER, columns="url,title", k=MAX_K)["results"]),
        "get": lambda: len(client.get("get", key=case.keys)["results"]),
        "take": lambda: len(client.get("get", by="_row", key=case.rows)["results"]),
    }


def vector_jobs(client: Client, case: Case) -> Jobs:
    def nearest(queries: Iterable[str | None], **options: object) -> int:
        searches = zip(queries, case.vectors, strict=False)
        return hits(client.post({"q": q, "near": near, "columns": ["_row"], **options}) for q, near in searches)

    return {
        "nearest": lambda: nearest(itertools.repeat(None)),
        "exact nearest": lambda: nearest(itertools.repeat(None), exact=True),
        "hybrid": lambda: nearest(case.queries),
    }
