"""Each job as a new process, start included."""

import base64
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from case import DELETED, FILTER, INDEX, SNIPPET_QUERIES, Case, Jobs, Outcome
from through_sql import GROUP


@contextmanager
def jobs(case: Case, binary: Path) -> Iterator[Jobs]:
    environment = os.environ | {"TATAMI_INDEX_KEY": base64.b64encode(os.urandom(32)).decode()}

    def run(*arguments: object, answer: str | None = None) -> Outcome:
        """`answer` is "lines", or the key whose values or lengths are summed over the lines."""
        with tempfile.NamedTemporaryFile("r") as peak:
            # A child of this large process would inherit its peak memory; GNU time's does not.
            command = ["time", "--format=%M", "--output", peak.name, binary, *map(str, arguments)]
            stdout = subprocess.PIPE if answer else subprocess.DEVNULL
            done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=environment, check=False)
            if done.returncode:
                raise RuntimeError(done.stderr.decode())
            return Outcome(answer and total(done.stdout, answer), peak_bytes=int(peak.read()) * 1024)

    def search(queries: list[str], *flags: str, answer: str) -> Outcome:
        # From stdin, each query would be answered before the next is read.
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            print(*queries, sep="\n", file=file, flush=True)
            return run("search", case.source, "--queries", file.name, *flags, answer=answer)

    source, file, collection = case.source, f"{case.out}/rows.tatami", f"{case.out}/collection"
    with tempfile.NamedTemporaryFile("w", suffix=".json") as definition:
        json.dump({"name": "t", "input": [{"pattern": case.parquet}], "key": "url", "index": INDEX}, definition)
        definition.flush()
        yield {
            "convert": lambda: run("convert", case.parquet, file, "--force"),
            "index": lambda: run("index", file, "--index", INDEX),
            "sort": lambda: run("convert", case.parquet, file, "--sort-key", "score", "--force"),
            "read JSON": lambda: run("convert", case.jsonl, file, "--compression", "fast", "--force"),
            "write JSON": lambda: run("cat", source, "-o", f"{case.out}/rows.jsonl", "--force"),
            "scan": lambda: run("cat", source, "--format", "arrow"),
            "filter": lambda: run("cat", source, "--where", FILTER, "--columns", "url,title", answer="lines"),
            "group": lambda: run("sql", GROUP.format(source), answer="lines"),
            "get": lambda: run("get", source, *case.keys, answer="lines"),
            "take": lambda: run("get", source, "--by", "_row", *case.rows, answer="lines"),
            "search": lambda: search(case.queries, answer="hits"),
            "count": lambda: search(case.queries, "--count", answer="total"),
            "snippets": lambda: search(case.queries[:SNIPPET_QUERIES], "--columns", "url,_snippet", answer="hits"),
            "inspect": lambda: run("inspect", source, "--json"),
            "verify": lambda: run("verify", source),
            "add": lambda: run("collection", "add", collection, case.parquet, "--key", "url", "--index", INDEX),
            "delete": lambda: run("collection", "delete", collection, "--where", DELETED),
            "compact": lambda: run("collection", "compact", collection),
            "sdb": lambda: run("sdb", "create", f"{case.out}/sdb", "db", definition.name),
        }


def total(lines: bytes, key: str) -> int:
    if key == "lines":
        return lines.count(b"\n")
    values = (json.loads(line)[key] for line in lines.splitlines())
    return sum(value if isinstance(value, int) else len(value) for value in values)
