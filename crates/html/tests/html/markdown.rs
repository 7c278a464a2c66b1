//! The main content's form.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::page;

#[track_caller]
fn assert_markdown(html: &str, markdown: &str) {
    assert_eq!(page(html).main_content(), markdown);
}

#[test]
fn headings_and_quotations_are_kept() {
    assert_markdown(
        "<h1>Ferries</h1><p>They <em>sail</em> from <a href=/p>the pier</a>.<h3>In <code>C#</code></h3>\
         <blockquote><p>One<p>Two</blockquote>",
        "# Ferries\n\nThey sail from the pier.\n\n### In `C#`\n\n> One\n>\n> Two",
    );
}

#[test]
fn lists_keep_their_numbers_and_their_nesting() {
    assert_markdown(
        "<ol start=9><li>Board<ul><li>by foot<li>by car</ul><li>Sail</ol><p>Land",
        "9. Board\n   - by foot\n   - by car\n10. Sail\n\nLand",
    );
}

#[test]
fn code_keeps_its_lines_and_its_language() {
    assert_markdown(
        "<p>Run <code>a`b</code>:<pre><code class=language-sh>if <span class=comment>a_*</span>\n  ```\n</code></pre>",
        "Run `` a`b ``:\n\n````sh\nif a_*\n  ```\n````",
    );
}

#[test]
fn a_table_of_data_is_a_table_and_one_for_layout_is_not() {
    assert_markdown(
        "<table><caption>Fares</caption><tr><th>Who<th colSpan=2>Price<tr><td>a|b<td class=date>1<br>2<td>3</table>",
        "Fares\n\n| Who | Price |  |\n| --- | --- | --- |\n| a\\|b | 1 2 | 3 |",
    );
    assert_markdown("<table><tr><td><h1>Ferries</h1><p>They sail.</table>", "# Ferries\n\nThey sail.");
}

#[test]
fn a_cell_that_spans_rows_keeps_later_cells_in_their_columns() {
    let header = "<table><tr><th>a<th>b<th>c";
    for (rows, expected) in [
        ("<tr><td rowspan=2>1<td>2<td>3<tr><td>5<td>6<tr><td>7", "| 1 | 2 | 3 |\n|  | 5 | 6 |\n| 7 |"),
        ("<tr><td colspan=2 rowSpan=0>1<td>3<tr><td>6<tr><td>9", "| 1 |  | 3 |\n|  |  | 6 |\n|  |  | 9 |"),
        ("<tr><td>1<td rowspan=3>2<tr><tr><td>7<td>9<tr><td>x<td>y", "| 1 | 2 |\n| 7 |  | 9 |\n| x | y |"),
        ("<tr><td rowspan=9>1<td>2<tbody><tr><td>4<td>5", "| 1 | 2 |\n| 4 | 5 |"),
    ] {
        assert_markdown(&format!("{header}{rows}</table>"), &format!("| a | b | c |\n| --- | --- | --- |\n{expected}"));
    }
}

#[test]
fn a_pages_text_is_never_read_as_markdown() {
    let parts: Vec<&str> =
        "a,b,1,1.,2), , ,#,*,**,_,-,--,+,=,>,<,<b>,`,```,~,~~,[,],(,),!,:,|,\\,&,&amp;,;,\n".split(',').collect();
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(1..9)).map(|_| parts[random.usize(..parts.len())]).collect();
        let html = text.replace('&', "&amp;").replace('<', "&lt;").replace('\n', "<br>");
        let markdown = page(&format!("<p>{html}")).main_content();
        let mut read_back = String::new();
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
            match event {
                Event::Text(text) => read_back.push_str(&text),
                Event::Start(Tag::Paragraph) | Event::End(_) | Event::SoftBreak => read_back.push(' '),
                other => panic!("{text:?} became {markdown:?}, which holds {other:?}"),
            }
        }
        assert!(read_back.split_whitespace().eq(text.split_whitespace()), "{text:?} became {markdown:?}");
    }
}
