"""Each job as a new process, start included."""

import base64
import itertools
import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from case import CHUNK, DELETED, FEW, FILTER, NEAR_DUPLICATE, Case, Jobs, Outcome, checksum
from through_sql import GROUP, function_statements

#: Makes a job's answer of what the command printed.
Answer = Callable[[bytes], int]


def lines(output: bytes) -> int:
    return output.count(b"\n")


def summed(part_of_line: Callable[[Any], int]) -> Answer:
    return lambda output: sum(part_of_line(json.loads(line)) for line in output.splitlines())


HITS = summed(lambda hit: checksum([hit["_row"]]))
HITS_OF_QUERIES = summed(lambda query: checksum(hit["_row"] for hit in query["hits"]))
TOTALS = summed(lambda query: query["total"])
FACETS = summed(lambda query: sum(facet["count"] for facet in query["facets"]))
NUMBER = summed(lambda row: row["answer"] or 0)


@contextmanager
def jobs(case: Case, binary: Path) -> Iterator[Jobs]:
    environment = os.environ | {"TATAMI_INDEX_KEY": base64.b64encode(os.urandom(32)).decode()}
    source = case.source
    index = case.shape.index
    part = case.input("part.parquet")
    file = f"{case.out}/rows.tatami"
    to_parquet = ["-o", f"{case.out}/rows.parquet", "--force"]

    def run(*arguments: object, answer: Answer | None = None) -> Outcome:
        with tempfile.NamedTemporaryFile("r") as peak:
            # A child of this large process would inherit its peak memory; GNU time's does not.
            command = ["time", "--format=%M", "--output", peak.name, binary, *map(str, arguments)]
            stdout = subprocess.PIPE if answer else subprocess.DEVNULL
            done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=environment, check=False)
            if done.returncode:
                raise RuntimeError(done.stderr.decode())
            return Outcome(answer and answer(done.stdout), peak_bytes=int(peak.read()) * 1024)

    def convert(name: str, *flags: str) -> Outcome:
        return run("convert", name, file, "--force", *flags)

    def change(command: str, *arguments: object, answer: Answer | None = None) -> Outcome:
        return run("collection", command, f"{case.out}/collection", *arguments, answer=answer)

    @contextmanager
    def saved(items: Iterable[str], suffix: str = ".txt") -> Iterator[str]:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=suffix) as listing:
            print(*items, sep="\n", file=listing, flush=True)
            yield listing.name

    def search(queries: list[str], *flags: str, answer: Answer = HITS_OF_QUERIES) -> Outcome:
        # From stdin, each query would be answered before the next is read.
        with saved(queries) as name:
            return run("search", source, "--queries", name, *flags, answer=answer)

    def search_each(searches: Iterable[list[object]]) -> Outcome:
        """A file of queries has no place for a vector or an example, so each of those takes a process."""
        runs = [run("search", "--columns", "_row", *arguments, answer=HITS) for arguments in searches]
        return Outcome(sum(each.answer for each in runs), peak_bytes=max(each.peak_bytes for each in runs))

    def nearest(queries: Iterable[str], *flags: str) -> Outcome:
        searches = zip(queries, case.vectors, strict=False)
        return search_each([case.input("part.tatami"), query, "--near", near, *flags] for query, near in searches)

    def block() -> Outcome:
        with saved(case.keys) as name:
            return change("block", "--keys", name)

    def sdb() -> Outcome:
        definition = {"name": "t", "input": [{"pattern": case.parquet}], "key": "url", "index": index}
        with saved([json.dumps(definition)], ".json") as name:
            return run("sdb", "create", f"{case.out}/sdb", "db", name)

    overlap = ["overlap", source, case.input("questions.parquet"), "--column", "question", "--in", "body"]
    partition = ["-o", f"{case.out}/tiers", "--format", "parquet", "--partition-by", "tier", "--force"]
    yield {
        "convert": lambda: convert(case.parquet),
        "index": lambda: run("index", file, "--index", index),
        "search": lambda: search(case.queries),
        "count": lambda: search(case.queries, "--count", answer=TOTALS),
        "batch": lambda: search(case.queries),
        "fuzzy": lambda: search(case.fuzzy_queries),
        "near": lambda: search(case.near_queries),
        "facets": lambda: search(case.queries, "--facet", "label", answer=FACETS),
        "sorted": lambda: search(case.queries, "--sort", "score:desc"),
        "distinct": lambda: search(case.queries, "--distinct", "title"),
        "similar": lambda: search_each([source, "--like", key] for key in case.keys),
        "snippets": lambda: search(case.queries[:FEW], "--columns", "url,_snippet"),
        "scan": lambda: run("cat", source, "--format", "arrow"),
        "filter": lambda: run("cat", source, "--where", FILTER, "--columns", "url,title", answer=lines),
        "group": lambda: run("sql", GROUP.format(source), answer=lines),
        "get": lambda: run("get", source, *case.keys, answer=lines),
        "take": lambda: run("get", source, "--by", "_row", *case.rows, answer=lines),
        "inspect": lambda: run("inspect", source, "--json"),
        "verify": lambda: run("verify", source),
        "write JSON": lambda: run("cat", source, "-o", f"{case.out}/rows.jsonl", "--force"),
        "partition": lambda: run("cat", source, *partition),
        "shuffle": lambda: run("cat", source, "--shuffle", "--seed", 1, *to_parquet),
        "dedupe": lambda: run("dedupe", source, "--column", "body", *to_parquet),
        "near dedupe": lambda: run("dedupe", source, "--column", "body", "--near", NEAR_DUPLICATE, *to_parquet),
        "overlap": lambda: run(*overlap, answer=lines),
        "vector index": lambda: convert(part, "--columns", "v", "--vector", "v"),
        "nearest": lambda: nearest(itertools.repeat("")),
        "exact nearest": lambda: nearest(itertools.repeat(""), "--exact"),
        "hybrid": lambda: nearest(case.queries),
        "chunk": lambda: convert(part, "--columns", "url,body", "--chunk", CHUNK, "--chunk-column", "body"),
        "extract": lambda: convert(case.input("pages.warc"), "--extract", "main"),
        "read JSON": lambda: convert(case.input("rows.jsonl"), "--compression", "fast"),
        "sort": lambda: convert(case.parquet, "--sort-key", "score"),
        "add": lambda: change("add", case.parquet, "--key", "url", "--index", index),
        "merge": lambda: change("merge", case.input("ranks.parquet"), "--on", "url"),
        "set": lambda: change("set", "letters = length(body)"),
        "rename": lambda: change("rename", "label", "initials"),
        "tag": lambda: change("tag", "before"),
        "block": block,
        "delete": lambda: change("delete", "--where", DELETED),
        "diff": lambda: change("diff", "before", answer=lines),
        "compact": lambda: change("compact"),
        "sdb": sdb,
    } | {name: partial(run, "sql", text, answer=NUMBER) for name, text in function_statements(case).items()}
