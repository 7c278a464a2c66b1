//! CSV and TSV, as programs write them and as people save them.

mod advice;
mod dialect;
mod evidence;
mod framing;
mod guide;
mod marks;
mod reading;
mod rows;
mod split;

use std::iter;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema};
use tatami_runtime::{Error, Message, Result, message, option};

use self::dialect::Dialect;
pub(crate) use self::evidence::{CsvEvidence, CsvLayout};
use self::rows::CsvFile;
use self::split::CsvRow;
use super::chunks::RecordChunk;
use super::context::RecordError;
use super::{InputSource, ReadContext, ReadPiece, WorkUnits, json, unit_of};
use crate::cell::ColumnBuilder;
use crate::{InputFormat, batch};

/// After this many rows, the columns are given room for the whole chunk. A rule of thumb.
const ROWS_TO_ESTIMATE: usize = 64;

/// What each chunk says about the columns' types.
pub(crate) fn evidence(
    source: InputSource,
    format: InputFormat,
    context: &ReadContext,
) -> Result<WorkUnits<CsvEvidence>> {
    let (file, chunks) = CsvFile::open(source, format, context)?;
    let header = ReadPiece { value: CsvEvidence::new(&file.dialect, context), bytes: 0, rejected: Vec::new() };
    let rows = chunks.map(move |chunk| {
        let chunk = chunk?;
        let file = file.clone();
        Ok(unit_of(move || file.observe(&chunk)))
    });
    Ok(Box::new(iter::once(Ok(unit_of(|| Ok(header)))).chain(rows)))
}

pub(crate) fn batches(
    source: InputSource,
    format: InputFormat,
    layout: &Arc<CsvLayout>,
    context: &ReadContext,
) -> Result<WorkUnits<RecordBatch>> {
    let (file, chunks) = CsvFile::open(source, format, context)?;
    let Dialect { columns, title_lines, syntax, .. } = &file.dialect;
    if let Some(new) = columns.iter().find(|heading| !heading.is_unnamed && !layout.columns.contains_key(&heading.name))
    {
        return Err(context.widen(Error::input(format_args!("the column {:?} is not expected", new.name))));
    }
    let has_guessed_mark = || {
        context.options.csv.decimal.is_none()
            && layout.schema.fields().iter().any(|field| field.data_type().is_numeric())
    };
    if !layout.delimiters.contains(&syntax.delimiter) && has_guessed_mark() {
        return Err(context.widen(Error::input(
            "the file has another delimiter than those before it, and perhaps another decimal mark",
        )));
    }
    if *title_lines > 0 {
        let finding = format!("{}: the header is taken from line {}", context.file, title_lines + 1);
        context.note(Message::from(finding).and(message![option("skip_lines"), " says how many lines stand above it"]));
    }
    layout.notes.iter().filter(|(column, _)| context.wants(column)).for_each(|(_, note)| context.note(note.clone()));
    let layout = layout.clone();
    Ok(Box::new(chunks.map(move |chunk| {
        let chunk = chunk?;
        let file = file.clone();
        let layout = layout.clone();
        Ok(unit_of(move || file.parse(&chunk, &layout)))
    })))
}

/// Where the cells of a column go.
enum CellTarget<'a> {
    Column(&'a FieldRef, ColumnBuilder),
    Json(&'a FieldRef, Box<json::JsonCellsBuilder<'a>>),
    Unwanted,
    /// It has no name, and has been empty so far.
    Unused,
}

impl CsvFile {
    fn observe(&self, chunk: &RecordChunk) -> Result<ReadPiece<CsvEvidence>> {
        let mut evidence = CsvEvidence::new(&self.dialect, &self.context);
        let mut scratch = Vec::new();
        self.each_row(chunk, |row| {
            evidence.rows += 1;
            for (cell, column) in row.cells.iter().zip(&mut evidence.columns) {
                if let Some(text) = self.value(cell, &chunk.bytes, &mut scratch) {
                    column.observe(text, || (self.context.file.clone(), chunk.line_at(row.range.start)));
                }
            }
            Ok(())
        })?;
        Ok(ReadPiece { value: evidence, bytes: chunk.bytes.len(), rejected: Vec::new() })
    }

