//! The tree that a browser builds from markup.
//!
//! `html5ever`'s tree builder decides where each element ends and what it lies in. It is given only the tokens that can
//! change the text: no comments, scripts, styles or shapes, no indentation, and almost no attributes.

mod references;
mod scan;
mod shortcuts;
mod sink;
#[cfg(test)]
mod tests;
mod tokenizer;
mod tree;

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::FixedState;
use html5ever::tendril::StrTendril;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{self as builder, Doctype, Tag, TagKind, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts, TreeSink};
use html5ever::{Attribute, LocalName, QualName, local_name, ns};

use self::shortcuts::Insertion;
use self::sink::{Handle, Sink};
use self::tokenizer::{Token, Tokenizer};
pub(crate) use self::tree::{AttributeName, Element, NodeData, NodeId, Tree, Vocabulary};

/// A pattern for any of these element names. They are interned, so matching one compares numbers.
macro_rules! named {
    ($($name:tt)|+) => { $(html5ever::local_name!($name))|+ };
}
pub(crate) use named;

/// Deeper elements are closed at once, so their content follows them. The builder searches the open elements at many
/// tags, which would take quadratic time without a limit. Browsers have the same one.
const MAX_DEPTH: u16 = 512;

/// An unclosed `<object>` or `<template>` can leave a marker in a list that the builder searches. After this many,
/// objects' tags are passed over, and templates are skipped unparsed.
const MAX_MARKER_TAGS: usize = 2048;

/// The builder opens these again in each block, until their end tag comes. It remembers three of each.
const FORMATTING_ELEMENTS: [&str; 14] =
    ["a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"];

pub(crate) struct Parser<'a> {
    html: &'a str,
    tokenizer: Tokenizer<'a>,
    builder: TreeBuilder<Handle, Sink>,
    /// A copy of `html`, of which text nodes share parts.
    shared: StrTendril,
    attributes: Vec<(AttributeName, Range<u32>)>,
    /// Whether `<div/>` is a whole element, as in XHTML.
    is_xml: bool,
    /// How many `<pre>` tags have had no end tag. Within one, white space is text like any other.
    open_pre_tags: usize,
    /// Whether the last `<a>` has had no end tag.
    is_in_link: bool,
    /// The formatting elements that have had no end tag in their turn.
    open_formatting: Vec<LocalName>,
    marker_tags: usize,
    /// Where the builder would put the next text, if that is known.
    insertion: Option<Insertion>,
}

impl<'a> Parser<'a> {
    pub fn new(html: &'a str, is_xml: bool) -> Self {
        let shared = StrTendril::from_slice(html);
        let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
        let builder = TreeBuilder::new(Sink::new(shared.clone()), options);
        Self {
            html,
            tokenizer: Tokenizer::new(html),
            builder,
            shared,
            attributes: Vec::new(),
            is_xml,
            open_pre_tags: 0,
            is_in_link: false,
            open_formatting: Vec::new(),
            marker_tags: 0,
            insertion: None,
        }
    }

    /// Parses up to the next `<meta>` that names an encoding, and gives its label. `None` at the page's end.
    pub fn next_charset(&mut self) -> Option<StrTendril> {
        loop {
            self.limit_reopening();
            let first_attribute = self.attributes.len();
            let is_foreign = || self.builder.adjusted_current_node_present_but_not_in_html_namespace();
            let token = self.tokenizer.next(is_foreign, |name, value| {
                // If an attribute repeats, the first counts.
                if let Some(name) = AttributeName::parse(name)
                    && self.attributes[first_attribute..].iter().all(|(earlier, _)| *earlier != name)
                {
                    self.attributes.push((name, offset(value.start)..offset(value.end)));
                }
            });
            match token? {
                Token::Blank(_) if self.open_pre_tags == 0 => self.builder.sink.has_space.set(true),
                Token::Blank(text) | Token::Text(text) => self.text(text, true),
                Token::Literal(text) => self.text(text, false),
                Token::Start { name, is_self_closing } => {
                    let attributes = offset(first_attribute)..offset(self.attributes.len());
                    if let Some(label) = self.start(self.name(name), attributes, is_self_closing) {
                        return Some(label);
                    }
                }
                Token::End { name } => match self.name(name) {
                    name if is_shape(&name) && self.is_foreign() => {}
                    name => self.end(name),
                },
                // All that the doctype changes in the tree is whether a table ends a paragraph.
                Token::Doctype => {
                    let doctype = Doctype { name: Some("html".into()), ..Doctype::default() };
                    let _ = self.feed(builder::DoctypeToken(doctype));
                }
            }
        }
    }

