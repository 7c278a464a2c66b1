//! Finding the records in JSON Lines, in arrays, and in objects that follow one another.

use std::ops::Range;

use jiter::Jiter;
use tatami_runtime::{Error, Result};

use super::{JsonRecords, LazyRecords, LazyRecordsIter};
use crate::read::chunks::{Framer, chunks};
use crate::read::source::{HEAD_BYTES, split_head};
use crate::read::{InputSource, ReadContext};

pub(crate) fn frames(source: InputSource, context: &ReadContext) -> Result<LazyRecordsIter> {
    let (head, text) = split_head(source.text(context)?, HEAD_BYTES)?;
    if is_one_a_line(&head) {
        return Ok(Box::new(chunks(text, 1, LineFramer, context).map(|chunk| {
            let (chunk, ()) = chunk?;
            Ok(Box::new(move || Ok(JsonRecords { ranges: lines(&chunk.bytes), chunk, ..JsonRecords::default() }))
                as LazyRecords)
        })));
    }
    Ok(Box::new(chunks(text, 1, BracketFramer { in_array: false }, context).map(|chunk| {
        let (chunk, ranges) = chunk?;
        Ok(Box::new(move || Ok(JsonRecords { ranges, chunk, ..JsonRecords::default() })) as LazyRecords)
    })))
}

/// Lines are preferred: they are quicker to find, and a damaged one leaves the others readable.
fn is_one_a_line(head: &[u8]) -> bool {
    let text = head.trim_ascii_start();
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    if line.starts_with(b"[") || line == b"{" {
        return false;
    }
    let mut parser = Jiter::new(text).with_allow_inf_nan();
    match parser.next_skip() {
        Ok(()) => parser.current_index() == line.len() || !line.starts_with(b"{"),
        // A record that was good for as far as the head goes, and for more than a line, is a long indented one.
        Err(error) => head.len() < HEAD_BYTES || error.index + 8 < text.len() || !text.contains(&b'\n'),
    }
}

/// Cuts JSON Lines after the last line end.
struct LineFramer;

impl Framer for LineFramer {
    type Frames = ();

    fn cut(&mut self, bytes: &[u8], at_end: bool) -> Result<(usize, ())> {
        Ok((if at_end { bytes.len() } else { memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1) }, ()))
    }
}

/// The lines that are not blank.
fn lines(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut start = 0;
    let lines = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]).map(|end| {
        let start = std::mem::replace(&mut start, end + 1);
        let unmarked = crate::text::without_bom(&bytes[start..end]);
        end - unmarked.len()..start + bytes[start..end].trim_ascii_end().len()
    });
    lines.filter(|line| !line.is_empty()).collect()
}

/// Finds values by their brackets, at the top or in arrays at the top.
struct BracketFramer {
    in_array: bool,
}

impl Framer for BracketFramer {
    type Frames = Vec<Range<usize>>;

    fn cut(&mut self, bytes: &[u8], at_end: bool) -> Result<(usize, Self::Frames)> {
        let mut ranges = Vec::new();
        let mut position = 0;
        while let Some(&byte) = bytes.get(position) {
            match byte {
                b' ' | b'\t' | b'\r' | b'\n' | b',' => position += 1,
                b'[' | b']' if self.in_array == (byte == b']') => {
                    self.in_array = byte == b'[';
                    position += 1;
                }
                _ => {
                    let length = value_length(&bytes[position..]);
                    if length.is_none() && at_end {
                        // The parser says what is wrong with it.
                        ranges.push(position..bytes.len());
                        return Ok((bytes.len(), ranges));
                    }
                    let Some(length) = length else { break };
                    ranges.push(position..position + length);
                    position += length;
                }
            }
        }
        if at_end && self.in_array {
            return Err(Error::input("the array is never closed").with_hint("the file may be cut short"));
        }
        Ok((position, ranges))
    }
}

/// The length of the value that `bytes` start with, if it ends within them.
fn value_length(bytes: &[u8]) -> Option<usize> {
    let mut depth = 0usize;
    let mut position = 0;
    if !matches!(bytes.first()?, b'{' | b'[' | b'"') {
        return bytes.iter().skip(1).position(|byte| b",]{\n".contains(byte)).map(|length| length + 1);
    }
    loop {
        match bytes.get(position)? {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => loop {
                position += 1 + memchr::memchr2(b'"', b'\\', bytes.get(position + 1..)?)?;
                if bytes[position] == b'"' {
                    break;
                }
                position += 1;
            },
            _ => {}
        }
        position += 1;
        if depth == 0 {
            return Some(position);
        }
    }
}
