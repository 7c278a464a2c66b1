//! The encoding of a page, in the order of the HTML standard's sniffing algorithm.
//!
//! Each step is a library's: `encoding_rs` reads byte-order marks and labels, `html5ever` finds the `<meta>` that
//! counts, and `chardetng` is Firefox's detector. The crates that join the steps in one call stop looking for a
//! `<meta>` after 1,024 bytes and have no detector, so they misread pages that browsers read.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252, X_USER_DEFINED};

use crate::parse::{Parser, Tree};

/// The detector sees this many bytes, from the first that is not ASCII.
const DETECTED_BYTES: usize = 256 << 10;

/// Starts ISO-2022-JP's switches between character sets, whose bytes are all ASCII.
const ESCAPE: u8 = 0x1b;

/// What is known of a page besides its bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin<'a> {
    /// The `Content-Type` header, with its parameters.
    pub content_type: Option<&'a str>,
    /// The page's address. Its top-level domain guides the detector.
    pub url: Option<&'a str>,
    /// The encoding to use, in place of detecting one, if none is declared.
    pub fallback: Option<&'static Encoding>,
}

/// Bytes as text.
pub struct Decoded<'a> {
    /// The text, without a byte-order mark.
    pub text: Cow<'a, str>,
    /// How many times bytes that did not fit the encoding became U+FFFD.
    pub replacements: usize,
}

/// Decodes text that is not HTML: by its byte-order mark, its header, its XML declaration, or else detection.
/// JSON is UTF-8 unless it is said not to be.
pub fn decode_text<'a>(bytes: &'a [u8], origin: &Origin<'_>) -> Decoded<'a> {
    let json = origin.is_served_as("json").then_some(UTF_8);
    let declared = origin.transported(bytes).or_else(|| xml_declared(bytes)).or(origin.fallback).or(json);
    decode(bytes, declared.unwrap_or_else(|| origin.undeclared(bytes)))
}

/// The page's tree, and its count of replacements.
pub(crate) fn parse_html(bytes: &[u8], origin: &Origin<'_>) -> (Tree, usize) {
    let is_xml = origin.is_xml(bytes);
    let certain = origin.transported(bytes).or_else(|| xml_declared(bytes).filter(|_| origin.is_served_as("xml")));
    let decoded = decode(bytes, certain.unwrap_or(UTF_8));
    let mut parser = Parser::new(&decoded.text, is_xml);
    if certain.is_none() {
        // As in a browser, a `<meta>` counts wherever it is, and the page is parsed again if it names another encoding.
        let declared = std::iter::from_fn(|| parser.next_charset()).find_map(|label| declared_inside(&label));
        let encoding = declared.or_else(|| xml_declared(bytes)).unwrap_or_else(|| origin.undeclared(bytes));
        let again = (encoding != UTF_8).then(|| decode(bytes, encoding));
        if let Some(again) = again.filter(|again| again.text != decoded.text) {
            drop(parser);
            return (Parser::new(&again.text, is_xml).finish(), again.replacements);
        }
    }
    (parser.finish(), decoded.replacements)
}

fn decode<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Decoded<'a> {
    let (text, _, has_errors) = encoding.decode(bytes);
    let count = |bytes: &[u8]| memchr::memmem::find_iter(bytes, "\u{fffd}").count();
    let replacements = if has_errors { count(text.as_bytes()).saturating_sub(count(bytes)).max(1) } else { 0 };
    Decoded { text, replacements }
}

impl Origin<'_> {
    /// The encoding that a byte-order mark or the header names.
    fn transported(&self, bytes: &[u8]) -> Option<&'static Encoding> {
        if let Some((encoding, _)) = Encoding::for_bom(bytes) {
            return Some(encoding);
        }
        let mut parameters = self.content_type?.split([';', ',']).filter_map(|parameter| parameter.split_once('='));
        let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
        Encoding::for_label_no_replacement(label.trim().trim_matches(['"', '\'']).as_bytes())
    }

    fn undeclared(&self, bytes: &[u8]) -> &'static Encoding {
        if let Some(encoding) = self.fallback {
            return encoding;
        }
        // The detector would say the same of valid UTF-8, a hundred times as slowly.
        if Encoding::utf8_valid_up_to(bytes) == bytes.len() && memchr::memchr(ESCAPE, bytes).is_none() {
            return UTF_8;
        }
        let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + DETECTED_BYTES);
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
        // Crawlers cut long pages short, perhaps within a character, so the end is not taken for the true one.
        detector.feed(&bytes[..end], false);
        detector.guess(self.top_level_domain().as_deref().map(str::as_bytes), Utf8Detection::Allow)
    }

    /// In the one form that the detector accepts: lower-case ASCII with no dot.
    fn top_level_domain(&self) -> Option<String> {
        let authority = self.url?.split_once("://")?.1.split(['/', '?', '#', '>']).next()?;
        let host = authority.rsplit('@').next()?.split(':').next()?;
        let domain = host.trim_end_matches('.').rsplit('.').next()?;
        domain.is_ascii().then(|| domain.to_ascii_lowercase())
    }

    fn is_served_as(&self, syntax: &str) -> bool {
        let essence = self.content_type.and_then(|header| header.split(';').next());
        essence.is_some_and(|essence| essence.trim().to_ascii_lowercase().ends_with(syntax))
    }

    /// A page that was saved to a file has lost its header, so its declaration counts.
    fn is_xml(&self, bytes: &[u8]) -> bool {
        self.is_served_as("xml") || (self.url.is_none() && bytes.starts_with(b"<?xml"))
    }
}

/// The encoding of `<?xml version="1.0" encoding="..."?>`.
fn xml_declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let rest = bytes.trim_ascii_start().strip_prefix(b"<?xml")?;
    let declaration = str::from_utf8(&rest[..memchr::memchr(b'>', rest)?]).ok()?;
    declared_inside(declaration.split_once("encoding")?.1.split(['"', '\'']).nth(1)?)
}

/// A label that could be read as ASCII cannot truly mean UTF-16, so the standard reads it as UTF-8.
fn declared_inside(label: &str) -> Option<&'static Encoding> {
    let encoding = Encoding::for_label_no_replacement(label.as_bytes())?;
    Some(if encoding == X_USER_DEFINED { WINDOWS_1252 } else { encoding.output_encoding() })
}
