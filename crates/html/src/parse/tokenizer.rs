//! Splits markup into tags and text, as the HTML standard's tokenizer does.
//!
//! The libraries' tokenizers take input in pieces, so they copy each name and value and step through each script. With
//! the whole page at hand, this one jumps to the next delimiter and gives ranges. `tests.rs` compares it with theirs.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;

use super::scan::{blank_end, ends_name, find, name_end};

static END_TAG_OPEN: LazyLock<memmem::Finder<'static>> = LazyLock::new(|| memmem::Finder::new("</"));
static COMMENT_OPEN: LazyLock<memmem::Finder<'static>> = LazyLock::new(|| memmem::Finder::new("<!--"));

pub(super) enum Token {
    /// Text whose character references are not yet resolved.
    Text(Range<usize>),
    /// Text of nothing but white space and control characters.
    Blank(Range<usize>),
    /// The content of `<![CDATA[...]]>`.
    Literal(Range<usize>),
    /// Its attributes were given to the callback.
    Start {
        name: Range<usize>,
        is_self_closing: bool,
    },
    End {
        name: Range<usize>,
    },
    Doctype,
}

pub(super) struct Tokenizer<'a> {
    html: &'a [u8],
    position: usize,
}

impl<'a> Tokenizer<'a> {
    pub fn new(html: &'a str) -> Self {
        Self { html: html.as_bytes(), position: 0 }
    }

