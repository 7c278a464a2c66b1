//! HTTP responses as crawlers store them: cut short, or decoded while their headers still say otherwise.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use super::headers::{Headers, head_length};
use super::media::looks_binary;
use crate::read::ReadContext;

/// The most that a compressed body may grow to.
const MAX_BODY_BYTES: u64 = 128 << 20;
/// How many layers of compression are undone. Each costs a pass over the body.
const MAX_CODINGS: usize = 4;

pub(super) struct Response<'a> {
    pub status: Option<i16>,
    pub headers: Headers<'a>,
    stored_body: &'a [u8],
}

/// `HTTP/1.1` and the like, however a server misspells it, or the `ICY` of radio streams.
fn has_status_line(bytes: &[u8]) -> bool {
    let bytes = bytes.trim_ascii_start();
    let letters = bytes.iter().take(8).take_while(|byte| byte.is_ascii_alphabetic()).count();
    let (protocol, rest) = bytes.split_at(letters);
    match rest {
        [b'/', b'0'..=b'9', ..] => protocol.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b"HTTP")),
        [b' ', b'1'..=b'5', b'0'..=b'9', b'0'..=b'9', ..] => matches!(protocol, b"HTTP" | b"ICY"),
        _ => false,
    }
}

impl<'a> Response<'a> {
    /// The final response, after any interim ones such as "100 Continue". `None` if there is no status line.
    pub fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        if !has_status_line(bytes) {
            return None;
        }
        loop {
            bytes = bytes.trim_ascii_start();
            let (head, stored_body) = bytes.split_at(head_length(bytes).unwrap_or(bytes.len()));
            let (first, headers) = Headers::parse(head);
            let status = String::from_utf8_lossy(first).split_whitespace().nth(1).and_then(|code| code.parse().ok());
            if !matches!(status, Some(100..200)) || !has_status_line(stored_body) {
                return Some(Self { status, headers, stored_body });
            }
            bytes = stored_body;
        }
    }

    /// Whether the body is as long as the server said that it would be.
    pub fn is_whole(&self) -> bool {
        let length = self.headers.get("Content-Length").and_then(|length| length.parse::<usize>().ok());
        length.is_some_and(|length| {
            length <= self.stored_body.len() && self.stored_body[length..].trim_ascii().is_empty()
        })
    }

    /// The body without its encodings, or `None` if it grows past the limit. `is_cut` says that the crawler stopped
    /// before its end.
    pub fn body(&self, is_cut: bool, context: &ReadContext) -> Option<Cow<'a, [u8]>> {
        let listed = self.headers.all("Content-Encoding").chain(self.headers.all("Transfer-Encoding"));
        let names: Vec<&str> = listed.flat_map(|list| list.split(',')).map(str::trim).collect();
        let codings: Vec<Coding> = names.iter().filter_map(|name| Coding::named(name)).collect();

        let mut body = Cow::Borrowed(self.stored_body);
        if names.iter().any(|name| name.eq_ignore_ascii_case("chunked"))
            && let Some(joined) = join_chunks(&body, is_cut || !codings.is_empty())
        {
            body = joined.into();
        }
        for coding in codings.into_iter().rev().take(MAX_CODINGS) {
            match coding.decode(&body) {
                DecodedBody::Whole(decoded) => body = decoded.into(),
                DecodedBody::Partly(decoded) => {
                    context.count("bodies whose compression breaks off, read up to there", 1);
                    body = decoded.into();
                }
                DecodedBody::NotEncoded => {}
                DecodedBody::TooLarge => {
                    context.count("bodies that grow past 128 MiB when decompressed, left out of their rows", 1);
                    return None;
                }
            }
        }
        Some(body)
    }
}

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

enum DecodedBody {
    Whole(Vec<u8>),
    Partly(Vec<u8>),
    NotEncoded,
    TooLarge,
}

