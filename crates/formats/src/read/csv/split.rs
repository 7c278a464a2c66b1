//! Splitting CSV into rows and cells.
//!
//! The `csv` crate cannot tell `""` from an empty cell, nor find the end of a row without parsing every byte, and it
//! takes one byte at a time.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use tatami_runtime::{Message, message, option};

use super::marks::Marks;
use crate::read::context::RecordError;
use crate::word;

/// The most cells in a row.
const MAX_COLUMNS: usize = 50_000;

/// What separates and encloses cells.
#[derive(Clone, Copy, Default)]
pub(super) struct Syntax {
    pub delimiter: u8,
    pub has_quotes: bool,
    /// Spaces after a delimiter are layout.
    pub skips_spaces: bool,
    /// Every cell is quoted, so `""` is the only way to write null.
    pub quotes_all: bool,
}

#[derive(Clone)]
pub(super) struct Cell {
    /// Within any quotes.
    pub range: Range<usize>,
    pub is_quoted: bool,
    has_doubled_quotes: bool,
}

impl Cell {
    #[inline(always)]
    fn plain(range: Range<usize>) -> Self {
        Self { range, is_quoted: false, has_doubled_quotes: false }
    }

    /// The content, if there is any and it is as it is written.
    #[inline(always)]
    pub fn verbatim<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        bytes.get(self.range.clone()).filter(|text| !text.is_empty() && !self.has_doubled_quotes)
    }

    /// The content, in `scratch` if it has to be changed.
    #[inline]
    pub fn text<'a>(&self, bytes: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let text = &bytes[self.range.clone()];
        if self.has_doubled_quotes { Self::undouble_quotes(text, scratch) } else { text }
    }

    fn undouble_quotes<'a>(mut text: &[u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        scratch.clear();
        while let Some((kept, rest)) = text.split_at_checked(word::find(text, |word| word::equal(word, b'"')) + 1) {
            scratch.extend_from_slice(kept);
            text = rest.get(1..).unwrap_or_default();
        }
        scratch.extend_from_slice(text);
        scratch
    }

    #[inline]
    pub fn is_blank(&self, bytes: &[u8]) -> bool {
        bytes[self.range.clone()].iter().all(u8::is_ascii_whitespace)
    }
}

#[derive(Clone, Default)]
pub(super) struct CsvRow {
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
    TooManyCells,
}

impl Flaw {
    pub fn fault(self) -> Box<RecordError> {
        match self {
            Self::TextAfterQuote => RecordError::with_hint(
                "a cell goes on after its closing quote",
                Message::from("a quote within a quoted cell is written twice")
                    .and(message![option("no_quotes").on(), " reads quotes as text"]),
            ),
            Self::OpenQuote => RecordError::new("a quote is never closed", Some("the file may be cut short")),
            Self::TooManyCells => {
                RecordError::new(format_args!("the row has more than the limit of {MAX_COLUMNS} cells"), None)
            }
        }
    }
}

impl CsvRow {
    /// Whether there was room for the cell.
    #[inline(always)]
    fn push(&mut self, cell: Cell) -> bool {
        let has_room = self.cells.len() < MAX_COLUMNS;
        if has_room {
            self.cells.push(cell);
        }
        has_room
    }

    pub fn is_blank(&self, bytes: &[u8]) -> bool {
        // A lone `""` is how a row of one empty cell is written.
        !matches!(&self.cells[..], [cell] if cell.is_quoted) && self.cells.iter().all(|cell| cell.is_blank(bytes))
    }
}

impl Syntax {
    /// Moves `row` on to the next row, if there is one.
    #[inline]
    pub fn advance(self, bytes: &[u8], row: &mut CsvRow) -> bool {
        let has_more = row.next < bytes.len();
        if has_more {
            dispatch!(Level::new(), simd => self.split(simd, bytes, row));
        }
        has_more
    }