    fn parse(&self, chunk: &RecordChunk, layout: &CsvLayout) -> Result<ReadPiece<RecordBatch>> {
        let targets = self.dialect.columns.iter().map(|heading| match layout.columns.get(&heading.name) {
            Some(&(place, spelling)) if self.context.wants(&heading.name) => {
                let field = &layout.schema.fields()[place];
                Ok(match json::is_written_as_json(field) {
                    true => CellTarget::Json(field, json::JsonCellsBuilder::new(field, &self.context)?.into()),
                    false => CellTarget::Column(field, ColumnBuilder::new(field.data_type(), spelling)?),
                })
            }
            Some(_) => Ok(CellTarget::Unwanted),
            None => Ok(CellTarget::Unused),
        });
        let mut targets = targets.collect::<Result<Vec<_>>>()?;
        let mut scratch = Vec::new();
        let mut rows = 0;
        let rejected = self.each_row(chunk, |row| {
            let appended = self.append(row, &chunk.bytes, &mut targets, &mut scratch);
            match appended {
                Ok(()) => rows += 1,
                Err(_) => targets.iter_mut().for_each(|target| target.truncate(rows)),
            }
            if rows == ROWS_TO_ESTIMATE && appended.is_ok() {
                columns(&mut targets).for_each(|column| column.reserve_times(chunk.bytes.len() / row.next));
            }
            appended
        })?;
        let built = targets.into_iter().filter_map(|target| match target {
            CellTarget::Column(field, column) => Some(column.finish().map(|array| (field.clone(), array))),
            CellTarget::Json(field, cells) => Some(cells.finish().map(|array| (field.clone(), array))),
            CellTarget::Unwanted | CellTarget::Unused => None,
        });
        let batch = built
            .collect::<Result<(Vec<_>, Vec<_>)>>()
            .and_then(|(fields, columns)| batch::assemble(Arc::new(Schema::new(fields)), columns, rows));
        Ok(ReadPiece::of_batch(batch.map_err(|error| self.context.doubt(error))?, rejected))
    }

    #[inline(never)]
    fn append(
        &self,
        row: &CsvRow,
        bytes: &[u8],
        targets: &mut [CellTarget],
        scratch: &mut Vec<u8>,
    ) -> Result<(), Box<RecordError>> {
        let has_null_markers = !self.context.options.csv.nulls.is_empty();
        for (target, cell) in targets.iter_mut().zip(&row.cells) {
            let is_done = match target {
                CellTarget::Column(_, column) => {
                    let text = cell.verbatim(bytes).filter(|text| !has_null_markers || !self.is_null_marker(text));
                    text.is_some_and(|text| column.push_usual(text))
                }
                CellTarget::Unwanted => true,
                CellTarget::Json(..) | CellTarget::Unused => false,
            };
            if !is_done {
                target.append(self.value(cell, bytes, scratch))?;
            }
        }
        targets.iter_mut().skip(row.cells.len()).try_for_each(|target| target.append(None))
    }
}

fn columns<'a>(targets: &'a mut [CellTarget<'_>]) -> impl Iterator<Item = &'a mut ColumnBuilder> {
    targets.iter_mut().filter_map(|target| if let CellTarget::Column(_, column) = target { Some(column) } else { None })
}

impl CellTarget<'_> {
    fn truncate(&mut self, rows: usize) {
        match self {
            Self::Column(_, column) => column.truncate(rows),
            Self::Json(_, cells) => cells.truncate(rows),
            Self::Unwanted | Self::Unused => {}
        }
    }

    #[inline(never)]
    fn append(&mut self, text: Option<&[u8]>) -> Result<(), Box<RecordError>> {
        match self {
            Self::Column(field, column) => {
                let text = if column.is_verbatim() {
                    text
                } else {
                    text.map(<[u8]>::trim_ascii).filter(|text| !text.is_empty())
                };
                let Some(text) = text else {
                    column.push_null();
                    return Ok(());
                };
                column.push(text).ok_or_else(|| RecordError::refused(text, column).in_column(field.name()))
            }
            Self::Json(field, cells) => cells.push(text).map_err(|fault| fault.in_column(field.name())),
            Self::Unused if text.is_some_and(|text| !text.trim_ascii().is_empty()) => {
                Err(RecordError::misfit("a column with no name has a value", false))
            }
            Self::Unused | Self::Unwanted => Ok(()),
        }
    }
}
