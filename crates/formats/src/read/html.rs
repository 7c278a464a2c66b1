//! The title and the readable text of a web page.

use std::convert::Infallible;

use encoding_rs::{Encoding, UTF_8};
use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Emitter, ForwardingEmitter, Span, State, Tokenizer};

/// HTML has a page declare its encoding within this many bytes.
const DECLARATION_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct Page {
    pub title: Option<String>,
    /// One line for each block, with no markup, scripts or styles.
    pub text: String,
    /// Some bytes were wrong for the encoding.
    pub has_replacements: bool,
}

/// The encoding that a `Content-Type` header or a `<meta>` tag in `text` names.
pub(super) fn declared_encoding(text: &[u8]) -> Option<&'static Encoding> {
    let text = text[..text.len().min(DECLARATION_BYTES)].to_ascii_lowercase();
    let value =
        text[memchr::memmem::find(&text, b"charset")? + "charset".len()..].trim_ascii_start().strip_prefix(b"=")?;
    let label = value.split(|byte| b"\"' ;/>".contains(byte)).find(|label| !label.is_empty())?;
    Encoding::for_label_no_replacement(label)
}

impl Page {
    /// Reads a page as a browser does, where bytes that are wrong for the encoding become U+FFFD.
    pub fn parse(bytes: &[u8], encoding: Option<&'static Encoding>) -> Self {
        let encoding = encoding.or_else(|| declared_encoding(bytes).map(Encoding::output_encoding));
        let (html, _, has_replacements) = encoding.unwrap_or(UTF_8).decode(bytes);
        let mut reader = Reader::default();
        let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| -> Option<Infallible> {
            reader.take(&event);
            None
        });
        emitter.naively_switch_states(true);
        let Ok(()) = Tokenizer::new_with_emitter(html.as_ref(), TagsOnly { emitter, is_self_closing: false }).finish();
        // Only whole characters were taken from the page.
        let finish = |text: Vec<u8>| UTF_8.decode_without_bom_handling(text.trim_ascii()).0.into_owned();
        Self {
            title: Some(finish(reader.title)).filter(|title| !title.is_empty()),
            text: finish(reader.text),
            has_replacements,
        }
    }
}

/// Spares the tokenizer the work of gathering attributes and errors, which is half of its time.
struct TagsOnly<E> {
    emitter: E,
    is_self_closing: bool,
}

impl<E: Emitter<Token = Infallible>> ForwardingEmitter for TagsOnly<E> {
    type Token = Infallible;

    fn inner(&mut self) -> &mut impl Emitter<Token = Infallible> {
        &mut self.emitter
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn init_attribute(&mut self) {}
    fn push_attribute_name(&mut self, _: &[u8]) {}
    fn push_attribute_value(&mut self, _: &[u8]) {}

    fn set_self_closing(&mut self) {
        self.is_self_closing = true;
        self.emitter.set_self_closing();
    }

    /// XHTML's `<script/>` is closed, or the rest of the page would be taken for its code.
    fn emit_current_tag(&mut self) -> Option<State> {
        let is_open = !std::mem::take(&mut self.is_self_closing);
        self.emitter.emit_current_tag().filter(|_| is_open)
    }
}

#[derive(Default)]
struct Reader {
    title: Vec<u8>,
    text: Vec<u8>,
    /// The tag that was just opened.
    tag: Vec<u8>,
    /// The element whose content is not part of the text.
    hidden_in: Option<Vec<u8>>,
    preformatted: usize,
}

impl Reader {
    fn take(&mut self, event: &CallbackEvent<'_>) {
        match (event, self.hidden_in.as_deref()) {
            (CallbackEvent::String { value }, None) if self.preformatted > 0 => self.text.extend_from_slice(value),
            (CallbackEvent::String { value }, None) => push_words(value, &mut self.text),
            (CallbackEvent::String { value }, Some(b"title")) if self.title.is_empty() => {
                push_words(value, &mut self.title)
            }
            (CallbackEvent::OpenStartTag { name }, None) => (*name).clone_into(&mut self.tag),
            (CallbackEvent::CloseStartTag { self_closing }, None) => match self.tag.as_slice() {
                b"title" | b"script" | b"style" | b"noscript" | b"template" | b"svg" | b"iframe" if !self_closing => {
                    self.hidden_in = Some(self.tag.clone());
                }
                tag => {
                    self.preformatted += usize::from(tag == b"pre");
                    separate(tag, &mut self.text);
                }
            },
            (CallbackEvent::EndTag { name }, None) => {
                self.preformatted = self.preformatted.saturating_sub(usize::from(*name == b"pre"));
                separate(name, &mut self.text);
            }
            (CallbackEvent::EndTag { name }, Some(hidden)) if *name == hidden => self.hidden_in = None,
            _ => {}
        }
    }
}

/// Appends text, with each run of white space as one space.
fn push_words(words: &[u8], text: &mut Vec<u8>) {
    // Every byte is stored and then kept or not, since a branch on it would be mispredicted at each word.
    let (mut end, mut is_after_space) = (text.len(), text.last().is_none_or(u8::is_ascii_whitespace));
    text.resize(end + words.len(), 0);
    for &byte in words {
        let is_space = byte.is_ascii_whitespace();
        text[end] = if is_space { b' ' } else { byte };
        end += usize::from(!(is_space & is_after_space));
        is_after_space = is_space;
    }
    text.truncate(end);
}

/// Keeps apart the words on either side of a tag, unless it is one that runs within a line.
fn separate(tag: &[u8], text: &mut Vec<u8>) {
    match tag {
        b"td" | b"th" | b"button" | b"input" | b"img" | b"label" | b"rt" => push_words(b" ", text),
        b"address" | b"article" | b"aside" | b"blockquote" | b"br" | b"caption" | b"center" | b"dd" | b"details"
        | b"div" | b"dl" | b"dt" | b"fieldset" | b"figcaption" | b"figure" | b"footer" | b"form" | b"h1" | b"h2"
        | b"h3" | b"h4" | b"h5" | b"h6" | b"header" | b"hr" | b"legend" | b"li" | b"main" | b"nav" | b"ol"
        | b"option" | b"p" | b"pre" | b"section" | b"summary" | b"table" | b"textarea" | b"tr" | b"ul" => {
            text.truncate(text.trim_ascii_end().len());
            text.push(b'\n');
        }
        _ => {}
    }
}
