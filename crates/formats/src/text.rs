//! Bytes into text. A byte-order mark is dealt with here and nowhere else.

use std::io::Read;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// A text file as UTF-8, from the encoding that its byte-order mark names. With no mark, the bytes pass unchecked.
pub fn text_reader<R: Read>(bytes: R) -> impl Read + use<R> {
    decoder(bytes, None)
}

/// The same, from `encoding` if there is no mark.
pub(crate) fn decoder<R: Read>(bytes: R, encoding: Option<&'static Encoding>) -> impl Read + use<R> {
    let mut builder = DecodeReaderBytesBuilder::new();
    // Where UTF-8 is to pass through, the library drops its mark but goes on decoding from `encoding`.
    builder.encoding(encoding).bom_override(true).utf8_passthru(encoding.is_none()).strip_bom(true).build(bytes)
}

/// UTF-8 less its byte-order mark, for a piece of a stream: files that were joined keep their marks.
#[inline]
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The lines of a text, each with its end: a line feed, a carriage return, or both.
pub(crate) fn lines_with_ends(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = match memchr::memchr2(b'\r', b'\n', text.as_bytes()) {
            Some(end) if text[end..].starts_with("\r\n") => end + 2,
            Some(end) => end + 1,
            None => text.len(),
        };
        let (line, rest) = text.split_at(length);
        text = rest;
        (!line.is_empty()).then_some(line)
    })
}
