"""The search page: finding rows, and showing them."""

import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pytest
from browsing import (
    LARGE_ID,
    MARKUP,
    ODD_COLUMN,
    PHONE,
    add,
    assert_fits_a_phone,
    assert_inert,
    changing,
    convert,
    report,
    serving,
    tatami,
)
from playwright.sync_api import Page, Route, expect
from toy_model import serving_toy_model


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


@pytest.mark.parametrize("token", ["пароль", "sécret", "se cret"])
def test_a_token_that_no_header_can_carry_is_simply_wrong(page: Page, pages: Path, token: str) -> None:
    with serving(pages, TATAMI_TOKEN="secret") as url:
        page.goto(url)
        page.fill("#token", token)
        page.keyboard.press("Enter")
        expect(page.locator("#problem")).to_contain_text("wrong token")
        page.reload()
        page.fill("#token", "secret")
        page.keyboard.press("Enter")
        expect(page.locator("#summary")).to_contain_text("300 rows")
        expect(page.locator("#problem")).to_be_hidden()


def test_an_unfinished_last_word_is_a_prefix(page: Page, tmp_path: Path) -> None:
    titles = ["Linear algebra", "Linear regression", "Regression tests", "Linearity"]
    with serving(convert(tmp_path / "t.tatami", [{"title": title} for title in titles], "--index", "title")) as url:
        page.goto(url)
        for query, found in [
            ("linear regressi", ["Linear regression", "Regression tests", "Linear algebra"]),
            ("+linear +title:regressi", ["Linear regression"]),
            ("linear -regressi", ["Linear algebra", "Linear regression"]),
            ("tests linear", ["Regression tests", "Linear algebra", "Linear regression"]),
        ]:
            page.fill("#query", query)
            expect(page.locator("#results h2")).to_have_count(len(found))
            expect(page.locator("#results h2").first).to_have_text(found[0])
            assert sorted(page.locator("#results h2").all_inner_texts()) == sorted(found)


def test_enter_searches_again(page: Page, tmp_path: Path) -> None:
    rows = [{"id": number, "title": f"Note {number}"} for number in range(3)]
    notes = add(tmp_path / "notes", rows, "--key", "id", "--index", "title")
    with serving(notes) as url:
        page.goto(f"{url}?q=note")
        expect(page.locator("#results h2")).to_have_count(3)
        with changing(page, url):
            tatami("collection", "delete", notes, "--where", "id = 1", "--purge")
        page.press("#query", "Enter")
        expect(page.locator("#results h2")).to_have_text(["Note 0", "Note 2"])
        expect(page.locator("#about")).to_contain_text("2 rows")


def test_the_page_follows_columns_that_come_and_go(page: Page, tmp_path: Path) -> None:
    notes = add(tmp_path / "notes", [{"text": "first note"}], "--index", "text")
    with serving(notes) as url:
        page.goto(f"{url}?q=note")
        expect(page.locator("th")).to_have_text(["row", "score", "text"])
        with changing(page, url):
            add(notes, [{"text": "second note", "colour": "red"}])
        expect(page.locator("#about")).to_contain_text("2 rows · 2 columns")
        page.click("#changed")
        expect(page.locator("th")).to_have_text(["row", "score", "text", "colour"])
        expect(page.locator("#changed")).to_be_hidden()
        with changing(page, url):
            tatami("collection", "restore", notes, "1")
        page.fill("#query", "first")
        expect(page.locator("th")).to_have_text(["row", "score", "text"])
        expect(page.locator("#about")).to_have_text("1 row · 1 column")
        expect(page.locator("#problem")).to_be_hidden()


def test_the_rows_leave_and_return_with_their_file(page: Page, tmp_path: Path) -> None:
    path = convert(tmp_path / "t.tatami", [{"title": "Before"}], "--index", "title")
    with serving(path) as url:
        page.goto(url)
        expect(page.locator("#results h2")).to_have_text("Before")
        path.unlink()
        expect(page.locator("#problem")).to_contain_text("The source is gone")
        expect(page.locator("#results")).to_be_empty()
        convert(path, [{"title": "After"}], "--index", "title")
        expect(page.locator("#results h2")).to_have_text("After")
        expect(page.locator("#problem")).to_be_hidden()


def test_a_column_with_long_values_is_shown_shortened(page: Page, tmp_path: Path) -> None:
    rows = [{"n": n, "note": "logs " + "logging " * 20_000 if n == 1 else "short"} for n in range(20)]
    with serving(convert(tmp_path / "t.tatami", rows, "--blob", "note", "--index", "note")) as url:
        page.goto(url)
        expect(page.locator("th")).to_have_text(["row", "n", "note"])
        expect(page.locator("td:last-child").nth(0)).to_have_text("short")
        expect(page.locator("td:last-child").nth(1)).to_have_text(re.compile(r"^logs( logging){10,15}…$"))


def test_a_wide_table_says_what_it_leaves_out_and_scrolls_by_the_arrows(page: Page, tmp_path: Path) -> None:
    rows = [{f"column_{place}": place + row for place in range(130)} for row in range(60)]
    with serving(convert(tmp_path / "t.tatami", rows)) as url:
        page.goto(url)
        expect(page.locator("#summary")).to_contain_text("100 of 130 columns")
        for key in ["ArrowDown", "ArrowRight", "ArrowRight", "ArrowDown"]:
            page.keyboard.press(key)
        assert page.locator(".table").evaluate("table => table.scrollLeft") > 200
        assert "page=" not in page.url
        page.keyboard.press("n")
        expect(page.locator("#position")).to_have_text("Page 2 of 3")
        page.keyboard.press("Enter")
        expect(page.locator("#record dt")).to_have_count(130)


