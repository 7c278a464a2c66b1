"""Each job as requests on one connection to a running server."""

import http.client
import json
import re
import subprocess
import urllib.parse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from case import FILTER, SNIPPET_QUERIES, Case, Jobs

MAX_K = 1_000_000


@contextmanager
def jobs(case: Case, binary: Path) -> Iterator[Jobs]:
    command = [binary, "serve", case.source, "--addr", "127.0.0.1:0", "--timeout", "60s", "--max-k", str(MAX_K)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(found for line in server.stderr for found in re.findall(r"127\.0\.0\.1:(\d+)", line))
            yield jobs_on(http.client.HTTPConnection("127.0.0.1", int(port)), case)
        finally:
            server.terminate()


def jobs_on(connection: http.client.HTTPConnection, case: Case) -> Jobs:
    def get(route: str, **parameters: object) -> Any:
        connection.request("GET", f"/{route}?{urllib.parse.urlencode(parameters, doseq=True)}")
        answer = json.load(connection.getresponse())
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer

    def search(queries: list[str], columns: str) -> int:
        return sum(len(get("search", q=query, columns=columns)["results"]) for query in queries)

    return {
        "filter": lambda: len(get("rows", where=FILTER, columns="url,title", k=MAX_K)["results"]),
        "get": lambda: len(get("get", key=case.keys)["results"]),
        "take": lambda: len(get("get", by="_row", key=case.rows)["results"]),
        "search": lambda: search(case.queries, "_row"),
        "count": lambda: sum(get("search", q=query, k=0, count="true")["total"] for query in case.queries),
        "snippets": lambda: search(case.queries[:SNIPPET_QUERIES], "url,_snippet"),
    }
