//! Which rows of a CSV file are data, and which of their cells are null.

use std::io::{self, Read};
use std::sync::Arc;

use tatami_runtime::{Error, Message, Result, message, option};

use super::dialect::{Dialect, MAX_HEAD_BYTES};
use super::split::{Cell, CsvRow};
use crate::InputFormat;
use crate::read::chunks::{RecordChunk, chunks, too_long};
use crate::read::context::{RecordError, excerpt};
use crate::read::source::split_head;
use crate::read::{BadRecord, InputSource, ReadContext, RecordStart};

/// How much is read at first to find the dialect. More is read if that does not tell. A rule of thumb.
const HEAD_BYTES: usize = 256 << 10;

/// One file, once its dialect is known.
pub(super) struct CsvFile {
    pub dialect: Dialect,
    pub context: ReadContext,
    /// A row may end once it has this many cells.
    named_columns: usize,
}

/// A row that may or may not be data. The user is told what became of it.
#[derive(Clone, Copy, PartialEq)]
enum SuspectRow {
    RepeatsHeader,
    Empty,
    /// Empty, like all after it. Spreadsheets save the formatted cells below a table so.
    Padding,
}

impl SuspectRow {
    fn outcome(self) -> Message {
        match self {
            Self::RepeatsHeader => Message::from("rows that repeat the header are skipped")
                .and(message![option("header").off(), " reads every row as data"]),
            Self::Empty => Message::from("rows with no values are kept, as nulls")
                .and(message![option("empty_rows").choose("skip"), " leaves them out"]),
            Self::Padding => Message::from("rows with no values at the end are skipped")
                .and(message![option("empty_rows").choose("keep"), " reads them as nulls"]),
        }
    }
}

pub(super) fn check_text(text: &[u8]) -> Result<(), Box<RecordError>> {
    simdutf8::basic::from_utf8(text).map(drop).map_err(|_| RecordError::not_utf8())
}

/// A link to a table often leads to a page about it, or to a login, and nearly any text parses as CSV.
fn refuse_web_page(head: &[u8], context: &ReadContext) -> Result<()> {
    let is_guessed = context.options.format.is_none() && context.options.csv.header.is_none();
    if is_guessed && matches!(InputFormat::from_content(head), Ok(InputFormat::Html)) {
        let error = Error::input("this is a web page, not a table")
            .with_hint("use the link to the raw file, which may need a login")
            .and_hint(message![option("input_format"), " csv reads this anyway"]);
        return Err(context.locate(error, RecordStart::Line(1)));
    }
    Ok(())
}

impl CsvFile {
    pub fn open(
        source: InputSource,
        format: InputFormat,
        context: &ReadContext,
    ) -> Result<(Arc<Self>, impl Iterator<Item = Result<RecordChunk>> + Send + use<>)> {
        let mut text = source.text(context)?;
        let mut length = HEAD_BYTES;
        let dialect = loop {
            let head;
            (head, text) = split_head(text, length)?;
            refuse_web_page(&head, context)?;
            match Dialect::find(&head, head.len() < length, format, context)? {
                Some(dialect) => break dialect,
                None if length >= MAX_HEAD_BYTES => return Err(context.locate(too_long(), RecordStart::Line(1))),
                None => length *= 4,
            }
        };
        io::copy(&mut text.by_ref().take(dialect.start as u64), &mut io::sink())?;
        let chunks = chunks(text, dialect.first_line, dialect.syntax, context).map(|chunk| Ok(chunk?.0));
        let named_columns = dialect.columns.iter().rposition(|heading| !heading.is_unnamed).map_or(0, |last| last + 1);
        Ok((Arc::new(Self { dialect, named_columns, context: context.clone() }), chunks))
    }

