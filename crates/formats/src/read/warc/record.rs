//! Finding the records of a web archive.

use std::ops::Range;

use tatami_runtime::{Error, Result};

use super::http::{Headers, head_length};
use crate::read::Place;
use crate::read::chunks::{Framer, MAX_RECORD_BYTES, too_long};

const MAGIC: &[u8] = b"WARC/";

pub(super) struct Record {
    pub number: u64,
    pub range: Range<usize>,
    /// Where its headers end.
    pub content: usize,
}

#[derive(Default)]
pub(super) struct Records {
    seen: u64,
}

impl Framer for Records {
    type Frames = Vec<Record>;

    fn cut(&mut self, bytes: &[u8], at_end: bool) -> Result<(usize, Vec<Record>)> {
        let mut records = Vec::new();
        let mut rest = bytes.trim_ascii_start();
        while let Some((head, length)) = measure(rest)? {
            let start = bytes.len() - rest.len();
            self.seen += 1;
            records.push(Record { number: self.seen, range: start..start + length, content: start + head });
            rest = rest[length..].trim_ascii_start();
        }
        if at_end && !rest.is_empty() {
            return Err(Error::input("the record is not complete").with_hint("the file may be cut short"));
        }
        Ok((bytes.len() - rest.len(), records))
    }

    fn place(&self, _: u64) -> Place {
        Place::Record(self.seen + 1)
    }
}

/// The lengths of the first record's headers and of all of it, if it ends within `bytes`.
fn measure(bytes: &[u8]) -> Result<Option<(usize, usize)>> {
    if !bytes.starts_with(&MAGIC[..MAGIC.len().min(bytes.len())]) {
        return Err(Error::input("the record does not start with \"WARC/\"")
            .with_hint("the file may be in another format, or the record before may have a wrong Content-Length"));
    }
    let Some(head) = head_length(bytes) else { return Ok(None) };
    let length = Headers::parse(&bytes[..head]).1.get("Content-Length").and_then(|length| length.parse::<usize>().ok());
    match length.ok_or_else(|| Error::input("the record has no valid Content-Length"))? {
        length if length > MAX_RECORD_BYTES => Err(too_long()),
        length => Ok((head + length <= bytes.len()).then_some((head, head + length))),
    }
}
