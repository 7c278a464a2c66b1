//! Splitting CSV into rows and cells.
//!
//! The `csv` crate cannot tell `""` from an empty cell, nor find the end of a row without parsing every byte.

use std::ops::Range;

use tatami_runtime::Result;

use crate::read::chunks::Framer;
use crate::read::context::Fault;
use crate::word;

/// What separates and encloses cells.
#[derive(Clone, Copy)]
pub(super) struct Syntax {
    pub delimiter: u8,
    pub has_quotes: bool,
    /// Spaces after a delimiter are layout.
    pub skips_spaces: bool,
}

#[derive(Clone)]
pub(super) struct Cell {
    /// Within any quotes.
    pub range: Range<usize>,
    pub is_quoted: bool,
    has_doubled_quotes: bool,
}

impl Cell {
    /// The content, in `scratch` if it has to be changed.
    #[inline]
    pub fn text<'a>(&self, bytes: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let text = &bytes[self.range.clone()];
        if self.has_doubled_quotes { Self::undouble_quotes(text, scratch) } else { text }
    }

    fn undouble_quotes<'a>(text: &[u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        scratch.clear();
        let mut copied = 0;
        for quote in memchr::memchr_iter(b'"', text).step_by(2) {
            scratch.extend_from_slice(&text[copied..quote]);
            copied = quote + 1;
        }
        scratch.extend_from_slice(&text[copied..]);
        scratch
    }

    pub fn is_blank(&self, bytes: &[u8]) -> bool {
        bytes[self.range.clone()].iter().all(u8::is_ascii_whitespace)
    }
}

#[derive(Clone, Default)]
pub(super) struct Row {
    pub cells: Vec<Cell>,
    /// Without the line end.
    pub range: Range<usize>,
    /// Where the next row starts.
    pub next: usize,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flaw {
    TextAfterQuote,
    OpenQuote,
}

impl Flaw {
    pub fn fault(self) -> Box<Fault> {
        let hint = "a quote within a quoted cell is written twice; --no-quotes reads quotes as text";
        match self {
            Self::TextAfterQuote => Fault::new("a cell goes on after its closing quote", Some(hint)),
            Self::OpenQuote => Fault::new("a quote is never closed", Some("the file may be cut short")),
        }
    }
}

impl Row {
    pub fn is_blank(&self, bytes: &[u8]) -> bool {
        // A lone `""` is how a row of one empty cell is written.
        !matches!(&self.cells[..], [cell] if cell.is_quoted) && self.cells.iter().all(|cell| cell.is_blank(bytes))
    }
}

impl Syntax {
    /// Moves `row` on to the next row, if there is one.
    #[inline]
    pub fn advance(self, bytes: &[u8], row: &mut Row) -> bool {
        let mut position = row.next;
        if position >= bytes.len() {
            return false;
        }
        row.cells.clear();
        row.flaw = None;
        loop {
            if self.skips_spaces {
                position = after_spaces(bytes, position);
            }
            if self.has_quotes && bytes.get(position) == Some(&b'"') {
                position = self.quoted_cell(bytes, position + 1, row);
            } else {
                let range = position..self.cell_end(bytes, position);
                position = range.end;
                row.cells.push(Cell { range, is_quoted: false, has_doubled_quotes: false });
            }
            if bytes.get(position) != Some(&self.delimiter) {
                break;
            }
            position += 1;
        }
        row.range = row.next..position;
        row.next = bytes.len().min(position + if bytes[position..].starts_with(b"\r\n") { 2 } else { 1 });
        true
    }

    #[inline]
    fn cell_end(self, bytes: &[u8], start: usize) -> usize {
        let ends = |word| word::equal(word, self.delimiter) | word::equal(word, b'\n') | word::equal(word, b'\r');
        start + word::find(&bytes[start..], ends)
    }