    /// The cell's text, unless it stands for null.
    #[inline(always)]
    pub fn value<'a>(&self, cell: &Cell, bytes: &'a [u8], scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        let text = cell.text(bytes, scratch);
        let is_null =
            (!cell.is_quoted || self.dialect.syntax.quotes_all) && (text.is_empty() || self.is_null_marker(text));
        (!is_null).then_some(text)
    }

    pub fn is_null_marker(&self, text: &[u8]) -> bool {
        self.context.options.csv.nulls.iter().any(|null| null.as_bytes() == text.trim_ascii())
    }

    /// Hands each row of data to `take`, and returns those that are flawed or that it refuses.
    pub fn each_row(
        &self,
        chunk: &RecordChunk,
        mut take: impl FnMut(&CsvRow) -> Result<(), Box<RecordError>>,
    ) -> Result<Vec<BadRecord>> {
        let bytes = &chunk.bytes[..];
        let valid_utf8 = chunk.valid_utf8();
        let padding = self.padding_start(chunk);
        let mut doubts = Vec::new();
        let mut row = CsvRow::default();
        let mut rejected = Vec::new();
        while self.dialect.syntax.advance(bytes, &mut row) {
            let (is_data, doubt) = self.judge(&row, bytes, padding);
            if let Some(doubt) = doubt.filter(|doubt| !doubts.contains(doubt)) {
                self.context.note(message![Message::file(&self.context.file), ": ", doubt.outcome()]);
                doubts.push(doubt);
            }
            if !is_data {
                continue;
            }
            let text = &bytes[row.range.clone()];
            let checked = if row.range.end > valid_utf8 { check_text(text) } else { Ok(()) };
            if let Err(fault) = checked.and_then(|()| self.check_cells(&row, bytes)).and_then(|()| take(&row)) {
                let line = chunk.line_at(row.range.start);
                let offset = chunk.offset + row.range.start as u64;
                rejected.push(self.context.reject(*fault, RecordStart::Line(line), offset, text)?);
            }
        }
        Ok(rejected)
    }

    /// Where empty rows start to be padding.
    ///
    /// A single column has none, since a blank line is its only null. Nor has a file whose last line is not ended,
    /// which is how tatami writes a table that really ends in a row of nulls.
    fn padding_start(&self, chunk: &RecordChunk) -> usize {
        let has_padding =
            chunk.is_last && self.dialect.columns.len() > 1 && matches!(chunk.bytes.last(), Some(b'\n' | b'\r'));
        if has_padding { self.dialect.syntax.content_end(&chunk.bytes) } else { usize::MAX }
    }

    /// Whether the row is data, and any doubt about that.
    #[inline]
    fn judge(&self, row: &CsvRow, bytes: &[u8], padding: usize) -> (bool, Option<SuspectRow>) {
        let Dialect { header, syntax, columns, .. } = &self.dialect;
        let text = &bytes[row.range.clone()];
        if row.cells.len() > 1 && crate::text::without_bom(text) == header {
            return (false, Some(SuspectRow::RepeatsHeader));
        }
        let is_empty = |cell: &Cell| cell.is_blank(bytes) && (syntax.quotes_all || !cell.is_quoted);
        if row.flaw.is_some() || !row.cells.iter().all(is_empty) {
            return (true, None);
        }
        if columns.is_empty() || row.cells.len() < self.named_columns.max(columns.len().min(2)) {
            return (false, None);
        }
        match self.context.options.csv.keep_empty_rows {
            Some(keep) => (keep, None),
            None if row.range.start >= padding => (false, Some(SuspectRow::Padding)),
            None => (true, Some(SuspectRow::Empty)),
        }
    }

    #[inline]
    fn check_cells(&self, row: &CsvRow, bytes: &[u8]) -> Result<(), Box<RecordError>> {
        if let Some(flaw) = row.flaw {
            return Err(flaw.fault());
        }
        let found = row.cells.len();
        let width = self.dialect.columns.len();
        if found >= self.named_columns && row.cells.iter().skip(width).all(|cell| cell.is_blank(bytes)) {
            return Ok(());
        }
        let hint = (found > width).then_some("a cell that holds the delimiter needs quotes");
        let cells = if found == 1 {
            format!("one cell, {}", excerpt(&bytes[row.range.clone()]))
        } else {
            format!("{found} cells")
        };
        Err(RecordError::new(format_args!("the row has {cells}, and the table has {width}"), hint))
    }
}
