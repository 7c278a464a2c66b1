//! CSV and TSV, as programs write them and as people save them.

mod dialect;
mod evidence;
mod reading;
mod split;

use std::io::{self, Read};
use std::iter;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema};
use tatami_runtime::Result;

use self::dialect::Dialect;
pub(crate) use self::evidence::{Evidence, Layout};
use self::split::{Cell, Row};
use super::chunks::{Chunk, MAX_RECORD_BYTES, chunks, too_long};
use super::context::Fault;
use super::source::split_head;
use super::{BadRecord, Context, Piece, Place, Runs, Source, does_not_fit, run_of};
use crate::cell::Column;
use crate::{InputFormat, batch};

const HEAD_BYTES: usize = 256 << 10;

/// What each chunk says about the columns' types.
pub(crate) fn evidence(source: Source, format: InputFormat, context: &Context) -> Result<Runs<Evidence>> {
    let (file, chunks) = File::open(source, format, context)?;
    let header = Piece { value: Evidence::new(&file.dialect), bytes: 0, rejected: Vec::new() };
    let rows = chunks.map(move |chunk| {
        let (chunk, file) = (chunk?, file.clone());
        Ok(run_of(move || file.observe(&chunk)))
    });
    Ok(Box::new(iter::once(Ok(run_of(|| Ok(header)))).chain(rows)))
}

pub(crate) fn batches(
    source: Source,
    format: InputFormat,
    layout: &Arc<Layout>,
    context: &Context,
) -> Result<Runs<RecordBatch>> {
    let (file, chunks) = File::open(source, format, context)?;
    let Dialect { columns, title_lines, .. } = &file.dialect;
    if let Some(new) = columns.iter().find(|heading| !heading.is_unnamed && !layout.columns.contains_key(&heading.name))
    {
        return Err(context.widen(format_args!("the column {:?} is not expected", new.name)));
    }
    if *title_lines > 0 {
        let (name, header) = (&context.file, title_lines + 1);
        context.note(format!(
            "{name}: the header is taken from line {header}; --skip-lines says how many lines stand above it"
        ));
    }
    layout.notes.iter().filter(|(column, _)| context.wants(column)).for_each(|(_, note)| context.note(note.clone()));
    let layout = layout.clone();
    Ok(Box::new(chunks.map(move |chunk| {
        let (chunk, file, layout) = (chunk?, file.clone(), layout.clone());
        Ok(run_of(move || file.parse(&chunk, &layout)))
    })))
}

fn check_text(text: &[u8]) -> Result<(), Box<Fault>> {
    simdutf8::basic::from_utf8(text).map(drop).map_err(|_| Fault::not_utf8())
}

struct File {
    dialect: Dialect,
    /// A row may end once it has this many cells.
    named_columns: usize,
    context: Context,
}

/// Where the cells of a column go.
enum Target<'a> {
    Column(&'a FieldRef, Column),
    Unwanted,
    /// It has no name, and has been empty so far.
    Unused,
}

impl File {
    fn open(
        source: Source,
        format: InputFormat,
        context: &Context,
    ) -> Result<(Arc<Self>, impl Iterator<Item = Result<Chunk>> + Send + use<>)> {
        let (mut text, mut length) = (source.text(context)?, HEAD_BYTES);
        let dialect = loop {
            let head;
            (head, text) = split_head(text, length)?;
            match Dialect::find(&head, head.len() < length, format, context)? {
                Some(dialect) => break dialect,
                None if length > MAX_RECORD_BYTES / 32 => return Err(context.locate(too_long(), Place::Line(1))),
                None => length *= 4,
            }
        };
        io::copy(&mut text.by_ref().take(dialect.start as u64), &mut io::sink())?;
        let chunks = chunks(text, dialect.first_line, dialect.syntax, context).map(|chunk| Ok(chunk?.0));
        let named_columns = dialect.columns.iter().rposition(|heading| !heading.is_unnamed).map_or(0, |last| last + 1);
        Ok((Arc::new(Self { dialect, named_columns, context: context.clone() }), chunks))
    }

    fn observe(&self, chunk: &Chunk) -> Result<Piece<Evidence>> {
        let (mut evidence, mut scratch) = (Evidence::new(&self.dialect), Vec::new());
        self.each_row(chunk, |row| {
            for (cell, column) in row.cells.iter().zip(&mut evidence.columns) {
                if let Some(text) = self.value(cell, &chunk.bytes, &mut scratch) {
                    column.observe(text, || format!("{}, line {}", self.context.file, chunk.line_at(row.range.start)));
                }
            }
            Ok(())
        })?;
        Ok(Piece { value: evidence, bytes: chunk.bytes.len(), rejected: Vec::new() })
    }

