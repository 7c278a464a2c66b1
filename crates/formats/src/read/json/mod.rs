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

use self::builder::Rows;
pub(crate) use self::builder::{Cells, is_written_as_json};
pub(crate) use self::cursor::Kind;
use self::cursor::{Cursor, Step};
pub(crate) use self::framing::frames;
pub(crate) use self::guide::{Guide, gives_type};
pub(crate) use self::shape::{Layout, Shape};
use super::chunks::Chunk;
use super::context::Fault;
use super::{BadRecord, Context, Piece, RecordStart, Run, Runs, lazy, run_of};
use crate::batch::BATCH_ROWS;

/// A batch ends once it has this many nulls: short records with rare fields stand for many.
const BATCH_NULLS: usize = 1 << 21;
/// After this many rows, the columns are given room for the whole chunk.
const ROWS_TO_ESTIMATE: usize = 64;

/// Some records as JSON text.
#[derive(Default)]
pub(crate) struct Records {
    pub chunk: Chunk,
    pub ranges: Vec<Range<usize>>,
    /// The strings that stand for a timestamp or for binary, by position. Ion has such values.
    pub typed: Vec<(usize, Kind)>,
    /// How many records came before, for a file that has no lines.
    pub numbered_after: Option<u64>,
}

/// The work of making some records, which is left to the thread that will parse them.
pub(crate) type Frame = Box<dyn FnOnce() -> Result<Records> + Send>;
pub(crate) type Frames = Box<dyn Iterator<Item = Result<Frame>> + Send>;

/// The shape of each chunk.
pub(crate) fn shapes(frames: Frames, context: &Context) -> Runs<Shape> {
    let context = context.clone();
    Box::new(frames.map(move |frame| {
        let (frame, context) = (frame?, context.clone());
        Ok(run_of(move || shape_of(frame()?, &context)))
    }))
}

pub(crate) fn shape_of(records: Records, context: &Context) -> Result<Piece<Shape>> {
    let mut parser = Parser::new(records, context.clone());
    let mut shape = Shape::default();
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
    Ok(Piece { value: shape, bytes: parser.records.chunk.bytes.len(), rejected: Vec::new() })
}

/// The rows of records that are few enough for one batch.
pub(crate) fn batch_of(records: Records, layout: &Layout, context: &Context) -> Result<Piece<RecordBatch>> {
    Parser::new(records, context.clone()).batch(layout)
}

pub(crate) fn batches(frames: Frames, layout: &Arc<Layout>, context: &Context) -> Result<Runs<RecordBatch>> {
    let (layout, context) = (layout.clone(), context.clone());
    Ok(Box::new(frames.map(move |frame| {
        let (frame, layout, context) = (frame?, layout.clone(), context.clone());
        Ok(Box::new(lazy(move || {
            let mut parser = Parser::new(frame()?, context);
            Ok(iter::from_fn(move || parser.has_more().then(|| parser.batch(&layout))))
        })) as Run<RecordBatch>)
    })))
}

struct Parser {
    records: Records,
    next: usize,
    valid_utf8: usize,
    unescaped: Vec<u8>,
    /// How many nulls the records of this batch have taken.
    nulls: usize,
    /// How many halves of characters in them were replaced.
    replaced: u64,
    context: Context,
}

impl Parser {
    fn new(records: Records, context: Context) -> Self {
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

    fn batch(&mut self, layout: &Layout) -> Result<Piece<RecordBatch>> {
        let (mut rows, mut rejected) = (Rows::new(layout, &self.context)?, Vec::new());
        let (start, end) = (self.next, self.records.ranges.len().min(self.next + BATCH_ROWS));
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
        Ok(Piece::of_batch(rows.finish().map_err(|error| self.context.doubt(error))?, rejected))
    }

    /// Hands a record to `take`, and returns it if it could not.
    #[inline]
    fn next_record(&mut self, mut take: impl FnMut(&mut Cursor<'_>) -> Step<()>) -> Result<Option<BadRecord>> {
        let Records { chunk, ranges, typed, numbered_after } = &self.records;
        let range = ranges[self.next].clone();
        let text = &chunk.bytes[range.clone()];
        self.next += 1;
        let fault = if range.end > self.valid_utf8 && simdutf8::basic::from_utf8(text).is_err() {
            Fault::not_utf8()
        } else {
            // Half of a character is rare, so it is looked for only in a record that could not be read.
            let mut mended: Option<(Vec<u8>, u64)> = None;
            loop {
                let (tried, replaced) = mended.as_ref().map_or((text, 0), |(mended, replaced)| (mended, *replaced));
                let mut cursor = Cursor::new(tried, range.start, typed, &mut self.unescaped);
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
