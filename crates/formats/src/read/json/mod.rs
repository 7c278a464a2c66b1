//! JSON objects as rows.

mod builder;
mod cursor;
mod framing;
mod shape;

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use tatami_runtime::Result;

use self::builder::Rows;
pub(crate) use self::cursor::Kind;
use self::cursor::{Cursor, Step};
pub(crate) use self::framing::frames;
pub(crate) use self::shape::{Layout, Shape};
use super::chunks::Chunk;
use super::context::Fault;
use super::{BadRecord, Context, Piece, Place, Run, Runs, lazy, run_of};

/// A batch has at most this many cells, nulls included: short records with rare fields stand for many.
const BATCH_CELLS: usize = 1 << 20;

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
        Ok(run_of(move || {
            let (mut parser, mut shape) = (Parser::new(frame()?, context), Shape::default());
            let may_skip = parser.context.keeps_rejects();
            parser.parse(usize::MAX, |cursor| {
                // A record that will be set aside must leave no trace in the types.
                if may_skip {
                    cursor.check_syntax()?;
                }
                shape.observe(cursor)
            })?;
            Ok(Piece { value: shape, bytes: parser.records.chunk.bytes.len(), rejected: Vec::new() })
        }))
    }))
}

pub(crate) fn batches(frames: Frames, layout: &Arc<Layout>, context: &Context) -> Result<Runs<RecordBatch>> {
    let (layout, context) = (layout.clone(), context.clone());
    let max_rows = (BATCH_CELLS / layout.schema.flattened_fields().len().max(1)).clamp(64, crate::batch::BATCH_ROWS);
    Ok(Box::new(frames.map(move |frame| {
        let (frame, layout, context) = (frame?, layout.clone(), context.clone());
        Ok(Box::new(lazy(move || {
            let mut parser = Parser::new(frame()?, context);
            Ok(iter::from_fn(move || parser.has_more().then(|| parser.batch(&layout, max_rows))))
        })) as Run<RecordBatch>)
    })))
}

struct Parser {
    records: Records,
    next: usize,
    valid_utf8: usize,
    context: Context,
}

impl Parser {
    fn new(records: Records, context: Context) -> Self {
        Self { valid_utf8: records.chunk.valid_utf8(), records, next: 0, context }
    }

    fn has_more(&self) -> bool {
        self.next < self.records.ranges.len()
    }

    fn batch(&mut self, layout: &Layout, max_rows: usize) -> Result<Piece<RecordBatch>> {
        let mut rows = Rows::new(layout, &self.context)?;
        let rejected = self.parse(max_rows, |cursor| rows.append(cursor))?;
        Ok(Piece::of_batch(rows.finish()?, rejected))
    }

    /// Hands up to `count` records to `take`, and returns those that it could not.
    fn parse(&mut self, count: usize, mut take: impl FnMut(&mut Cursor<'_>) -> Step<()>) -> Result<Vec<BadRecord>> {
        let Records { chunk, ranges, typed, numbered_after } = &mut self.records;
        let (mut rejected, mut scratch) = (Vec::new(), Vec::new());
        for range in ranges[self.next..].iter().take(count) {
            self.next += 1;
            let text = &chunk.bytes[range.clone()];
            let fault = if range.end > self.valid_utf8 && simdutf8::basic::from_utf8(text).is_err() {
                Fault::not_utf8()
            } else {
                let mut cursor = Cursor::new(text, range.start, typed, &mut scratch);
                let taken = take(&mut cursor).map_err(|fault| cursor.check_syntax().err().unwrap_or(fault));

                let Err(fault) = taken else { continue };
                fault
            };
            let (place, offset) = match numbered_after.map(|before| before + self.next as u64) {
                Some(number) => (Place::Record(number), chunk.offset + self.next as u64),
                None => (Place::Line(chunk.line_at(range.start)), chunk.offset + range.start as u64),
            };
            rejected.push(self.context.reject(*fault, place, offset, &chunk.bytes[range.clone()])?);
        }
        Ok(rejected)
    }
}
