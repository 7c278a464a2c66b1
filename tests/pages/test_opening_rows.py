"""The search page: a click opens that row or says that it is gone, whatever has happened to the source."""

from collections.abc import Callable
from pathlib import Path

import pytest
from browsing import add, changing, convert, serving, tatami
from playwright.sync_api import Page, expect

INDEX = ["--index", "title"]
KEYS = {"no key": [], "sort key": ["--sort-key", "host"], "key": ["--key", "id"]}
GONE = "This row is gone"


def notes(numbers: range, word: str = "Note") -> list[dict[str, object]]:
    return [{"id": number, "host": "a.example", "title": f"{word} {number}"} for number in numbers]


def click(page: Page, title: str) -> None:
    page.get_by_role("link", name=title, exact=True).click()


def assert_open(page: Page, title: str) -> None:
    expect(page.locator("#record-title")).to_have_text(title)
    expect(page.locator("#record article")).to_have_count(1)


def assert_gone(page: Page) -> None:
    expect(page.locator("#record")).to_contain_text(GONE)
    expect(page.locator("#record article")).to_have_count(0)


def link_to(page: Page, url: str, title: str) -> str:
    page.goto(f'{url}?q="{title}"')
    return page.get_by_role("link", name=title, exact=True).evaluate("link => link.href")


@pytest.mark.parametrize(("make", "name"), [(convert, "notes.tatami"), (add, "notes")])
def test_a_sort_key_that_many_rows_share_does_not_confuse_them(
    page: Page, tmp_path: Path, make: Callable[..., Path], name: str
) -> None:
    with serving(make(tmp_path / name, notes(range(1500)), *INDEX, *KEYS["sort key"])) as url:
        page.goto(f"{url}?q=1234")
        click(page, "Note 1234")
        assert_open(page, "Note 1234")


def test_a_stored_row_column_does_not_mislead(page: Page, tmp_path: Path) -> None:
    rows = [{"_row": 1, "title": "First"}, {"_row": 0, "title": "Second"}]
    with serving(convert(tmp_path / "hits.tatami", rows, *INDEX)) as url:
        page.goto(url)
        click(page, "First")
        assert_open(page, "First")


@pytest.mark.parametrize("key", ["no key", "sort key"])
def test_a_row_of_a_replaced_file_is_gone(page: Page, tmp_path: Path, key: str) -> None:
    path = convert(tmp_path / "notes.tatami", notes(range(5)), *INDEX, *KEYS[key])
    with serving(path) as url:
        page.goto(url)
        expect(page.locator("#results li")).to_have_count(5)
        with changing(page, url):
            convert(path, notes(range(5), "Memo"), *INDEX, *KEYS[key])
        click(page, "Note 3")
        assert_gone(page)
        page.reload()
        assert_gone(page)
        page.keyboard.press("Escape")
        click(page, "Memo 3")
        assert_open(page, "Memo 3")


@pytest.mark.parametrize("pattern", ["*.tatami", ""], ids=["glob", "folder"])
@pytest.mark.parametrize("key", ["no key", "sort key"])
def test_a_row_stays_itself_when_a_file_joins_before_it(page: Page, tmp_path: Path, pattern: str, key: str) -> None:
    later = convert(tmp_path / "b.tatami", notes(range(5)), *INDEX, *KEYS[key])
    with serving(tmp_path / pattern) as url:
        page.goto(url)
        expect(page.locator("#results li")).to_have_count(5)
        with changing(page, url):
            convert(tmp_path / "a.tatami", notes(range(5), "Memo"), *INDEX, *KEYS[key])
        click(page, "Note 3")
        assert_open(page, "Note 3")
        page.reload()
        assert_open(page, "Note 3")
        with changing(page, url):
            later.unlink()
        page.reload()
        assert_gone(page)


@pytest.mark.parametrize("key", KEYS)
def test_a_link_into_a_collection_never_opens_another_row(page: Page, tmp_path: Path, key: str) -> None:
    crawl = add(tmp_path / "crawl", notes(range(10)), *INDEX, *KEYS[key])
    with serving(crawl) as url:
        deleted, purged, kept = (link_to(page, url, f"Note {number}") for number in [1, 3, 5])

        with changing(page, url):
            add(crawl, notes(range(10, 20)))
        with changing(page, url):
            tatami("collection", "delete", crawl, "--where", "id = 1")
        page.goto(deleted)
        assert_gone(page)
        page.goto(kept)
        assert_open(page, "Note 5")

        # Both of these rewrite the file, after which only a key can name its rows.
        for command in [["compact", crawl], ["delete", crawl, "--where", "id = 3", "--purge"]]:
            with changing(page, url):
                tatami("collection", *command)
            page.goto(kept)
            assert_open(page, "Note 5") if key == "key" else assert_gone(page)
        page.goto(purged)
        assert_gone(page)


def test_a_row_that_was_replaced_by_its_key_says_so(page: Page, tmp_path: Path) -> None:
    crawl = add(tmp_path / "crawl", notes(range(5)), *INDEX, *KEYS["key"])
    with serving(crawl) as url:
        link = link_to(page, url, "Note 2")
        with changing(page, url):
            add(crawl, notes(range(2, 3), "Memo"))
        page.goto(link)
        assert_open(page, "Memo 2")
        expect(page.locator("#record .notice")).to_contain_text("has its key now")


def test_a_double_click_opens_a_row(page: Page, site: str) -> None:
    page.goto(f"{site}?q=zone")
    page.locator(".opener").first.dblclick(position={"x": 5, "y": 5}, delay=100)
    assert_open(page, "Page 1")
    expect(page.locator("#record")).to_be_visible()
    page.mouse.click(5, 300)
    expect(page.locator("#record")).to_be_hidden()


def test_back_after_closing_a_row_goes_back(page: Page, site: str) -> None:
    page.goto(f"{site}?q=zone")
    page.click("#next")
    click(page, "Page 15")
    assert_open(page, "Page 15")
    page.click("#close")
    expect(page).to_have_url(f"{site}?q=zone&page=2")
    page.go_back()
    expect(page.locator("#position")).to_contain_text("Page 1 of")