    /// Adds the cell whose content begins at `start`, and returns where it ends.
    fn quoted_cell(self, bytes: &[u8], start: usize, row: &mut Row) -> usize {
        let (mut close, mut has_doubled_quotes) = (start, false);
        loop {
            close += memchr::memchr(b'"', &bytes[close..]).unwrap_or(bytes.len() - close);
            if bytes.get(close + 1) != Some(&b'"') {
                break;
            }
            (close, has_doubled_quotes) = (close + 2, true);
        }
        row.cells.push(Cell { range: start..close, is_quoted: true, has_doubled_quotes });
        if close == bytes.len() {
            row.flaw = row.flaw.or(Some(Flaw::OpenQuote));
            return close;
        }
        let end = self.cell_end(bytes, close + 1);
        if after_spaces(bytes, close + 1) < end {
            row.flaw = Some(Flaw::TextAfterQuote);
        }
        end
    }

    fn starts_cell(self, before: &[u8]) -> bool {
        let last = before.iter().rfind(|&&byte| byte != b' ' || !self.skips_spaces);
        last.is_none_or(|&last| last == self.delimiter || last == b'\n' || last == b'\r')
    }
}

fn after_spaces(bytes: &[u8], start: usize) -> usize {
    start + bytes[start..].iter().take_while(|&&byte| byte == b' ').count()
}

impl Framer for Syntax {
    type Frames = ();

    /// Visits only the quotes. One in the middle of a cell (`5" pipe`) opens nothing, so counting them would not do.
    fn cut(&mut self, bytes: &[u8], at_end: bool) -> Result<(usize, ())> {
        if at_end {
            return Ok((bytes.len(), ()));
        }
        // Where quoting starts and stops, in turn. A doubled quote stops it and starts it again.
        let mut edges = vec![0];
        for quote in memchr::memchr_iter(b'"', if self.has_quotes { bytes } else { &[] }) {
            let is_inside = edges.len() % 2 == 0;
            if is_inside || edges.last() == Some(&quote) || self.starts_cell(&bytes[..quote]) {
                edges.push(quote + usize::from(is_inside));
            }
        }
        edges.push(bytes.len());
        let line_end = edges.chunks_exact(2).rev().find_map(|outside| {
            // A last `\r` may be half of `\r\n`.
            let end = outside[1] - usize::from(outside[1] == bytes.len() && bytes.ends_with(b"\r"));
            Some(outside[0] + memchr::memrchr2(b'\n', b'\r', &bytes[outside[0]..end])?)
        });
        Ok((line_end.map_or(0, |end| end + 1), ()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(syntax: Syntax, bytes: &[u8]) -> Vec<Vec<Vec<u8>>> {
        let (mut rows, mut row) = (Vec::new(), Row::default());
        while syntax.advance(bytes, &mut row) {
            rows.push(row.cells.iter().map(|cell| cell.text(bytes, &mut Vec::new()).to_vec()).collect());
        }
        rows
    }

    #[test]
    fn a_cut_never_changes_the_rows() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let mut syntax = Syntax { delimiter: b',', has_quotes: random.u8(..8) > 0, skips_spaces: random.bool() };
            let bytes: Vec<u8> = (0..random.usize(1..24)).map(|_| b"a,\"\"\n\r "[random.usize(..7)]).collect();
            let (length, ()) = syntax.cut(&bytes[..random.usize(1..=bytes.len())], false).unwrap();
            let parts = [rows(syntax, &bytes[..length]), rows(syntax, &bytes[length..])];
            assert_eq!(parts.concat(), rows(syntax, &bytes), "{:?}", str::from_utf8(&bytes));
        }
    }

    #[test]
    fn reads_what_the_csv_crate_writes() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut cell = || (0..random.usize(..5)).map(|_| b"ab,\"\n\r "[random.usize(..7)]).collect::<Vec<u8>>();
        let table: Vec<_> = (0..2000).map(|_| vec![cell(), cell(), cell()]).collect();
        let mut writer = csv::Writer::from_writer(Vec::new());
        table.iter().for_each(|row| writer.write_record(row).unwrap());
        let syntax = Syntax { delimiter: b',', has_quotes: true, skips_spaces: false };
        assert_eq!(rows(syntax, &writer.into_inner().unwrap()), table);
    }
}