    /// How many bytes have been read.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The next token but for comments. `attribute` is given each attribute's name and value.
    ///
    /// `allows_cdata` says whether the current element is SVG or MathML; elsewhere CDATA is a comment.
    #[inline]
    pub fn next(
        &mut self,
        allows_cdata: impl Fn() -> bool,
        mut attribute: impl FnMut(&'a [u8], Range<usize>),
    ) -> Option<Token> {
        loop {
            let start = self.position;
            match self.html.get(start..)? {
                [] => return None,
                [b'<', letter, ..] if letter.is_ascii_alphabetic() => {
                    let name = self.tag_name(start + 1);
                    let is_self_closing = self.attributes(&mut attribute)?;
                    return Some(Token::Start { name, is_self_closing });
                }
                [b'<', b'/', letter, ..] if letter.is_ascii_alphabetic() => {
                    let name = self.tag_name(start + 2);
                    self.attributes(&mut |_, _| {})?;
                    return Some(Token::End { name });
                }
                [b'<', b'!', b'-', b'-', ..] => self.skip_comment(start + 4),
                rest @ [b'<', b'!', ..] if rest.starts_with(b"<![CDATA[") && allows_cdata() => {
                    let content = start + "<![CDATA[".len();
                    let end = memmem::find(&self.html[content..], b"]]>").map_or(self.html.len(), |at| content + at);
                    self.position = end + "]]>".len();
                    return Some(Token::Literal(content..end));
                }
                rest @ ([b'<', b'!' | b'?', ..] | [b'<', b'/', _, ..]) => {
                    self.position = self.html.len().min(find(self.html, start, b'>') + 1);
                    if starts_with_ignoring_case(rest, b"<!doctype") {
                        return Some(Token::Doctype);
                    }
                }
                _ => {
                    self.position = blank_end(self.html, start);
                    if self.position > start && self.html.get(self.position) == Some(&b'<') {
                        return Some(Token::Blank(start..self.position));
                    }
                    self.position = find(self.html, self.position.max(start + 1), b'<');
                    return Some(Token::Text(start..self.position));
                }
            }
        }
    }

    /// Takes the content of an element that holds no markup, such as `style`. Its end tag is the next token.
    pub fn raw_text(&mut self, name: &str) -> Range<usize> {
        let start = self.position;
        let mut end = self.find_end_tag(name, start);
        if name == "script" {
            end = self.script_end(start, end);
        }
        self.position = end;
        start..end
    }

    /// Takes the text and the end tag of the element that has just started, if it holds nothing else.
    #[inline]
    pub fn text_and_end_tag(&mut self, name: &str) -> Option<Range<usize>> {
        let text = self.position..find(self.html, self.position, b'<');
        let tag = self.html[text.end..].strip_prefix(b"</")?;
        // A loop, since the name is too short to repay a call to `memcmp`.
        if tag.get(name.len()) != Some(&b'>') || !name.bytes().zip(tag).all(|(wanted, &byte)| wanted == byte) {
            return None;
        }
        self.position = text.end + "</>".len() + name.len();
        Some(text)
    }

    /// Takes all that is left, which is how `plaintext` is read.
    pub fn rest(&mut self) -> Range<usize> {
        std::mem::replace(&mut self.position, self.html.len())..self.html.len()
    }

    fn find_end_tag(&self, name: &str, from: usize) -> usize {
        let mut candidates = END_TAG_OPEN.find_iter(&self.html[from..]).map(|at| from + at);
        candidates.find(|at| self.is_name_at(at + 2, name)).unwrap_or(self.html.len())
    }

    /// Within `<!--`, a script can write a `<script>` of its own, whose end tag is then not this script's.
    fn script_end(&self, start: usize, first_end_tag: usize) -> usize {
        let Some(comment) = COMMENT_OPEN.find(&self.html[start..first_end_tag]) else { return first_end_tag };
        let mut in_comment = false;
        let mut in_inner_script = false;
        let from = start + comment;
        for at in memchr::memchr2_iter(b'<', b'>', &self.html[from..]).map(|at| from + at) {
            let rest = &self.html[at..];
            if rest.starts_with(b"<!--") {
                in_comment = true;
            } else if self.html[..=at].ends_with(b"-->") {
                in_comment = false;
                in_inner_script = false;
            } else if rest.starts_with(b"</") && self.is_name_at(at + 2, "script") {
                if !in_inner_script {
                    return at;
                }
                in_inner_script = false;
            } else if in_comment && rest.starts_with(b"<") && self.is_name_at(at + 1, "script") {
                in_inner_script = true;
            }
        }
        self.html.len()
    }

    fn is_name_at(&self, at: usize, name: &str) -> bool {
        let rest = &self.html[at..];
        starts_with_ignoring_case(rest, name.as_bytes()) && rest.get(name.len()).is_some_and(|&byte| ends_name(byte))
    }

    fn skip_comment(&mut self, content: usize) {
        // `<!-->` and `<!--->` are whole comments, so the dashes of the opening count.
        let mut closers = memchr::memchr_iter(b'>', &self.html[content..]).map(|at| content + at);
        let end = closers.find(|&at| self.html[..at].ends_with(b"--") || self.html[content..at].ends_with(b"--!"));
        self.position = end.map_or(self.html.len(), |end| end + 1);
    }

    #[inline]
    fn tag_name(&mut self, start: usize) -> Range<usize> {
        self.position = name_end(self.html, start, b'>');
        start..self.position
    }

    /// Reads to the tag's end, and says whether that is `/>`. `None` if the page ends first, which drops the tag.
    #[inline]
    fn attributes(&mut self, attribute: &mut impl FnMut(&'a [u8], Range<usize>)) -> Option<bool> {
        let html = self.html;
        let mut at = std::mem::replace(&mut self.position, html.len());
        loop {
            let start = match html[at..] {
                [b'>', ..] => at,
                [b' ', b'a'..=b'z', ..] => at + 1,
                _ => self.skip_while(at, |byte| byte.is_ascii_whitespace() || byte == b'/'),
            };
            if *html.get(start)? == b'>' {
                self.position = start + 1;
                return Some(start > at && html[start - 1] == b'/');
            }
            let end = name_end(html, start + 1, b'=');
            let value;
            (value, at) = match html[end..] {
                [b'=', b'"', ..] => self.quoted_value(end + 1)?,
                _ => self.any_value(end)?,
            };
            attribute(&html[start..end], value);
        }
    }

    /// The value that follows an attribute's name, if any, and the place after it.
    fn any_value(&self, name_end: usize) -> Option<(Range<usize>, usize)> {
        let at = self.skip_while(name_end, |byte| byte.is_ascii_whitespace());
        if *self.html.get(at)? != b'=' {
            return Some((at..at, at));
        }
        let start = self.skip_while(at + 1, |byte| byte.is_ascii_whitespace());
        if matches!(self.html.get(start)?, b'"' | b'\'') {
            return self.quoted_value(start);
        }
        let end = self.skip_while(start, |byte| !byte.is_ascii_whitespace() && byte != b'>');
        Some((start..end, end))
    }

    #[inline(always)]
    fn quoted_value(&self, quote: usize) -> Option<(Range<usize>, usize)> {
        let end = find(self.html, quote + 1, self.html[quote]);
        (end < self.html.len()).then_some((quote + 1..end, end + 1))
    }

    #[inline]
    fn skip_while(&self, mut at: usize, is_skipped: impl Fn(u8) -> bool) -> usize {
        while self.html.get(at).is_some_and(|&byte| is_skipped(byte)) {
            at += 1;
        }
        at
    }
}

fn starts_with_ignoring_case(text: &[u8], start: &[u8]) -> bool {
    text.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start))
}
