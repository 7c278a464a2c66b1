//! JSON objects as rows.
//!
//! `arrow-json` rounds long integers, cannot set one bad record aside, and has no type for values of mixed kinds.

mod builder;
mod cursor;
mod framing;
mod guide;
mod shape;
mod surrogates;

use std::ops::Range;
use std::sync::Arc;
use std::{iter, mem};

use arrow::array::RecordBatch;
use tatami_runtime::Result;

use self::builder::JsonBatchBuilder;
pub(crate) use self::builder::{JsonCellsBuilder, is_written_as_json};
pub(crate) use self::cursor::JsonKind;
use self::cursor::{JsonCursor, RecordResult};
pub(crate) use self::framing::frames;
pub(crate) use self::guide::{JsonGuide, gives_type};
pub(crate) use self::shape::{JsonLayout, RecordShape};
use super::chunks::RecordChunk;
use super::context::RecordError;
use super::{BadRecord, ReadContext, ReadPiece, RecordStart, WorkUnit, WorkUnits, lazy, unit_of};
use crate::batch::BATCH_ROWS;

/// A batch ends once it has this many nulls, since short records with many rare fields take far more memory than their
/// text. A rule of thumb.
const BATCH_NULLS: usize = 1 << 21;
/// After this many rows, the columns are given room for the whole chunk. A rule of thumb.
const ROWS_TO_ESTIMATE: usize = 64;

/// Some records as JSON text.
#[derive(Default)]
pub(crate) struct JsonRecords {
    pub chunk: RecordChunk,
    pub ranges: Vec<Range<usize>>,
    /// The strings that stand for a timestamp or for binary, by position. Ion has such values.
    pub typed: Vec<(usize, JsonKind)>,
    /// How many records came before, for a file that has no lines.
    pub numbered_after: Option<u64>,
}

/// Makes the records of one chunk when called, so that this work falls to the thread that will parse them.
pub(crate) type LazyRecords = Box<dyn FnOnce() -> Result<JsonRecords> + Send>;
pub(crate) type LazyRecordsIter = Box<dyn Iterator<Item = Result<LazyRecords>> + Send>;

/// The shape of each chunk.
pub(crate) fn shapes(frames: LazyRecordsIter, context: &ReadContext) -> WorkUnits<RecordShape> {
    let context = context.clone();
    Box::new(frames.map(move |frame| {
        let frame = frame?;
        let context = context.clone();
        Ok(unit_of(move || shape_of(frame()?, &context)))
    }))
}

pub(crate) fn shape_of(records: JsonRecords, context: &ReadContext) -> Result<ReadPiece<RecordShape>> {
    let mut parser = RecordParser::new(records, context.clone());
    let mut shape = RecordShape::default();
    let may_skip = context.keeps_rejects();
    while parser.has_more() {
        parser.next_record(|cursor| {
            // A record that will be set aside must leave no trace in the types.
            if may_skip {
                cursor.check_syntax()?;
            }
            shape.observe(cursor, context)
        })?;
    }
    Ok(ReadPiece { value: shape, bytes: parser.records.chunk.bytes.len(), rejected: Vec::new() })
}

/// The rows of records that are few enough for one batch.
pub(crate) fn batch_of(
    records: JsonRecords,
    layout: &JsonLayout,
    context: &ReadContext,
) -> Result<ReadPiece<RecordBatch>> {
    RecordParser::new(records, context.clone()).batch(layout)
}

pub(crate) fn batches(
    frames: LazyRecordsIter,
    layout: &Arc<JsonLayout>,
    context: &ReadContext,
) -> Result<WorkUnits<RecordBatch>> {
    let layout = layout.clone();
    let context = context.clone();
    Ok(Box::new(frames.map(move |frame| {
        let frame = frame?;
        let layout = layout.clone();
        let context = context.clone();
        Ok(Box::new(lazy(move || {
            let mut parser = RecordParser::new(frame()?, context);
            Ok(iter::from_fn(move || parser.has_more().then(|| parser.batch(&layout))))
        })) as WorkUnit<RecordBatch>)
    })))
}

/// Goes through the records of one chunk, to infer their types or to build batches.
struct RecordParser {
    records: JsonRecords,
    next: usize,
    valid_utf8: usize,
    unescaped: Vec<u8>,
    /// How many nulls the records of this batch have taken.
    nulls: usize,
    /// How many halves of characters in them were replaced.
    replaced: u64,
    context: ReadContext,
}

impl RecordParser {
    fn new(records: JsonRecords, context: ReadContext) -> Self {
        Self {
            valid_utf8: records.chunk.valid_utf8(),
            records,
            next: 0,
            unescaped: Vec::new(),
            nulls: 0,
            replaced: 0,
            context,
        }
    }

    fn has_more(&self) -> bool {
        self.next < self.records.ranges.len()
    }

    fn batch(&mut self, layout: &JsonLayout) -> Result<ReadPiece<RecordBatch>> {
        let mut rows = JsonBatchBuilder::new(layout, &self.context)?;
        let mut rejected = Vec::new();
        let start = self.next;
        let end = self.records.ranges.len().min(self.next + BATCH_ROWS);
        self.nulls = 0;
        while self.next < end && self.nulls < BATCH_NULLS {
            rejected.extend(self.next_record(|cursor| rows.append(cursor))?);
            if self.next == start + ROWS_TO_ESTIMATE {
                let bytes = self.records.ranges[self.next - 1].end - self.records.ranges[start].start;
                let times = ((end - start) / ROWS_TO_ESTIMATE).min(self.records.chunk.bytes.len() / bytes.max(1));
                rows.reserve_times(times.min(BATCH_NULLS / self.nulls.max(1)));
            }
        }
        self.context.count("halves of characters in \\u escapes, read as U+FFFD", mem::take(&mut self.replaced));
        Ok(ReadPiece::of_batch(rows.finish().map_err(|error| self.context.doubt(error))?, rejected))
    }

    /// Hands a record to `take`, and returns it if it could not.
    #[inline]
    fn next_record(
        &mut self,
        mut take: impl FnMut(&mut JsonCursor<'_>) -> RecordResult<()>,
    ) -> Result<Option<BadRecord>> {
        let JsonRecords { chunk, ranges, typed, numbered_after } = &self.records;
        let range = ranges[self.next].clone();
        let text = &chunk.bytes[range.clone()];
        self.next += 1;
        let fault = if range.end > self.valid_utf8 && simdutf8::basic::from_utf8(text).is_err() {
            RecordError::not_utf8()
        } else {
            // Half of a character is rare, so it is looked for only in a record that could not be read.
            let mut mended: Option<(Vec<u8>, u64)> = None;
            loop {
                let (tried, replaced) = mended.as_ref().map_or((text, 0), |(mended, replaced)| (mended, *replaced));
                let mut cursor = JsonCursor::new(tried, range.start, typed, &mut self.unescaped);
                let taken = take(&mut cursor);
                self.nulls += cursor.nulls;
                let Err(fault) = taken else {
                    self.replaced += replaced;
                    return Ok(None);
                };
                match surrogates::replace_lone(tried) {
                    None => break cursor.check_syntax().err().unwrap_or(fault),
                    again => mended = again,
                }
            }
        };
        let (place, offset) = match numbered_after.map(|before| before + self.next as u64) {
            Some(number) => (RecordStart::Record(number), chunk.offset + self.next as u64),
            None => (RecordStart::Line(chunk.line_at(range.start)), chunk.offset + range.start as u64),
        };
        self.context.reject(*fault, place, offset, text).map(Some)
    }
}
