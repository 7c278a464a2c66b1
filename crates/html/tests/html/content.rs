//! Which part of a page is its main content.

use crate::page;

const FIRST: &str = "The ferry leaves the north pier at seven, and crosses the sound in a little under an hour.";
const SECOND: &str = "In winter it sails only when the wind allows, so travellers should ask at the harbour office.";
const OTHER: &str = "Our readers also enjoy the weekly letter about trains, which comes out on every Friday morning.";

fn article() -> String {
    format!("<h1>The ferry</h1><p>{FIRST}</p><p>{SECOND}</p>")
}

#[track_caller]
fn assert_is_the_article(html: &str) {
    assert_eq!(page(html).main_content(), format!("# The ferry\n\n{FIRST}\n\n{SECOND}"), "{html}");
}

#[test]
fn what_surrounds_an_article_is_left_out() {
    for around in [
        "<nav><a href=/>Home</a></nav>",
        "<header><a href=/>Home</a> <a href=/news>News</a></header>",
        "<div><a href=/>Home</a> <a href=/news>News</a> <a href=/shop>Shop</a></div>",
        "<div><span class=post-date>4 May</span><button>Print</button></div>",
        "<div><h2>Related posts</h2><a href=/t>Trains</a> for all</div>",
        &format!("<div id=cookieBanner><p>{OTHER}<p>{OTHER}</div>"),
        &format!("<aside>{OTHER}</aside>"),
        &format!("<footer>{OTHER}</footer>"),
        &format!("<div class='site-sidebar'>{OTHER}</div>"),
        &format!("<div hidden>{OTHER}</div>"),
        &format!("<div id=comments><p>{OTHER}</div>"),
    ] {
        assert_is_the_article(&format!("{around}<div>{}</div>", article()));
        assert_is_the_article(&format!("<main>{}</main>{around}", article()));
    }
}

#[test]
fn a_misleading_name_does_not_cost_the_article() {
    for open in
        ["<div class=sidebar-layout>", "<nav>", "<form>", "<div class='post tag-cookies'>", "<div class=comments>"]
    {
        assert_is_the_article(&format!("{open}{}", article()));
    }
    let paragraphs: String = (0..6).map(|n| format!("<div class=widget>{n} {FIRST}</div>")).collect();
    assert_eq!(page(&format!("<h1>T</h1>{paragraphs}")).main_content().matches(FIRST).count(), 6);
}

#[test]
fn a_part_for_each_size_of_screen_is_read_once() {
    let body = format!("<p>{FIRST}<p>{SECOND}");
    assert_is_the_article(&format!("<h1>The ferry</h1><div class=wide>{body}</div><div class=narrow>{body}</div>"));
}

#[test]
fn a_thread_is_its_posts() {
    let post = |text| format!("<div class=comment><div>Joined in May</div><div class=message-body>{text}</div></div>");
    assert_is_the_article(&format!("<h1>The ferry</h1>{}{}", post(FIRST), post(SECOND)));
}

#[test]
fn a_folded_answer_is_content() {
    let html = format!("<h1>The ferry</h1><p>{FIRST}<div role=tabpanel hidden>{SECOND}</div>");
    assert_is_the_article(&html);
}

#[test]
fn a_listing_keeps_its_links() {
    let items: String = (0..9).map(|n| format!("<li><a href=/{n}>Timetable of route {n}</a>")).collect();
    let markdown = page(&format!("<nav><a href=/>Home</a></nav><h1>Routes</h1><ul>{items}</ul>")).main_content();
    assert!(
        markdown.starts_with("# Routes\n\n- Timetable of route 0\n") && markdown.ends_with("route 8"),
        "{markdown}"
    );
}

#[test]
fn a_page_with_text_never_comes_out_empty() {
    assert_eq!(page("<nav>Home</nav>").main_content(), "Home");
    assert_eq!(page("<script>start()</script><img src=a>").main_content(), "");
}
