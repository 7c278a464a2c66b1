//! Web pages. An input is a byte for the header that the page was served with, and the page.

use tatami_html::{Origin, Page, decode_text, detect_language};
use tatami_runtime::Result;

use super::Target;
use crate::Files;
use crate::parts::pick;

pub const TARGET: Target = Target { name: "html", seeds, run, files: Some(files) };

const CONTENT_TYPES: [Option<&str>; 4] =
    [None, Some("text/html; charset=utf-8"), Some("application/xhtml+xml"), Some("text/html; charset=shift_jis")];

/// The indents of deep lists and the padding of wide cells are the most that a byte can add.
const MAX_GROWTH: usize = 128;

fn seeds() -> Vec<Vec<u8>> {
    let pages: [&[u8]; 4] = [
        b"<!DOCTYPE html><meta charset=koi8-r><title>A &amp; b</title><nav><a href=/>Home</a></nav><main><h1>\xf0\xc1</h1>\
          <p class=entry-content>A paragraph that is long enough to be the <b>prose<i> of</b> its</i> page<sup>1</sup>.\
          <h2>Related posts</h2><a href=b>More</a></main><div id=comments hidden>x</div><footer>&#x80;</footer>",
        b"<ol start=7><li>a<blockquote><pre><code class=language-c>`x`\r\n</code></pre></ol><table><caption>c<tr><th>a|\
          <td colspan=2>*b*<tr><td>1.<td style='display:none'>2</table><ruby>a<rt>b</ruby><textarea>&lt;</textarea>",
        b"<?xml version='1.0' encoding='gbk'?><script><!--<script></script>--></script><noscript><p>\xb6\xc9</noscript>\
          <svg><![CDATA[x]]><foreignObject><math><annotation-xml encoding=text/html><object><template><select><option>",
        b"\xff\xfe<\0p\0>\0\xe9\0",
    ];
    pages.into_iter().zip(0..).map(|(page, number)| [&[number & 2], page].concat()).collect()
}

fn files(input: &[u8]) -> Files {
    Files::one("input.html", input.get(1..).unwrap_or_default().to_vec())
}

fn run(input: &[u8]) -> Result<()> {
    let Some((&header, bytes)) = input.split_first() else { return Ok(()) };
    let origin = Origin { content_type: *pick(&CONTENT_TYPES, header), ..Origin::default() };
    let page = Page::parse(bytes, &origin);
    assert!(page.title().is_none_or(|title| !title.contains('\n')));
    for text in [page.text(), page.main_content(), decode_text(bytes, &origin).text.into_owned()] {
        assert!(text.len() <= MAX_GROWTH * bytes.len(), "{text:?}");
        assert!(detect_language(&text).is_none_or(|code| code.len() == 3));
    }
    Ok(())
}
