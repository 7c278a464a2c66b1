//! All the text that a browser shows.

use tatami_html::{Origin, Page};

use crate::page;

#[track_caller]
fn assert_texts(cases: &[(&str, &str)]) {
    for (html, text) in cases {
        assert_eq!(page(html).text(), *text, "{html}");
    }
}

#[test]
fn blocks_are_lines_and_white_space_collapses() {
    assert_texts(&[
        ("<h1> Ferry \n times </h1><p>one <b>t</b>wo<p>three<br>four", "Ferry times\none two\nthree\nfour"),
        ("<table><tr><td>a<td>b<tr><td>c</table>", "a b\nc"),
        ("<b>a</b> <i>b</i>\n<!-- c -->d", "a b d"),
        ("<pre>\nif a:\r\n  <b>b</b>\n  <i>c</i></pre>d", "if a:\n  b\n  c\nd"),
        ("har&shy;bour &lt;&amp;&#233;&copy 1 < 2", "harbour <&é© 1 < 2"),
    ]);
}

#[test]
fn an_unclosed_element_ends_where_a_browser_ends_it() {
    assert_texts(&[
        ("<a href=/><svg><path d=M0 /></a><p>ferry", "ferry"),
        ("<svg><defs><g><div>ferry", "ferry"),
        ("<math><annotation>x<p>ferry", "ferry"),
        ("<head><title>T</title><p>ferry", "ferry"),
        ("<ul><li hidden>bus<li>ferry</ul>", "ferry"),
        ("<table><tr><td>b</td></tr>a</table>", "a\nb"),
        ("<script><!-- <script></script> --></script>ferry", "ferry"),
        ("<title/><script src=a.js /><p>ferry", "ferry"),
    ]);
}

#[test]
fn what_a_browser_does_not_show_is_left_out() {
    assert_texts(&[
        ("<div hidden><div>a</div>b</div>c", "c"),
        ("<p style='color: red; DISPLAY : none'>a<p style='--display:none'>b", "b"),
        ("<template><template>a</template>b</template>c<iframe>d</iframe><style>e</style>", "c"),
        ("<dialog>a</dialog><dialog open>b</dialog><p hidden=until-found>c", "b\nc"),
        ("<svg><svg></svg><title>icon</title><text>label</text></svg>", "label"),
    ]);
}

#[test]
fn what_waits_for_a_script_is_read() {
    assert_texts(&[
        ("<div id=app></div><noscript><h1>Boats</h1><p>Who sails?</noscript>", "Boats\nWho sails?"),
        ("<body hidden><div style='display:none'>ferry</div>", "ferry"),
        ("<p>a<div hidden id='S:1'>b</div>", "a\nb"),
        ("<x-card><template shadowrootmode=open>ferry</template></x-card>", "ferry"),
    ]);
}

#[test]
fn words_are_neither_glued_nor_split() {
    assert_texts(&[
        ("piers<sup><a href=#n>2</a></sup> and", "piers 2 and"),
        ("10<sup>3</sup>m on the 1<sup>st</sup>", "10 3 m on the 1st"),
        ("<a href=/a>home</a><a href=/b>news</a>", "home news"),
        ("<a href=/a>fer</a><a href=/a>ry</a>", "ferry"),
        ("<span>sale</span><span>New</span> <span>F</span><span>erry</span>", "sale New Ferry"),
        ("<ruby>灯<rp>(<rt>とう<rp>)</rp>台<rt>だい</ruby>へ", "灯台へ"),
    ]);
}

#[test]
fn a_formula_is_read_once() {
    let math = "<math><semantics><mi>y</mi><annotation encoding=application/x-tex>y</annotation></semantics></math>";
    assert_eq!(page(&format!("let {math} be")).text(), "let y be");
    let drawn = format!("let <span><span>{math}</span><span aria-hidden=true>y</span></span> be");
    assert_eq!(page(&drawn).text(), "let y be");
}

#[test]
fn the_title_is_the_first_that_is_the_pages() {
    let title = |html| page(html).title();
    assert_eq!(title("<svg><svg/><title>icon</title></svg><title> A\n&amp; <b> </title>").unwrap(), "A & <b>");
    assert_eq!(title("<title> </title><title>B</title><title>C</title>").unwrap(), "B");
    assert_eq!(title("<h1>A</h1>"), None);
}

#[test]
fn an_empty_element_of_xhtml_holds_nothing() {
    let origin = Origin { content_type: Some("application/xhtml+xml"), ..Origin::default() };
    assert_eq!(Page::parse(b"<div hidden=''/><textarea/>ferry", &origin).text(), "ferry");
}

#[test]
fn hostile_nesting_loses_no_text_and_needs_no_stack() {
    let read = || {
        for open in ["<div>", "<b>", "<ul><li>", "<blockquote>", "<table><td>", "<h2><span>", "<td><object>"] {
            let page = page(&format!("{}ferry", open.repeat(3000)));
            assert_eq!(page.text(), "ferry", "{open}");
            let markdown = page.main_content();
            assert!(markdown.ends_with("ferry") && markdown.len() < 100, "{open}: {markdown}");
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(read).unwrap().join().unwrap();
}