    fn parse(&self, chunk: &Chunk, layout: &Layout) -> Result<Piece<RecordBatch>> {
        let targets = self.dialect.columns.iter().map(|heading| match layout.columns.get(&heading.name) {
            Some(&(place, spelling)) if self.context.wants(&heading.name) => {
                let field = &layout.schema.fields()[place];
                Ok(Target::Column(field, Column::new(field.data_type(), spelling)?))
            }
            Some(_) => Ok(Target::Unwanted),
            None => Ok(Target::Unused),
        });
        let (mut targets, mut scratch, mut rows) = (targets.collect::<Result<Vec<_>>>()?, Vec::new(), 0);
        let rejected = self.each_row(chunk, |row| {
            let appended = targets.iter_mut().enumerate().try_for_each(|(place, target)| {
                target.append(row.cells.get(place).and_then(|cell| self.value(cell, &chunk.bytes, &mut scratch)))
            });
            match appended {
                Ok(()) => rows += 1,
                Err(_) => targets.iter_mut().for_each(|target| target.truncate(rows)),
            }
            appended
        })?;
        let built = targets.into_iter().filter_map(|target| match target {
            Target::Column(field, column) => Some(column.finish().map(|array| (field.clone(), array))),
            Target::Unwanted | Target::Unused => None,
        });
        let (fields, columns): (Vec<_>, Vec<_>) = built.collect::<Result<_>>()?;
        Ok(Piece::of_batch(batch::assemble(Arc::new(Schema::new(fields)), columns, rows)?, rejected))
    }

    /// The cell's text, unless it stands for null.
    #[inline(always)]
    fn value<'a>(&self, cell: &Cell, bytes: &'a [u8], scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        let text = cell.text(bytes, scratch);
        let is_marker = || self.context.options.csv.nulls.iter().any(|null| null.as_bytes() == text.trim_ascii());
        let is_null = (!cell.is_quoted || self.dialect.quotes_all) && (text.is_empty() || is_marker());
        (!is_null).then_some(text)
    }

    /// Hands each row of data to `take`, and returns those that are flawed or that it refuses.
    fn each_row(&self, chunk: &Chunk, mut take: impl FnMut(&Row) -> Result<(), Box<Fault>>) -> Result<Vec<BadRecord>> {
        let (bytes, valid_utf8) = (&chunk.bytes[..], chunk.valid_utf8());
        let (mut row, mut rejected) = (Row::default(), Vec::new());
        while self.dialect.syntax.advance(bytes, &mut row) {
            let text = &bytes[row.range.clone()];
            let is_header =
                row.cells.len() > 1 && text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text) == self.dialect.header;
            if is_header || (row.flaw.is_none() && row.is_blank(bytes)) {
                continue;
            }
            let checked = if row.range.end > valid_utf8 { check_text(text) } else { Ok(()) };
            if let Err(fault) = checked.and_then(|()| self.check_cells(&row, bytes)).and_then(|()| take(&row)) {
                let (line, offset) = (chunk.line_at(row.range.start), chunk.offset + row.range.start as u64);
                rejected.push(self.context.reject(*fault, Place::Line(line), offset, text)?);
            }
        }
        Ok(rejected)
    }

    #[inline]
    fn check_cells(&self, row: &Row, bytes: &[u8]) -> Result<(), Box<Fault>> {
        if let Some(flaw) = row.flaw {
            return Err(flaw.fault());
        }
        let (found, width) = (row.cells.len(), self.dialect.columns.len());
        if found >= self.named_columns && row.cells.iter().skip(width).all(|cell| cell.is_blank(bytes)) {
            return Ok(());
        }
        let hint = (found > width).then_some("a cell that holds the delimiter needs quotes");
        let cells = if found == 1 { "cell" } else { "cells" };
        Err(Fault::new(format_args!("the row has {found} {cells}, and the table has {width}"), hint))
    }
}

impl Target<'_> {
    #[inline]
    fn append(&mut self, text: Option<&[u8]>) -> Result<(), Box<Fault>> {
        match self {
            Self::Column(field, column) => {
                let text =
                    if column.is_text() { text } else { text.map(<[u8]>::trim_ascii).filter(|text| !text.is_empty()) };
                let Some(text) = text else {
                    column.push_null();
                    return Ok(());
                };
                column.push(text).ok_or_else(|| {
                    Fault::misfit(does_not_fit(text, field.data_type()), column.is_declared()).in_column(field.name())
                })
            }
            Self::Unused if text.is_some_and(|text| !text.trim_ascii().is_empty()) => {
                Err(Fault::misfit("a column with no name has a value", false))
            }
            Self::Unused | Self::Unwanted => Ok(()),
        }
    }

    fn truncate(&mut self, rows: usize) {
        if let Self::Column(_, column) = self {
            column.truncate(rows);
        }
    }
}
