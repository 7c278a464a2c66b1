"""The search page and the inspection report are tested in a real browser. That needs `chromium` on PATH."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from browsing import LARGE_ID, MARKUP, ODD_COLUMN, convert, serving
from playwright.sync_api import Browser, Page, expect, sync_playwright

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module")
def pages(folder: Path) -> Path:
    """300 pages, the first of them full of markup."""
    rows = [
        {
            "id": number,
            "url": f"https://a.example/{number:03}",
            "lang": ["en", "de", "fr"][number % 3],
            "title": f"Page {number}",
            "body": f"Zone maps skip pages. {'Filler goes on. ' * 30}The end of {number}.",
            ODD_COLUMN: "plain",
        }
        for number in range(300)
    ]
    rows[0] |= {"url": "javascript:window.ran=1", "title": MARKUP, "body": f"crawled {MARKUP}", ODD_COLUMN: "<i>'"}
    rows[7] |= {"id": LARGE_ID, "title": "Write ahead log", "body": "A write ahead log makes commits durable."}
    layout = ["--index", "title^3,body", "--blob", "body", "--row-group-rows", "50"]
    return convert(folder / "<i>pages.tatami", rows, *layout)


@pytest.fixture(scope="module")
def orders(folder: Path) -> Path:
    rows = [{"key": number, "status": "OF"[number % 2], "price": number * 1.25} for number in range(1000)]
    return convert(folder / "orders.tatami", rows, "--sort-key", "key", "--row-group-rows", "100")


@pytest.fixture(scope="module")
def site(pages: Path) -> Iterator[str]:
    with serving(pages) as url:
        yield url


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A tab that fails its test if a script throws, the content policy is broken, or another host is called."""
    problems: list[str] = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: "Security Policy" in message.text and problems.append(message.text))
        is_local = re.compile(r"http://127\.0\.0\.1:|file:|data:").match
        page.on("request", lambda request: is_local(request.url) or problems.append(request.url))
        yield page
    assert problems == []
