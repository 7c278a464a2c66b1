//! Headers, and HTTP responses as crawlers store them. Servers break every rule, so nothing is refused for its form.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use crate::read::context::Fault;

/// The most that a compressed body may grow to.
const MAX_BODY_BYTES: u64 = 128 << 20;

/// Names and values, in order and with repeats.
pub(super) struct Headers<'a>(pub Vec<(Cow<'a, str>, Cow<'a, str>)>);

/// Where the blank line after the headers ends.
pub(super) fn head_length(bytes: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'\n', bytes).find_map(|end| match bytes[end + 1..] {
        [b'\n', ..] => Some(end + 2),
        [b'\r', b'\n', ..] => Some(end + 3),
        _ => None,
    })
}

impl<'a> Headers<'a> {
    /// The first line, and the headers below it.
    pub fn parse(head: &'a [u8]) -> (&'a [u8], Self) {
        let text = |bytes: &'a [u8]| String::from_utf8_lossy(bytes.trim_ascii());
        let mut lines = head.split(|&byte| byte == b'\n');
        let (first, mut headers) = (lines.next().unwrap_or_default(), Vec::<(_, Cow<'a, str>)>::new());
        for line in lines {
            if let ([b' ' | b'\t', ..], Some((_, folded))) = (line, headers.last_mut()) {
                folded.to_mut().extend([" ", &text(line)]);
            } else if let Some(colon) = memchr::memchr(b':', line) {
                headers.push((text(&line[..colon]), text(&line[colon + 1..])));
            }
        }
        (first, Self(headers))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_ref())
    }

    /// Each name once, in its first spelling and place, since DuckDB and JSON allow a key only once in a map.
    ///
    /// A repeated name's values are joined by line feeds. No value holds one, whereas cookies hold commas.
    pub fn merged(self) -> Vec<(Cow<'a, str>, Cow<'a, str>)> {
        let lower_case = |place: usize| self.0[place].0.bytes().map(|byte| byte.to_ascii_lowercase());
        let compare = |a: &usize, b: &usize| {
            let by_length = self.0[*a].0.len().cmp(&self.0[*b].0.len());
            by_length.then_with(|| lower_case(*a).cmp(lower_case(*b)))
        };
        let mut places: Vec<usize> = (0..self.0.len()).collect();
        places.sort_by(compare);
        let repeats: Vec<&[usize]> =
            places.chunk_by(|a, b| compare(a, b).is_eq()).filter(|group| group.len() > 1).collect();
        if repeats.is_empty() {
            return self.0;
        }
        let mut headers: Vec<_> = self.0.into_iter().map(Some).collect();
        for group in repeats {
            for &place in &group[1..] {
                if let (Some((_, value)), Some((_, joined))) = (headers[place].take(), &mut headers[group[0]]) {
                    joined.to_mut().extend(["\n", &value]);
                }
            }
        }
        headers.into_iter().flatten().collect()
    }
}

pub(super) struct Response<'a> {
    pub status: i16,
    pub headers: Headers<'a>,
    stored_body: &'a [u8],
}

impl<'a> Response<'a> {
    /// `None` if there is no status line.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (head, stored_body) = bytes.split_at(head_length(bytes).unwrap_or(bytes.len()));
        let (first, headers) = Headers::parse(head);
        let status = String::from_utf8_lossy(first.strip_prefix(b"HTTP/")?).split_whitespace().nth(1)?.parse().ok()?;
        Some(Self { status, headers, stored_body })
    }

    /// The body without its encodings. Crawlers cut bodies short, and some undo an encoding but keep its header,
    /// so as much as decodes is kept, and a body that does not decode at all is taken as it is.
    pub fn body(&self) -> Result<Cow<'a, [u8]>, Box<Fault>> {
        let header = |name| self.headers.get(name).unwrap_or_default().to_ascii_lowercase();
        let joined = header("Transfer-Encoding").contains("chunked").then(|| join_chunks(self.stored_body)).flatten();
        let body = joined.map_or(Cow::Borrowed(self.stored_body), Cow::Owned);
        let decoder: Box<dyn Read> = match header("Content-Encoding").as_str() {
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&*body)),
            "deflate" => Box::new(ZlibDecoder::new(&*body)),
            "br" => Box::new(brotli_decompressor::Decompressor::new(&*body, 4096)),
            "zstd" if let Ok(decoder) = zstd::Decoder::with_buffer(&*body) => Box::new(decoder),
            _ => Box::new(std::io::empty()),
        };
        let mut decoded = Vec::new();
        drop(decoder.take(MAX_BODY_BYTES + 1).read_to_end(&mut decoded));
        if decoded.len() as u64 > MAX_BODY_BYTES {
            return Err(Fault::new(
                format_args!("the body grows past the limit of {} MiB", MAX_BODY_BYTES >> 20),
                None,
            ));
        }
        Ok(if decoded.is_empty() { body } else { decoded.into() })
    }
}

/// `None` if it does not start with a chunk.
fn join_chunks(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut next = || {
        let (line, after) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
        let size = usize::from_str_radix(str::from_utf8(line).ok()?.split(';').next()?.trim(), 16).ok()?;
        let (chunk, after) = after.split_at(size.min(after.len()));
        rest = if size == 0 { &[] } else { after.trim_ascii_start() };
        Some(chunk)
    };
    let mut body = next()?.to_vec();
    std::iter::from_fn(next).for_each(|chunk| body.extend_from_slice(chunk));
    Some(body)
}
