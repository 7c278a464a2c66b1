"""`tatami mcp`, called by the protocol's official Python client."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters

TATAMI = os.environ["TATAMI_BIN"]
BUDGET = 2000
LARGE = 2**63 - 1
LONG_TEXT = "".join(f'Line {n} has "quotes", a \x01 and 畳🙂.\n' for n in range(400))


class Agent:
    """Calls tools and waits for their answers, none of which may pass the budget."""

    def __init__(self, portal: BlockingPortal, client: Client) -> None:
        self.portal = portal
        self.client = client

    def text(self, tool: str, arguments: dict[str, Any], *, is_error: bool) -> str:
        result = self.portal.call(self.client.call_tool, tool, arguments)
        [content] = result.content
        assert result.is_error == is_error, content.text
        assert len(content.text.encode()) <= BUDGET
        return content.text

    def ask(self, tool: str, **arguments: Any) -> Any:
        return json.loads(self.text(tool, arguments, is_error=False))

    def refusal(self, tool: str, **arguments: Any) -> str:
        return self.text(tool, arguments, is_error=True)

    def numbers(self, **arguments: Any) -> list[int]:
        return [hit["row"]["n"] for hit in self.ask("search", **arguments)["hits"]]


@contextmanager
def connected(source: Path, *flags: str, mode: str = "auto") -> Iterator[Agent]:
    server = StdioServerParameters(command=TATAMI, args=["mcp", str(source), "--budget", str(BUDGET), *flags])
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, mode=mode)) as client:
        yield Agent(portal, client)


def tatami(*arguments: object, rows: list[dict[str, object]] | None = None) -> None:
    lines = "".join(f"{json.dumps(row)}\n" for row in rows or [])
    subprocess.run([TATAMI, *map(str, arguments)], input=lines, text=True, check=True)


def notes(numbers: range) -> list[dict[str, object]]:
    return [{"n": n, "lang": ["en", "de"][n % 2], "body": f"Zone maps skip pages, says note {n}."} for n in numbers]


@pytest.fixture(scope="module")
def source(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("mcp") / "notes.tatami"
    rows = notes(range(60))
    rows[7]["body"] = "A <b>write ahead log</b> makes commits durable & safe."
    rows[9]["body"] = "Keep a log ahead of each write."
    rows[11]["body"] = LONG_TEXT
    rows[59]["n"] = LARGE
    tatami("convert", "-", path, "--index", "body", "--blob", "body", "--sort-key", "n", rows=rows)
    return path


@pytest.fixture(scope="module")
def agent(source: Path) -> Iterator[Agent]:
    with connected(source) as agent:
        yield agent


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_there_are_three_tools_which_only_read(source: Path, mode: str) -> None:
    with connected(source, mode=mode) as agent:
        tools = agent.portal.call(agent.client.list_tools).tools
        assert [tool.name for tool in tools if tool.annotations.read_only_hint] == ["search", "fetch", "schema"]
        for tool in tools:
            # The refusal lists the arguments that the tool really takes.
            taken = agent.refusal(tool.name, unknown=1).split("expected")[1].split("`")[1::2]
            assert list(tool.input_schema["properties"]) == taken
        with pytest.raises(MCPError, match="no such tool"):
            agent.ask("delete")


def test_schema_describes_the_table(agent: Agent) -> None:
    schema = agent.ask("schema")
    assert (schema["name"], schema["rows"], schema["key"]) == ("notes.tatami", 60, "n")
    assert schema["columns"][0] == {"name": "n", "type": "Int64", "searched": False, "long": False}
    assert schema["columns"][2] == {"name": "body", "type": "Utf8", "searched": True, "long": True}


def test_a_hit_has_a_plain_passage_and_an_id_to_fetch(agent: Agent) -> None:
    answer = agent.ask("search", query="durable", where="", sort=None)
    [hit] = answer["hits"]
    assert (answer["total"], hit["row"]) == (1, {"n": 7, "lang": "de"})
    assert hit["passage"] == "A <b>write ahead log</b> makes commits durable & safe."
    assert agent.ask("fetch", id=hit["id"]) == {"id": hit["id"], "row": hit["row"] | {"body": hit["passage"]}}
    assert agent.numbers(like=hit["id"], k=1) == [9]


def test_searches_filter_sort_count_and_suggest(agent: Agent) -> None:
    assert agent.numbers(query="zone", where="lang = 'de'", sort="n:desc", k=2) == [LARGE, 57]
    assert agent.numbers(query="zone", distinct="lang") == [0, 1]
    assert agent.numbers(where="n BETWEEN 3 AND 5") == [3, 4, 5]
    assert agent.numbers(query="durabel", fuzzy=True) == [7]
    assert agent.ask("search", query="zome")["suggestion"] == "zone"
    assert agent.ask("search", query="zone", facet=["lang"], k=0)["facets"] == [
        {"column": "lang", "value": "en", "count": 30},
        {"column": "lang", "value": "de", "count": 27},
    ]


def test_hits_that_do_not_fit_come_on_the_next_page(agent: Agent) -> None:
    pages = [agent.ask("search", query="zone", k=100)]
    while "next_offset" in pages[-1]:
        pages.append(agent.ask("search", query="zone", k=100, offset=pages[-1]["next_offset"]))
    ids = [hit["id"] for page in pages for hit in page["hits"]]
    assert len(pages) > 2 and len(ids) == len(set(ids)) == pages[0]["total"]
    [hit] = agent.ask("search", query="quotes", snippet=10**9, columns=["body"], facet=["n", "lang"])["hits"]
    assert hit["row"]["body"].endswith("…")


def test_fetch_pages_through_a_long_text_without_loss(agent: Agent) -> None:
    answer = agent.ask("fetch", key=11)
    assert (answer["row"]["lang"], answer["more"][0]["length"]) == ("de", len(LONG_TEXT))
    text = answer["row"]["body"]
    while "more" in answer:
        answer = agent.ask("fetch", id=answer["id"], columns=["body"], offset=answer["more"][0]["next_offset"])
        text += answer["row"]["body"]
    assert text == LONG_TEXT


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("search", {"query": "zone", "where": "lnag = 'de'"}, '"lang"'),
        ("search", {"query": "zone", "where": "length(lang) = 2"}, "no function length()"),
        ("search", {"query": "zone", "where": "lang IN (SELECT 'de')"}, "only comparisons"),
        ("search", {"query": "nowhere", "columns": ["bdy"]}, '"body"'),
        ("search", {"query": "zone", "k": -1}, "-1"),
        ("search", {"query": "zone", "offset": 10**9}, "offset"),
        ("search", {"query": "zone", "facet": ["body"]}, "body"),
        ("search", {"query": "zone", "x" * 9000: 1}, "unknown"),
        ("fetch", {}, "either id or key"),
        ("fetch", {"id": "seven"}, "not the id"),
        ("fetch", {"key": "1000"}, "no row"),
        ("fetch", {"key": "7", "offset": 5}, "one column"),
    ],
)
def test_a_wrong_call_is_told_why(agent: Agent, tool: str, arguments: dict[str, Any], words: str) -> None:
    assert words in agent.refusal(tool, **arguments)


def test_a_wide_table_with_no_index_stays_within_the_budget(tmp_path: Path) -> None:
    rows = [{"host": "a"} | {f"column_{place}": "word " * place for place in range(200)} for _ in range(30)]
    tatami("convert", "-", tmp_path / "wide.tatami", "--sort-key", "host", rows=rows)
    with connected(tmp_path / "wide.tatami") as agent:
        pages = [agent.ask("schema")]
        while "next_offset" in pages[-1]:
            pages.append(agent.ask("schema", offset=pages[-1]["next_offset"]))
        assert [column["name"] for page in pages for column in page["columns"]] == list(rows[0])
        fetched = agent.ask("fetch", key="a")
        assert fetched["other_rows"] == 29 and fetched["id"] not in fetched["other_ids"]
        assert len(fetched["row"]) + fetched["omitted_columns"] == 201
        assert agent.ask("search", sort="host")["hits"][0]["omitted_columns"] > 0
        assert "no search index" in agent.refusal("search", query="word")


def test_the_next_call_sees_a_new_version_and_no_purged_row(tmp_path: Path) -> None:
    crawl = tmp_path / "crawl"
    tatami("collection", "add", crawl, "-", "--key", "n", "--index", "body", rows=notes(range(3)))
    with connected(crawl) as agent, connected(crawl, "--at", "1") as pinned:
        purged = agent.ask("fetch", key=1)["id"]
        tatami("collection", "add", crawl, "-", rows=notes(range(3, 4)))
        assert (agent.numbers(query="zone"), pinned.numbers(query="zone")) == ([0, 1, 2, 3], [0, 1, 2])

        tatami("collection", "delete", crawl, "--where", "n = 1", "--purge")
        assert agent.numbers(query="zone") == [0, 2, 3]
        assert "no row" in agent.refusal("fetch", id=purged)
        assert "version" in pinned.refusal("fetch", id=purged)

        shutil.rmtree(crawl)
        assert "error" in agent.refusal("search", query="zone")
        tatami("collection", "add", crawl, "-", "--index", "body", rows=notes(range(8, 9)))
        assert agent.numbers(query="zone") == [8]


def test_a_call_past_the_time_limit_is_stopped(source: Path) -> None:
    with connected(source, "--timeout", "1ns") as agent:
        assert "time limit" in agent.refusal("search", query="zone")


def test_it_ends_with_its_input_and_writes_nothing_else_to_stdout(source: Path) -> None:
    done = subprocess.run([TATAMI, "mcp", source], input="", capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")
    done = subprocess.run(
        [TATAMI, "mcp", source, "--budget", "9"], input="", capture_output=True, text=True, check=False
    )
    assert done.returncode == 2 and "--budget must be at least" in done.stderr
