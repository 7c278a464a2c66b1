"""The page that `tatami inspect --html` writes."""

import json
import re
from pathlib import Path

import pytest
from browsing import MARKUP, ODD_COLUMN, PHONE, add, assert_fits_a_phone, assert_inert, convert, report, tatami
from playwright.sync_api import Page, expect


def share_drawn_as_read(page: Page) -> float:
    widths = page.locator(".map .read").evaluate_all("all => all.map(it => it.getBoundingClientRect().width)")
    return sum(widths) / page.locator(".map").bounding_box()["width"]


def assert_whole(page: Page, selector: str) -> None:
    """Fails if any of these elements is cut by a box around it, or reaches out of its card."""
    is_cut = """element => {
        const text = document.createRange();
        text.selectNodeContents(element);
        const { left, right } = text.getBoundingClientRect();
        for (let box = element; box.tagName !== "BODY"; box = box.parentElement) {
            const edges = box.getBoundingClientRect();
            if (left < edges.left - 1 || right > edges.right + 1) return true;
        }
        return false;
    }"""
    elements = page.locator(selector).all()
    assert elements
    assert [element.text_content() for element in elements if element.evaluate(is_cut)] == []


def test_markup_stays_text_in_the_report(page: Page, pages: Path) -> None:
    report(page, pages, "--where", "title != '<script>window.ran=1</script>'")
    expect(page.locator("h1")).to_have_text(pages.name)
    expect(page.locator("#columns")).to_contain_text(ODD_COLUMN)
    expect(page.locator("#rows")).to_contain_text(MARKUP[:30])
    expect(page.locator("#index")).to_contain_text("title")
    expect(page.locator("#index")).to_contain_text("Positions are kept")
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


@pytest.mark.parametrize("group_rows", [20, 50, 200])
def test_scattered_reads_are_drawn_to_scale(page: Page, tmp_path: Path, group_rows: int) -> None:
    rows = [{"part": number // group_rows % 20} for number in range(12_000 if group_rows == 20 else 6000)]
    path = convert(tmp_path / "t.tatami", rows, "--row-group-rows", str(group_rows))
    report(page, path, "--where", "part = 3")
    expected = sum(row["part"] == 3 for row in rows) / len(rows)
    assert share_drawn_as_read(page) == pytest.approx(expected, abs=0.01)
    page.set_viewport_size(PHONE)
    assert share_drawn_as_read(page) == pytest.approx(expected, abs=0.02)
    assert_whole(page, ".map .strip")


@pytest.mark.parametrize("condition", ["match('needle')", "_row < 10", "match('needle') AND n > 5"])
def test_a_few_rows_of_a_large_group_are_a_sliver(page: Page, tmp_path: Path, condition: str) -> None:
    rows = [{"n": number, "text": "needle" if number == 700 else "hay"} for number in range(4000)]
    report(
        page, convert(tmp_path / "t.tatami", rows, "--index", "text", "--row-group-rows", "2000"), "--where", condition
    )
    assert 0 < share_drawn_as_read(page) < 0.02


def test_long_names_are_whole_on_a_phone(page: Page, tmp_path: Path) -> None:
    names = [f"customer_shipping_address_line_number_{end}" for end in ["one", "two"]] + [
        "عنوان_الشحن_الخاص_بالعميل_في_السطر_الأول"
    ]
    rows = [dict.fromkeys(names, f"street {number}") for number in range(50)]
    flags = ["--index", ",".join(names), "--sort-key", names[0], "--bloom", names[2]]
    page.set_viewport_size(PHONE)
    report(page, convert(tmp_path / "t.tatami", rows, *flags))
    expect(page.locator("#columns .name")).to_have_text(names)
    expect(page.locator("#columns .role")).to_contain_text(["key", "indexed", "indexed", "indexed", "bloom"])
    assert_whole(page, "#columns .name, #columns .role, #index .name, #index td.number")
    assert_fits_a_phone(page)


def test_of_many_columns_the_largest_come_first(page: Page, tmp_path: Path) -> None:
    rows = [{f"c{place}": 0 for place in range(2000)} | {"c1234": f"{row**9:x}", "c77": row**2} for row in range(100)]
    report(page, convert(tmp_path / "t.tatami", rows))
    assert page.locator("#columns .name:visible").all_inner_texts()[:2] == ["c1234", "c77"]
    assert page.evaluate("document.documentElement.scrollHeight") < 5000
    expect(page.locator("#columns .rest > summary")).to_contain_text("1,960 smaller columns")
    expect(page.locator("#columns .name")).to_have_count(2000)


@pytest.mark.parametrize("is_collection", [True, False])
def test_a_column_shows_the_encoding_that_holds_its_data(page: Page, tmp_path: Path, is_collection: bool) -> None:
    bulk = [{"n": number * 7919 % 5003} for number in range(5000)]
    report(page, convert(tmp_path / "bulk.tatami", bulk))
    expected = page.locator("#columns .chip").all_inner_texts()
    if is_collection:
        source = add(add(tmp_path / "c", [{"n": 1}]), bulk)
    else:
        source = convert(tmp_path / "t.tatami", [{"n": 1}] * 5000 + bulk, "--row-group-rows", "5000")
    report(page, source)
    assert page.locator("#columns .chip").all_inner_texts() == expected
    assert "constant" not in expected


def test_an_old_version_says_so_and_removed_ones_are_marked(page: Page, tmp_path: Path) -> None:
    crawl = add(tmp_path / "crawl", [{"id": number} for number in range(12_345)], "--key", "id")
    tatami("collection", "delete", crawl, "--where", "id = 0", "--purge")
    oldest = json.loads(tatami("inspect", crawl, "--json"))["collection"]["version"]
    tatami("collection", "delete", crawl, "--where", "id <= 44")
    report(page, crawl, "--at", str(oldest))
    expect(page.locator("header")).to_contain_text(f"old version {oldest}; the latest is {oldest + 1}")
    expect(page.locator("#versions .title")).to_contain_text(f"to {oldest + 1}")
    marks = page.locator("#versions td:first-child").all_inner_texts()
    assert marks[:2] == [f"{oldest + 1}", f"{oldest} shown"] and marks[-1] == "1 removed"
    first_kept = int(re.search(r"(\d+) to", page.inner_text("#versions .title"))[1])
    assert marks[-first_kept + 1 :] == [f"{version} removed" for version in range(first_kept - 1, 0, -1)]

    report(page, crawl)
    expect(page.locator("header")).not_to_contain_text("old version")
    expect(page.locator("#files [data-heading='Live rows']")).to_have_text("12,300")
    expect(page.locator("#files [data-heading=Deleted]")).to_have_text("44")
    expect(page.locator("#columns")).to_contain_text("44 deleted rows")
    page.set_viewport_size(PHONE)
    assert_whole(page, "#files td, #versions td")
