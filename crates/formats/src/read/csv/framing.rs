//! Cutting CSV at the end of a row, without splitting the rows before it.

use fearless_simd::{Level, Simd, dispatch};
use tatami_runtime::Result;

use super::marks::Marks;
use super::split::Syntax;
use crate::read::chunks::Framer;

/// A longer run of rows with no values is not held back to see whether it ends the file.
const MAX_PADDING_BYTES: usize = 64 << 20;

impl Framer for Syntax {
    type Frames = ();

    /// Cuts before the last row that has a value, so that the empty rows that end a file all lie in its last chunk.
    fn cut(&mut self, bytes: &[u8], at_end: bool) -> Result<(usize, ())> {
        if at_end {
            return Ok((bytes.len(), ()));
        }
        let end = match self.content_end(bytes) {
            // A last `\r` may be half of `\r\n`.
            end if bytes.len() - end > MAX_PADDING_BYTES => bytes.len() - usize::from(bytes.ends_with(b"\r")),
            end => end,
        };
        let bytes = &bytes[..end];
        let line_end = if self.has_quotes && memchr::memchr(b'"', bytes).is_some() {
            dispatch!(Level::new(), simd => self.last_unquoted_line_end(simd, bytes))
        } else {
            memchr::memrchr2(b'\n', b'\r', bytes)
        };
        Ok((line_end.map_or(0, |end| end + 1), ()))
    }
}

impl Syntax {
    /// The position after the last byte that shows a row to have a value.
    pub fn content_end(self, bytes: &[u8]) -> usize {
        let is_filler =
            |byte: u8| byte == self.delimiter || byte.is_ascii_whitespace() || (byte == b'"' && self.quotes_all);
        bytes.iter().rposition(|&byte| !is_filler(byte)).map_or(0, |last| last + 1)
    }

    /// A quote in the middle of a cell (`5" pipe`) opens nothing, so counting quotes would not do.
    #[inline(always)]
    fn last_unquoted_line_end<S: Simd>(self, simd: S, bytes: &[u8]) -> Option<usize> {
        let mut marks = Marks::new(simd, bytes, b'"');
        let mut last = None;
        let mut position = marks.stop(0);
        while let Some(&byte) = bytes.get(position) {
            if byte != b'"' {
                last = Some(position);
            } else if self.starts_cell(&bytes[..position]) {
                position = super::split::closing_quote(&mut marks, bytes, position + 1).0;
            }
            position = marks.stop(position + 1);
        }
        last
    }

    #[inline(always)]
    fn starts_cell(self, before: &[u8]) -> bool {
        let last = before.iter().rfind(|&&byte| byte != b' ' || !self.skips_spaces);
        last.is_none_or(|&last| last == self.delimiter || last == b'\n' || last == b'\r')
    }
}
