//! Which bodies are text. The rules for a body with no type are those of the WHATWG's MIME Sniffing standard.

/// How much of a body is looked at: the same as in the WHATWG standard for MIME sniffing.
const SNIFFED_BYTES: usize = 1445;

/// Formats that servers often label as pages, and that may start with no control bytes.
const SIGNATURES: [&[u8]; 14] = [
    b"%PDF-",
    b"%!PS-Adobe-",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"GIF87a",
    b"GIF89a",
    b"PK\x03\x04",
    b"\x1f\x8b\x08",
    b"Rar!\x1a",
    b"\xd0\xcf\x11\xe0",
    b"OggS\0",
    b"ID3\x03",
    b"ID3\x04",
    b"wOF2\0",
];

/// The tags that make a body with no type a page.
const HTML_STARTS: [&str; 17] = [
    "!doctype html",
    "html",
    "head",
    "script",
    "iframe",
    "h1",
    "div",
    "font",
    "table",
    "a",
    "style",
    "title",
    "b",
    "body",
    "br",
    "p",
    "meta",
];

/// How a body is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Media {
    Html,
    Text,
    Binary,
}

/// A media type in lower case, with no parameters.
pub(super) fn essence(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

impl Media {
    /// `None` for a type that says nothing of the content.
    pub fn named(essence: &str) -> Option<Self> {
        match essence {
            "unknown/unknown" | "application/unknown" | "*/*" => None,
            name if name.contains("html") => Some(Self::Html),
            name if name.starts_with("text/") || name.ends_with("json") || name.ends_with("xml") => Some(Self::Text),
            name if name.contains('/') => Some(Self::Binary),
            _ => None,
        }
    }

    pub fn sniff(body: &[u8]) -> Self {
        let tag = content_start(body).strip_prefix(b"<").unwrap_or_default();
        let is_tag = |name: &&str| match tag.split_at_checked(name.len()) {
            Some((own, [next, ..])) => {
                own.eq_ignore_ascii_case(name.as_bytes()) && (*next == b'>' || next.is_ascii_whitespace())
            }
            _ => false,
        };
        if tag.starts_with(b"!--") || HTML_STARTS.iter().any(is_tag) {
            Self::Html
        } else if body.is_empty() || is_not_text(body) {
            Self::Binary
        } else {
            Self::Text
        }
    }
}

/// The sniffed bytes, less a byte-order mark and white space.
fn content_start(body: &[u8]) -> &[u8] {
    let start = &body[..body.len().min(SNIFFED_BYTES)];
    crate::text::without_bom(start).trim_ascii_start()
}

/// Whether a body would be noise as text, whatever its label says.
pub(super) fn is_not_text(body: &[u8]) -> bool {
    match content_start(body) {
        // Markup with stray control bytes is still a page, and UTF-16 is full of zeros.
        [b'<', ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => false,
        start => SIGNATURES.iter().any(|signature| start.starts_with(signature)) || looks_binary(start),
    }
}

/// Whether control bytes are frequent. They are a tenth of compressed data, while a text may have a stray one.
pub(super) fn looks_binary(body: &[u8]) -> bool {
    const SAMPLE_BYTES: usize = 512;
    let start = &body[..body.len().min(SAMPLE_BYTES)];
    let controls = start.iter().filter(|byte| matches!(byte, 0..=8 | 0x0b | 0x0e..=0x1a | 0x1c..=0x1f)).count();
    controls > 1 && controls * 32 > start.len()
}