    #[inline(always)]
    fn split<S: Simd>(self, simd: S, bytes: &[u8], row: &mut CsvRow) {
        let mut marks = Marks::new(simd, bytes, self.delimiter);
        let mut position = row.next;
        row.cells.clear();
        row.flaw = None;
        loop {
            if self.skips_spaces {
                position = after_spaces(bytes, position);
            } else if bytes.get(position) != Some(&b'"') {
                position = marks.plain_cells(position, |range| row.push(Cell::plain(range)));
            }
            let cell = if self.has_quotes && bytes.get(position) == Some(&b'"') {
                let (close, has_doubled_quotes) = closing_quote(&mut marks, bytes, position + 1);
                let range = position + 1..close;
                position = marks.stop(bytes.len().min(close + 1));
                if close == bytes.len() {
                    row.flaw = row.flaw.or(Some(Flaw::OpenQuote));
                } else if position > close + 1 && after_spaces(bytes, close + 1) < position {
                    row.flaw = Some(Flaw::TextAfterQuote);
                }
                Cell { range, is_quoted: true, has_doubled_quotes }
            } else {
                let range = position..marks.stop(position);
                position = range.end;
                Cell::plain(range)
            };
            if !row.push(cell) {
                row.flaw = Some(Flaw::TooManyCells);
            }
            if bytes.get(position) != Some(&self.delimiter) {
                break;
            }
            position += 1;
        }
        row.range = row.next..position;
        row.next = bytes.len().min(position + if bytes[position..].starts_with(b"\r\n") { 2 } else { 1 });
    }
}

/// Where the quoted cell whose content begins at `start` is closed, or else the length; and whether it holds a quote.
#[inline(always)]
pub(super) fn closing_quote<S: Simd>(marks: &mut Marks<'_, S>, bytes: &[u8], start: usize) -> (usize, bool) {
    let mut close = marks.quote(start);
    let mut has_doubled_quotes = false;
    while bytes.get(close + 1) == Some(&b'"') {
        close = marks.quote(close + 2);
        has_doubled_quotes = true;
    }
    (close, has_doubled_quotes)
}

fn after_spaces(bytes: &[u8], start: usize) -> usize {
    start + bytes[start..].iter().take_while(|&&byte| byte == b' ').count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::chunks::Framer;

    fn rows(syntax: Syntax, bytes: &[u8]) -> Vec<Vec<Vec<u8>>> {
        let mut rows = Vec::new();
        let mut row = CsvRow::default();
        while syntax.advance(bytes, &mut row) {
            rows.push(row.cells.iter().map(|cell| cell.text(bytes, &mut Vec::new()).to_vec()).collect());
        }
        rows
    }

    #[test]
    fn a_cut_never_changes_the_rows() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let mut syntax = Syntax {
                delimiter: b',',
                has_quotes: random.u8(..8) > 0,
                skips_spaces: random.bool(),
                quotes_all: random.bool(),
            };
            let bytes: Vec<u8> = (0..random.usize(1..24)).map(|_| b"a,\"\"\n\r "[random.usize(..7)]).collect();
            let (length, ()) = syntax.cut(&bytes[..random.usize(1..=bytes.len())], false).unwrap();
            let parts = [rows(syntax, &bytes[..length]), rows(syntax, &bytes[length..])];
            assert_eq!(parts.concat(), rows(syntax, &bytes), "{:?}", str::from_utf8(&bytes));
        }
    }

    #[test]
    fn reads_what_the_csv_crate_writes() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut cell = || {
            let start = vec![b'x'; if random.u8(..4) == 0 { random.usize(..150) } else { 0 }];
            [start, (0..random.usize(..5)).map(|_| b"ab,\"\n\r "[random.usize(..7)]).collect()].concat()
        };
        let table: Vec<_> = (0..2000).map(|_| vec![cell(), cell(), cell()]).collect();
        let mut writer = csv::Writer::from_writer(Vec::new());
        table.iter().for_each(|row| writer.write_record(row).unwrap());
        let syntax = Syntax { delimiter: b',', has_quotes: true, ..Syntax::default() };
        assert_eq!(rows(syntax, &writer.into_inner().unwrap()), table);
    }
}