impl Coding {
    fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "deflate" | "x-deflate" => Some(Self::Deflate),
            "br" => Some(Self::Brotli),
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    fn decode(self, body: &[u8]) -> DecodedBody {
        let mut rest = body;
        let mut decoded = Vec::new();
        let outcome =
            self.decoder(&mut rest).and_then(|decoder| decoder.take(MAX_BODY_BYTES + 1).read_to_end(&mut decoded));
        // Raw deflate and brotli have no magic bytes, so the start of a plain text may happen to decode.
        let may_be_chance = matches!(self, Self::Deflate | Self::Brotli) && !looks_binary(body);
        if decoded.len() as u64 > MAX_BODY_BYTES {
            DecodedBody::TooLarge
        } else if outcome.is_ok() && (!may_be_chance || (rest.is_empty() && !decoded.is_empty())) {
            DecodedBody::Whole(decoded)
        } else if may_be_chance || decoded.is_empty() {
            DecodedBody::NotEncoded
        } else {
            DecodedBody::Partly(decoded)
        }
    }

    fn decoder<'a>(self, body: &'a mut &[u8]) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match (self, *body) {
            // Servers mix up gzip, zlib and raw deflate, and browsers take whichever comes.
            (Self::Gzip | Self::Deflate, [0x1f, 0x8b, ..]) => Box::new(MultiGzDecoder::new(body)),
            (Self::Gzip | Self::Deflate, &[method, flags, ..]) if is_zlib_header(method, flags) => {
                Box::new(ZlibDecoder::new(body))
            }
            (Self::Gzip, _) => return Err(io::ErrorKind::InvalidData.into()),
            (Self::Deflate, _) => Box::new(DeflateDecoder::new(body)),
            (Self::Brotli, _) => Box::new(brotli_decompressor::Decompressor::new(body, 4096)),
            (Self::Zstd, _) => Box::new(zstd::Decoder::with_buffer(body)?),
        })
    }
}

/// RFC 1950: the method is 8, the window at most 32 KiB, and the two bytes a multiple of 31.
fn is_zlib_header(method: u8, flags: u8) -> bool {
    method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31)
}

/// The size on a chunk's first line, whether that line ends in CRLF, and what follows it.
fn chunk_size(bytes: &[u8]) -> Option<(usize, bool, &[u8])> {
    let (line, after) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
    let digits = line.split(|&byte| byte == b';').next()?.trim_ascii();
    let size = usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    Some((size, line.ends_with(b"\r\n"), after))
}

/// `None` if the body is not in chunks, although its first line may be a number.
///
/// A first chunk that runs past the end looks just like such a body. It is taken for a chunk if it holds markup, or
/// if `expects_cut`.
fn join_chunks(stored: &[u8], expects_cut: bool) -> Option<Vec<u8>> {
    let (first_size, has_crlf, after) = chunk_size(stored)?;
    if first_size == 0 {
        return (after.trim_ascii().is_empty() || (has_crlf && after.ends_with(b"\r\n\r\n"))).then(Vec::new);
    }
    if first_size > after.len() {
        return (has_crlf && (expects_cut || after.trim_ascii_start().starts_with(b"<"))).then(|| after.to_vec());
    }
    let mut body = Vec::with_capacity(stored.len());
    let mut rest = stored;
    while let Some((size, _, after)) = chunk_size(rest) {
        if size == 0 {
            return Some(body);
        }
        let (chunk, after) = after.split_at(size.min(after.len()));
        rest = match after {
            [b'\r', b'\n', rest @ ..] | [b'\n', rest @ ..] => rest,
            [] | [b'\r'] => &[],
            _ if body.is_empty() => return None,
            _ => after,
        };
        body.extend_from_slice(chunk);
    }
    // The chunks break off. What follows is kept, unless it is the start of a size.
    if !rest.trim_ascii().iter().all(u8::is_ascii_hexdigit) {
        body.extend_from_slice(rest);
    }
    (has_crlf || rest.is_empty()).then_some(body)
}