    pub fn finish(mut self) -> Tree {
        while self.next_charset().is_some() {}
        let _ = self.feed(builder::EOFToken);
        let mut tree = self.builder.sink.finish();
        tree.attributes = self.attributes;
        tree
    }

    #[inline]
    fn name(&self, name: Range<usize>) -> LocalName {
        match &self.html[name] {
            // Most tags are among these, which are found sooner than by interning.
            "a" => local_name!("a"),
            "br" => local_name!("br"),
            "button" => local_name!("button"),
            "div" => local_name!("div"),
            "h2" => local_name!("h2"),
            "h3" => local_name!("h3"),
            "i" => local_name!("i"),
            "img" => local_name!("img"),
            "li" => local_name!("li"),
            "link" => local_name!("link"),
            "meta" => local_name!("meta"),
            "p" => local_name!("p"),
            "path" => local_name!("path"),
            "script" => local_name!("script"),
            "span" => local_name!("span"),
            "strong" => local_name!("strong"),
            "svg" => local_name!("svg"),
            "td" => local_name!("td"),
            "ul" => local_name!("ul"),
            name if name.bytes().any(|byte| byte.is_ascii_uppercase()) => intern(&name.to_ascii_lowercase()),
            name => intern(name),
        }
    }

    /// Ends the formatting elements once there are more nodes than bytes. Left open, they would add 42 nodes to each
    /// `<p>x`.
    #[inline]
    fn limit_reopening(&mut self) {
        if self.builder.sink.tree.borrow().len() > self.tokenizer.position() + usize::from(MAX_DEPTH) {
            for name in FORMATTING_ELEMENTS.repeat(3) {
                self.end(name.into());
            }
        }
    }

    /// Whether the current element is SVG or MathML.
    fn is_foreign(&self) -> bool {
        self.insertion.is_none() && self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }

    fn text(&mut self, range: Range<usize>, has_references: bool) {
        let text = self.characters(range, has_references);
        match self.insertion {
            Some(insertion) => self.builder.sink.append_text(insertion.parent, text),
            None => drop(self.feed(builder::CharacterTokens(text))),
        }
    }

    #[inline]
    fn characters(&self, range: Range<usize>, has_references: bool) -> StrTendril {
        let text = &self.html[range.clone()];
        if memchr::memchr2(b'&', 0, text.as_bytes()).is_none() {
            self.shared.subtendril(offset(range.start), offset(range.len()))
        } else {
            let resolved = if has_references { references::resolve(text) } else { text.to_owned() };
            if resolved.contains('\0') { resolved.replace('\0', "").into() } else { resolved.into() }
        }
    }

    /// Gives the label of a `<meta>` that names an encoding.
    fn start(&mut self, name: LocalName, attributes: Range<u32>, is_self_closing: bool) -> Option<StrTendril> {
        self.builder.sink.newest.set(None);
        if self.leaf(&name, &attributes, is_self_closing) {
            return None;
        }
        match name {
            named!["script" | "style"] if !self.is_foreign() => {
                self.skip_content(&name, is_self_closing);
                return None;
            }
            named!["applet" | "marquee" | "object" | "template"] if self.marker_tags < MAX_MARKER_TAGS => {
                self.marker_tags += 1;
            }
            named!["template"] => {
                self.skip_content(&name, is_self_closing);
                return None;
            }
            named!["applet" | "marquee" | "object" | "link" | "source"] => return None,
            // It would take the place of the body, and has no text of its own.
            named!["frameset"] => return None,
            named!["pre" | "listing"] => self.open_pre_tags += 1,
            named!["a"] => self.is_in_link = true,
            _ if is_shape(&name) && self.is_foreign() => return None,
            _ => {}
        }
        let attrs = self.attributes_for_builder(&name, &attributes)?;
        if is_formatting(&name) {
            self.open_formatting.push(name.clone());
        }
        let tag = Tag { self_closing: is_self_closing, attrs, ..tag(TagKind::StartTag, name.clone()) };
        let next = self.feed(builder::TagToken(tag));
        let created = self.builder.sink.complete(&name, attributes);
        match next {
            TokenSinkResult::EncodingIndicator(label) => return Some(label),
            // XHTML is often served as HTML, where a browser would take the rest of the page for the `<title/>`.
            TokenSinkResult::RawData(_) if is_self_closing => self.end(name),
            TokenSinkResult::RawData(kind) => {
                let text = self.tokenizer.raw_text(&name);
                self.text(text, kind == RawKind::Rcdata);
            }
            TokenSinkResult::Plaintext => {
                let text = self.tokenizer.rest();
                self.text(text, false);
            }
            TokenSinkResult::Continue | TokenSinkResult::Script(_) => {
                let (id, depth, vocabulary) = created?;
                // The builder has closed `<svg/>` and the like, and it reads `</br>` as another `<br>`.
                let is_closed = (is_self_closing && vocabulary != Vocabulary::Html) || name == local_name!("br");
                if (depth > MAX_DEPTH || (self.is_xml && is_self_closing)) && !is_closed {
                    self.end(name);
                } else if vocabulary == Vocabulary::Html {
                    self.insertion = self.insertion_within(id, &name);
                }
            }
        }
        None
    }

