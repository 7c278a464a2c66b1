"""The search page: facets, histograms, sorting, "did you mean" and "more like this"."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import pytest
from browsing import (
    MARKUP,
    ODD_COLUMN,
    PHONE,
    add,
    assert_fits_a_phone,
    assert_inert,
    changing,
    convert,
    serving,
    tatami,
)
from playwright.sync_api import Locator, Page, Route, expect

TOPICS = ["Whales swim through the ocean", "Volcanoes erupt with molten lava"]


@pytest.fixture(scope="module")
def library(folder: Path) -> Iterator[str]:
    """120 articles, one every ten days. Half are in English, and a sixth have no language."""
    rows = [
        {
            "title": f"Article {number}",
            "body": f"{TOPICS[number // 60]}.",
            "lang": ["en", "de", "en", "de", "en", None][number % 6],
            "shelf": f"shelf {number % 10}",
            "tags": ["science", "long"] if number % 4 == 0 else ["science"],
            "checksum": f"{number * 7919:08x}",
            "published": str(date(2020, 1, 1) + timedelta(days=10 * number)),
            "words": 100 + 7 * number,
        }
        for number in range(120)
    ]
    layout = ["--index", "title,body", "--blob", "body", "--types", "published:date"]
    with serving(convert(folder / "library.tatami", rows, *layout)) as url:
        yield url


def section(page: Page, column: str) -> Locator:
    return page.locator(f"#counts section[data-column='{column}']")


def value(page: Page, column: str, text: str) -> Locator:
    return section(page, column).locator(".facet button").filter(has=page.get_by_text(text, exact=True))


def assert_counts(page: Page, column: str, counts: dict[str, int]) -> None:
    expect(section(page, column).locator(".facet button")).to_have_text([f"{name}{n}" for name, n in counts.items()])


def assert_total(page: Page, words: str) -> None:
    expect(page.locator("#summary b")).to_have_text(words)
    expect(page.locator("#counts")).to_have_attribute("aria-busy", "false")


def test_the_panel_counts_the_matches_by_the_columns_that_repeat(page: Page, library: str) -> None:
    page.goto(library)
    expect(page.locator("#counts h3")).to_have_text(["published", "lang", "shelf", "tags", "words"])
    assert_counts(page, "lang", {"en": 60, "de": 40, "null": 20})
    page.keyboard.type("volcan")
    assert_counts(page, "lang", {"en": 30, "de": 20, "null": 10})
    assert_counts(page, "tags", {"science": 60, "long": 15})
    expect(section(page, "shelf").locator("li:visible")).to_have_count(6)
    section(page, "shelf").get_by_role("button", name="more").click()
    expect(section(page, "shelf").locator("li:visible")).to_have_count(10)


def test_values_of_one_column_add_up_and_live_in_the_address(page: Page, library: str) -> None:
    page.goto(f"{library}?q=whales")
    value(page, "lang", "de").click()
    assert_total(page, "20 matches")
    assert_counts(page, "lang", {"en": 30, "de": 20, "null": 10})
    value(page, "lang", "null").click()
    assert_total(page, "30 matches")
    page.reload()
    expect(page.locator("#filter")).to_have_value("(lang = 'de' OR lang IS NULL)")
    expect(page.locator("#counts [aria-pressed=true] bdi")).to_have_text(["de", "null"])
    value(page, "lang", "de").click()
    assert_total(page, "10 matches")
    section(page, "lang").get_by_role("button", name="Clear lang").click()
    assert_total(page, "60 matches")
    page.go_back()
    assert_total(page, "10 matches")


@pytest.mark.parametrize(
    ("typed", "kept", "total"),
    [
        ("words < 110 or lang = 'en'", "(words < 110 or lang = 'en')", "1 row"),
        ("words BETWEEN 100 AND 130", "words BETWEEN 100 AND 130", "2 rows"),
        ("title != ' AND lang = ''de'' OR ('", "title != ' AND lang = ''de'' OR ('", "40 rows"),
    ],
)
def test_a_typed_filter_keeps_its_meaning(page: Page, library: str, typed: str, kept: str, total: str) -> None:
    page.goto(library)
    page.fill("#filter", typed)
    value(page, "lang", "de").click()
    assert_total(page, total)
    expect(page.locator("#filter")).to_have_value(f"{kept} AND lang = 'de'")
    value(page, "lang", "de").click()
    expect(page.locator("#filter")).to_have_value(kept)


@pytest.mark.parametrize("column", ["published", "words"])
def test_a_bar_narrows_to_the_rows_that_it_counts(page: Page, library: str, column: str) -> None:
    page.goto(library)
    bars = section(page, column).locator(".bars button")
    expect(bars.first).to_be_visible()
    labels = bars.evaluate_all("all => all.map(bar => bar.ariaLabel)")
    counts = [int(re.search(r": (\d+) rows?$", label)[1]) for label in labels]
    assert sum(counts) == 120 and len(counts) > 3
    bars.nth(1).hover()
    expect(section(page, column).locator(".axis")).to_have_text(labels[1])
    bars.nth(1).click()
    assert_total(page, f"{counts[1]} rows")
    bars.first.click()
    assert_total(page, "1 row")
    expect(page.locator("#filter")).to_have_value(re.compile(rf"^{column} >= \S+ AND {column} < \S+$"))
    section(page, column).get_by_role("button", name="Clear").click()
    assert_total(page, "120 rows")


def test_the_order_holds_across_pages_queries_and_reloads(page: Page, library: str) -> None:
    page.goto(library)
    page.select_option("#sort", label="published, newest first")
    expect(page.locator("#results h2").first).to_have_text("Article 119")
    page.fill("#query", "whales")
    expect(page.locator("#results h2").first).to_have_text("Article 59")
    page.click("#next")
    page.reload()
    expect(page.locator("#results h2").first).to_have_text("Article 49")
    expect(page.locator("#sort")).to_have_value("published:desc")
    page.select_option("#sort", label="best match")
    expect(page).to_have_url(f"{library}?q=whales")


def test_a_table_with_no_index_is_sorted_by_its_heads(page: Page, orders: Path) -> None:
    with serving(orders) as url:
        page.goto(url)
        value(page, "status", "F").click()
        assert_total(page, "500 rows")
        head = page.locator("th", has_text="price")
        for order, first in [("ascending", "1"), ("descending", "999")]:
            head.get_by_role("button").click()
            expect(head).to_have_attribute("aria-sort", order)
            expect(page.locator(".opener").first).to_have_text(first)
        head.get_by_role("button").click()
        expect(page.locator("#sort")).to_have_value("")


def test_did_you_mean_leads_to_the_matches(page: Page, library: str) -> None:
    page.goto(library)
    page.fill("#query", "moltne")
    expect(page.locator("#suggestion")).to_have_text("Did you mean molten?")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert_total(page, "60 matches")
    expect(page.locator("#query")).to_have_value("molten")
    expect(page.locator("#suggestion")).to_be_hidden()
    expect(page.locator(".opener").first).to_be_focused()
    page.go_back()
    expect(page.locator("#query")).to_have_value("moltne")
    page.fill("#query", "lava moltne")
    expect(page.locator("#suggested")).to_have_text("lava molten")


def test_more_like_this_from_a_hit_a_key_and_an_open_row(page: Page, library: str) -> None:
    page.goto(f"{library}?q=70")
    page.get_by_role("button", name="more like this").click()
    page.reload()
    expect(page.locator("#example")).to_contain_text("More like Article 70")
    expect(page.locator(".snippet")).to_have_text([f"{TOPICS[1]}."] * 10)
    expect(value(page, "lang", "en")).to_be_visible()

    page.fill("#query", "5")
    expect(page.locator("#example")).to_be_hidden()
    expect(page.locator("#results h2")).to_have_text(["Article 5"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("m")
    expect(page.locator(".snippet")).to_have_text([f"{TOPICS[0]}."] * 10)

    title = page.locator(".opener").nth(3).inner_text()
    page.locator(".opener").nth(3).click()
    page.click("#record-like")
    expect(page.locator("#record")).to_be_hidden()
    expect(page.locator("#example-title")).to_have_text(title)
    page.click("#drop-example")
    expect(page).to_have_url(library)


def test_an_example_that_was_deleted_does_not_become_another_row(page: Page, tmp_path: Path) -> None:
    notes = add(tmp_path / "notes", [{"id": n, "title": f"Note {n}"} for n in range(3)], "--index", "title")
    with serving(notes) as url:
        page.goto(url)
        page.get_by_role("button", name="more like this").first.click()
        expect(page.locator("#example-title")).to_have_text("Note 0")
        with changing(page, url):
            tatami("collection", "delete", notes, "--where", "id = 0")
        page.reload()
        expect(page.locator("#problem")).to_contain_text("is gone")
        page.click("#drop-example")
        expect(page.locator("#results h2")).to_have_text(["Note 1", "Note 2"])


def test_the_panel_works_by_keyboard(page: Page, library: str) -> None:
    page.goto(library)
    assert_total(page, "120 rows")
    for key in ["ArrowDown", "s", "Tab", "Tab", "ArrowDown", "Space"]:
        page.keyboard.press(key)
    assert_total(page, "40 rows")
    expect(value(page, "lang", "de")).to_be_focused()
    bars = section(page, "words").locator(".bars button")
    bars.first.focus()
    page.keyboard.press("ArrowRight")
    expect(bars.nth(1)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#filter")).to_have_value(re.compile("lang = 'de' AND words >= "))
    expect(section(page, "words").get_by_role("button", name="Clear")).to_be_visible()
    expect(bars.first).to_be_focused()
    assert "page=" not in page.url


def test_on_a_phone_the_panel_folds_away_and_fits_a_finger(page: Page, library: str) -> None:
    page.set_viewport_size(PHONE)
    page.goto(library)
    expect(page.locator("#results li")).to_have_count(10)
    expect(page.locator("#sort")).to_be_hidden()
    page.click("#panel summary")
    value(page, "lang", "de").click()
    assert_total(page, "40 rows")
    controls = page.locator("#panel :is(button, select, summary):visible")
    sizes = controls.evaluate_all("all => all.map(it => Math.min(it.offsetWidth, it.offsetHeight))")
    assert len(sizes) > 15 and min(sizes) >= 44
    assert_fits_a_phone(page)


def test_the_list_neither_waits_for_the_counts_nor_fails_with_them(page: Page, library: str) -> None:
    held: list[Route] = []
    page.route("**/search", lambda route: held.append(route))
    with page.expect_request("**/search"):
        page.goto(f"{library}?q=whales")
    expect(page.locator("#results li")).to_have_count(10)
    expect(page.locator("#counts")).to_have_attribute("aria-busy", "true")
    held[0].fulfill(status=504, json={"error": "the time limit passed"})
    expect(page.locator("#counts")).to_have_text("No counts. The time limit passed")
    expect(page.locator("#problem")).to_be_hidden()
    page.unroute("**/search")
    page.press("#query", "Enter")
    assert_counts(page, "lang", {"en": 30, "de": 20, "null": 10})


def test_markup_stays_text_in_the_new_parts(page: Page, tmp_path: Path) -> None:
    rows = [{"title": f"{MARKUP} molten", ODD_COLUMN: [MARKUP[:90], "it's"][n % 2]} for n in range(20)]
    with serving(convert(tmp_path / "t.tatami", rows, "--index", "title")) as url:
        page.goto(url)
        expect(page.locator("#counts h3")).to_have_text(ODD_COLUMN)
        page.locator(".facet button", has_text="onerror").click()
        assert_total(page, "10 rows")
        page.select_option("#sort", label=f"{ODD_COLUMN}, Z to A")
        page.fill("#query", "<img src=x> moltne")
        expect(page.locator("#suggested")).to_have_text("<img src=x> molten")
        assert_inert(page)
        page.get_by_role("button", name="more like this").first.click()
        expect(page.locator("#example-title")).to_have_text(f"{MARKUP} molten")
        assert_inert(page)
