"""The search page and the inspection report, in a real browser.

Needs `chromium` on PATH, and the binary that TATAMI_BIN names (by default target/debug/tatami).
"""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

TATAMI = Path(os.environ["TATAMI_BIN"])
MARKUP = '"><img src=x onerror="window.ran=1"></title></style><script>window.ran=1</script>&lt;<mark>'
ODD_COLUMN = '<b id="ran">a,\'b</b>'
LARGE_ID = 2**63 - 1

expect.set_options(timeout=20_000)


def tatami(*arguments: object) -> str:
    return subprocess.run([TATAMI, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def write_rows(path: Path, rows: list[dict[str, object]]) -> Path:
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


@contextmanager
def serving(source: Path, **variables: str) -> Iterator[str]:
    environment = {name: value for name, value in os.environ.items() if name != "TATAMI_TOKEN"} | variables
    command = [TATAMI, "serve", source, "--addr", "127.0.0.1:0", "--timeout", "20s"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+/", line)))
        finally:
            server.terminate()
    assert server.returncode == 0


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
    path = folder / "<i>pages.tatami"
    layout = ["--index", "title^3,body", "--blob", "body", "--row-group-rows", "50"]
    tatami("convert", write_rows(folder / "pages.jsonl", rows), path, *layout)
    return path


@pytest.fixture(scope="module")
def orders(folder: Path) -> Path:
    rows = [{"key": number, "status": "OF"[number % 2], "price": number * 1.25} for number in range(1000)]
    path = folder / "orders.tatami"
    tatami("convert", write_rows(folder / "orders.jsonl", rows), path, "--sort-key", "key", "--row-group-rows", "100")
    return path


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


def assert_inert(page: Page) -> None:
    assert page.evaluate("window.ran") is None
    expect(page.locator("#ran, img[src=x], body script, body i, a[href^='javascript' i]")).to_have_count(0)


def assert_fits_a_phone(page: Page) -> None:
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def report(page: Page, source: Path, *flags: str) -> None:
    path = source.with_suffix(".html")
    tatami("inspect", source, "--html", path, "--force", *flags)
    page.goto(path.as_uri())


def test_results_come_as_you_type_with_matches_marked(page: Page, site: str) -> None:
    page.goto(site)
    expect(page.locator("#summary")).to_contain_text("300 rows")
    page.keyboard.type("durab")
    expect(page.locator("#summary")).to_have_text(re.compile(r"1 match for durab\* in [\d.]+ ms"))
    expect(page.locator(".snippet mark")).to_have_text("durable")
    expect(page.locator("#results h2")).to_have_text("Write ahead log")
    assert_fits_a_phone(page)


def test_the_address_restores_query_filter_and_page(page: Page, site: str) -> None:
    page.goto(site)
    page.fill("#query", "zone")
    page.fill("#filter", "lang = 'fr'")
    expect(page.locator("#summary")).to_contain_text("100 matches")
    page.click("#next")
    expect(page.locator("#position")).to_have_text("Page 2 of 10")
    titles = page.locator("#results h2").all_inner_texts()
    assert titles == [f"Page {number}" for number in range(32, 62, 3)]
    page.reload()
    expect(page.locator("#results h2")).to_have_text(titles)
    expect(page.locator("#filter")).to_have_value("lang = 'fr'")
    page.go_back()
    expect(page.locator("#position")).to_have_text("Page 1 of 10")


def test_a_wrong_filter_is_explained(page: Page, site: str) -> None:
    page.goto(f"{site}?q=zone&where=lnag='de'")
    expect(page.locator("#problem")).to_contain_text('"lang"')
    page.fill("#filter", "")
    expect(page.locator("#problem")).to_be_hidden()


def test_the_keyboard_opens_and_closes_a_whole_document(page: Page, site: str) -> None:
    page.goto(f"{site}?q=zone")
    expect(page.locator("#results li")).to_have_count(10)
    for key in ["ArrowDown", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#record pre")).to_contain_text("The end of 2.")
    page.reload()
    expect(page.locator("#record-title")).to_have_text("Page 2")
    page.keyboard.press("Escape")
    expect(page).to_have_url(f"{site}?q=zone")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#position")).to_contain_text("Page 2")
    page.keyboard.press("/")
    expect(page.locator("#query")).to_be_focused()


def test_a_large_integer_keeps_every_digit(page: Page, site: str) -> None:
    page.goto(f"{site}?q=durable")
    page.locator(".facts button", has_text=str(LARGE_ID)).click()
    expect(page.locator("#filter")).to_have_value(f"id = {LARGE_ID}")
    expect(page.locator("#summary")).to_contain_text("1 match")


def test_markup_stays_text_in_the_search_page(page: Page, site: str) -> None:
    page.goto(f"{site}?q=crawled")
    expect(page.locator("#results h2")).to_have_text(MARKUP)
    expect(page.locator(".snippet")).to_have_text(f"crawled {MARKUP}")
    expect(page.locator(".snippet mark")).to_have_text(["crawled"])
    expect(page.locator(".address")).to_have_text("javascript:window.ran=1")
    page.locator(".facts button", has_text=ODD_COLUMN).click()
    page.fill("#query", "")
    expect(page.locator("#summary")).to_contain_text("1 row")
    page.click(".opener")
    expect(page.locator("#record dt").last).to_have_text(ODD_COLUMN)
    assert_inert(page)


def test_a_plain_table_is_browsed_and_filtered(page: Page, orders: Path) -> None:
    with serving(orders) as url:
        page.goto(url)
        expect(page.locator("#query")).to_be_hidden()
        page.fill("#filter", "status = 'F' AND key > 995")
        expect(page.locator("tbody tr")).to_have_count(2)
        assert_fits_a_phone(page)
        page.get_by_text("1248.75").click()
        expect(page.locator("#record dd bdi")).to_have_text(["999", "F", "1248.75"])


def test_the_page_asks_for_the_token(page: Page, pages: Path) -> None:
    with serving(pages, TATAMI_TOKEN="secret") as url:
        page.goto(f"{url}?q=durable")
        page.fill("#token", "wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#problem")).to_contain_text("wrong")
        page.fill("#token", "secret")
        page.keyboard.press("Enter")
        expect(page.locator("#summary")).to_contain_text("1 match")
        assert "secret" not in page.url


def test_both_pages_follow_the_colour_scheme(page: Page, site: str, orders: Path) -> None:
    for visit in [lambda: page.goto(site), lambda: report(page, orders)]:
        visit()
        for scheme, is_light in [("light", True), ("dark", False)]:
            page.emulate_media(color_scheme=scheme)
            colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
            assert (int(re.findall(r"\d+", colour)[0]) > 128) == is_light


def test_markup_stays_text_in_the_report(page: Page, pages: Path) -> None:
    report(page, pages, "--where", "title != '<script>window.ran=1</script>'")
    expect(page.locator("h1")).to_have_text(pages.name)
    expect(page.locator("#columns")).to_contain_text(ODD_COLUMN)
    expect(page.locator("#rows")).to_contain_text(MARKUP[:30])
    expect(page.locator("#index")).to_contain_text("title")
    assert str(pages.parent) not in page.content()
    assert_inert(page)
    assert_fits_a_phone(page)


def test_the_report_draws_the_layout_to_scale(page: Page, pages: Path) -> None:
    report(page, pages)
    facts = json.loads(tatami("inspect", pages, "--json"))
    widths = page.locator("#layout .strip > *").evaluate_all("all => all.map(it => [it.className, it.offsetWidth])")
    share = sum(width for kind, width in widths if kind == "index") / sum(width for _, width in widths)
    assert share == pytest.approx(facts["index_bytes"] / facts["bytes"], abs=0.02)


def test_the_report_says_why_an_encoding_won(page: Page, orders: Path) -> None:
    report(page, orders)
    column = page.locator("#columns details", has_text="status").first
    expect(column.locator(".trial").first).to_be_hidden()
    column.locator("summary").first.click()
    expect(column.locator(".trial .won").first).to_be_visible()
    assert column.locator(".trial tr").count() > 1


def test_the_report_shows_what_a_filter_skips(page: Page, orders: Path) -> None:
    report(page, orders, "--where", "key BETWEEN 150 AND 249")
    expect(page.locator("#scan")).to_contain_text("100 of 1,000")
    expect(page.locator("#scan")).to_contain_text("2 of 10")
    report(page, orders)
    expect(page.locator("#scan .filter")).to_contain_text("key")