def test_every_filter_button_finds_its_row(page: Page, tmp_path: Path) -> None:
    moment = datetime(2026, 3, 1, 12, 30, 0, 500)
    table = pa.table(
        {
            "select": [1, 2],
            "Select": ["it's \\ \"", "b"],
            "a.b": [True, False],
            "bytes": [b"\xff\x00", b"/wA="],
            "fixed": pa.array([b"abc", b"abd"], pa.binary(3)),
            "coded": pa.array([b"\x01", b"\x02"]).dictionary_encode(),
            "uuid": pa.array([UUID(int=1).bytes, UUID(int=2).bytes], pa.uuid()),
            "single": pa.array([0.1, 0.2], pa.float32()),
            "huge": [1e300, 1.0],
            "nan": [float("nan"), 1.0],
            "decimal": [Decimal("12345678901234567890.10"), Decimal(1)],
            "date": [date(2026, 3, 1), date(2026, 3, 2)],
            "time": [time(1, 2, 3, 4), time(0)],
            "local": [moment, datetime(2020, 1, 1)],
            "zoned": pa.array([moment.replace(tzinfo=UTC), None], pa.timestamp("us", "Asia/Tokyo")),
            "span": [timedelta(seconds=90, microseconds=5), timedelta(0)],
            "absent": [None, [1]],
        }
    )
    with pa.ipc.new_file(tmp_path / "t.arrow", table.schema) as writer:
        writer.write_table(table)
    tatami("convert", tmp_path / "t.arrow", tmp_path / "t.tatami")
    with serving(tmp_path / "t.tatami") as url:
        page.goto(url)
        for place, name in enumerate(table.column_names):
            expect(page.locator("tbody tr")).to_have_count(2)
            page.locator(".opener").first.click()
            page.locator("#record dl > div").nth(place).locator(".narrow").click()
            expect(page.locator(".opener"), name).to_have_text(["0"])
            page.evaluate("history.go(-2)")


def test_a_slow_answer_is_visibly_waited_for(page: Page, site: str) -> None:
    page.goto(f"{site}?q=zone")
    expect(page.locator("#summary")).to_contain_text("298 matches")
    held: list[Route] = []
    page.route(re.compile(r"/(search|get)\?"), lambda route: held.append(route))
    page.locator(".opener").first.click()
    expect(page.locator("#record")).to_contain_text("Waiting")
    page.keyboard.press("Escape")
    expect(page).to_have_url(f"{site}?q=zone")
    page.fill("#query", "durable")
    expect(page.locator("#waiting")).to_be_visible()
    expect(page.locator("#summary")).to_be_hidden()
    expect(page.locator("#results")).not_to_have_css("opacity", "1")
    held[-1].continue_()
    expect(page.locator("#summary")).to_contain_text("1 match")
    expect(page.locator("#waiting")).to_be_hidden()
    expect(page.locator("#results")).to_have_css("opacity", "1")


def test_matches_are_lit_in_titles_and_snippets_end_in_whole_words(page: Page, tmp_path: Path) -> None:
    rows = [{"title": "Baleen of the whale", "body": "/".join(["whale", "swimming", "northwards"] * 60)}]
    with serving(convert(tmp_path / "t.tatami", rows, "--index", "title,body")) as url:
        page.goto(f"{url}?q=baleen whale swimming northwards")
        expect(page.locator("#results h2 mark")).to_have_text(["Baleen", "whale"])
        lit = page.locator(".snippet mark").first.evaluate("mark => getComputedStyle(mark).backgroundColor")
        expect(page.locator("#results h2 mark").first).to_have_css("background-color", lit)
        assert set(re.findall(r"\w+", page.inner_text(".snippet"))) == {"whale", "swimming", "northwards"}


def test_buttons_are_large_enough_for_a_finger_on_a_phone(page: Page, site: str) -> None:
    page.set_viewport_size(PHONE)
    page.goto(f"{site}?q=zone")
    page.locator(".opener").first.click()
    expect(page.locator("#record .narrow").first).to_be_attached()
    sizes = page.locator("button:visible").evaluate_all(
        "all => all.map(it => Math.min(it.offsetWidth, it.offsetHeight))"
    )
    assert len(sizes) > 20 and min(sizes) >= 44


def test_a_switch_chooses_between_words_and_meaning(page: Page, site: str, folder: Path) -> None:
    titles = ["ocean liners", "the sea", *(f"filler w{number}" for number in range(20))]
    rows = [{"title": title, "kind": ["ship", "other"][number > 0]} for number, title in enumerate(titles)]
    crawl = add(folder / "embedded", rows, "--index", "title")
    with serving_toy_model() as endpoint:
        tatami("collection", "embed", crawl, "v", "--from", "title", "--embedder", endpoint.url)
        with serving(crawl, TATAMI_EMBEDDER=endpoint.url) as url:
            page.goto(f"{url}?q=ocean")
            expect(page.get_by_label("both")).to_be_checked()
            expect(page.locator("#summary")).to_contain_text("22 best matches")
            expect(page.locator("#results h2").nth(1)).to_have_text("the sea")
            expect(page.locator("#counts")).to_contain_text("21")
            page.get_by_text("words", exact=True).click()
            expect(page.locator("#results h2")).to_have_text(["ocean liners"])
            page.get_by_text("meaning", exact=True).click()
            expect(page.locator("#results h2")).to_have_count(10)
            page.go_back()
            expect(page.get_by_label("words")).to_be_checked()
            assert_fits_a_phone(page)
    page.goto(site)
    expect(page.locator("#summary")).to_contain_text("300 rows")
    expect(page.locator("#retrieval")).to_be_hidden()