    /// Passes over the content and the end tag of the element that has just started.
    fn skip_content(&mut self, name: &str, is_self_closing: bool) {
        if !is_self_closing {
            self.tokenizer.raw_text(name);
            self.tokenizer.next(|| false, |_, _| {});
        }
    }

    fn end(&mut self, name: LocalName) {
        match name {
            named!["pre" | "listing"] => self.open_pre_tags = self.open_pre_tags.saturating_sub(1),
            named!["a"] => self.is_in_link = false,
            _ => {}
        }
        self.open_formatting.pop_if(|last| *last == name);
        let _ = self.feed(builder::TagToken(tag(TagKind::EndTag, name)));
    }

    /// The few attributes by which the builder decides something. `None` for a `<meta>` that cannot name an encoding.
    #[inline]
    fn attributes_for_builder(&self, tag: &LocalName, attributes: &Range<u32>) -> Option<Vec<Attribute>> {
        let attributes = self.attributes[attributes.start as usize..attributes.end as usize].iter();
        match *tag {
            named!["meta"] => {
                attributes
                    .clone()
                    .find(|(name, _)| matches!(name, AttributeName::Charset | AttributeName::HttpEquiv))?;
            }
            named!["annotation-xml"] => {}
            named!["font"] if self.is_foreign() => {}
            _ => return Some(Vec::new()),
        }
        let needed = attributes.filter_map(|(name, value)| {
            let (name, value) = match name {
                AttributeName::Charset => (local_name!("charset"), value),
                AttributeName::Content => (local_name!("content"), value),
                AttributeName::Encoding => (local_name!("encoding"), value),
                AttributeName::FontStyle => (local_name!("face"), &(0..0)),
                AttributeName::HttpEquiv => (local_name!("http-equiv"), value),
                _ => return None,
            };
            let value = self.shared.subtendril(value.start, value.end - value.start);
            Some(Attribute { name: QualName::new(None, ns!(), name), value })
        });
        Some(needed.collect())
    }

    #[inline]
    fn feed(&mut self, token: builder::Token) -> TokenSinkResult<Handle> {
        self.insertion = None;
        self.builder.process_token(token, 1)
    }
}

/// A long name that HTML does not know is replaced by a hash that fits within a `LocalName`. It would otherwise go into
/// a table that all threads share, and whose chains a page of made-up names makes long.
fn intern(name: &str) -> LocalName {
    const INLINE_BYTES: usize = 7;
    if name.len() <= INLINE_BYTES {
        return name.into();
    }
    LocalName::try_static(name).unwrap_or_else(|| {
        let hash = FixedState::default().hash_one(name).to_le_bytes();
        // Digits and punctuation, with which no true name starts.
        let short: String = hash[..INLINE_BYTES].iter().map(|byte| char::from(b' ' + byte % 32)).collect();
        short.into()
    })
}

#[inline]
fn is_formatting(name: &LocalName) -> bool {
    matches!(
        *name,
        named![
            "a" | "b"
                | "big"
                | "code"
                | "em"
                | "font"
                | "i"
                | "nobr"
                | "s"
                | "small"
                | "strike"
                | "strong"
                | "tt"
                | "u"
        ]
    )
}

/// The parts of a drawing that hold no text of their own.
#[inline]
fn is_shape(name: &LocalName) -> bool {
    matches!(*name, named!["path" | "g" | "use" | "circle" | "rect" | "line" | "polygon" | "polyline" | "stop"])
}

#[inline]
fn tag(kind: TagKind, name: LocalName) -> Tag {
    Tag { kind, name, self_closing: false, attrs: Vec::new(), had_duplicate_attributes: false }
}

/// [`crate::Page::parse`] keeps pages short enough for 32 bits.
#[inline]
pub(crate) fn offset(place: usize) -> u32 {
    u32::try_from(place).unwrap_or(u32::MAX)
}
