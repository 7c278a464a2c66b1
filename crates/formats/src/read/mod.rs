//! One file of one format, as work that can be shared among threads.

mod chunks;
mod content_hash;
mod context;
pub(crate) mod csv;
pub(crate) mod document;
mod front_matter;
pub(crate) mod ion;
pub(crate) mod ipc;
pub(crate) mod json;
pub(crate) mod misfit;
mod page;
pub(crate) mod parquet;
mod source;
mod spool;
pub(crate) mod table;
mod tally;
pub(crate) mod warc;

use std::iter;

use arrow::array::RecordBatch;
use tatami_runtime::Result;

pub use self::chunks::MAX_RECORD_BYTES;
pub(crate) use self::content_hash::RunningHash;
pub use self::content_hash::hash_contents;
pub(crate) use self::context::{BadRecord, Context, RecordStart, does_not_fit};
pub use self::page::Extract;
pub(crate) use self::source::{Content, Source, Zipped, unpacked_limit, unpacks_too_far};
pub(crate) use self::spool::Spool;

/// What a stretch of a file gave.
pub(crate) struct Piece<T> {
    pub value: T,
    /// About how much memory it stands for.
    pub bytes: usize,
    pub rejected: Vec<BadRecord>,
}

impl Piece<RecordBatch> {
    fn of_batch(batch: RecordBatch, rejected: Vec<BadRecord>) -> Self {
        let set_aside: usize = rejected.iter().map(|record| record.bytes.len() + record.cause.len()).sum();
        Self { bytes: crate::batch::size(&batch) + set_aside, value: batch, rejected }
    }
}

impl<T> Piece<T> {
    pub fn try_map(self, change: impl FnOnce(T) -> Result<T>) -> Result<Self> {
        Ok(Self { value: change(self.value)?, ..self })
    }
}

/// Pieces that one thread makes, one after another. The work is done as they are asked for.
pub(crate) type Run<T> = Box<dyn Iterator<Item = Result<Piece<T>>> + Send>;

/// A file's runs, in order. Making the next should cost little: only what cannot be done in parallel.
pub(crate) type Runs<T> = Box<dyn Iterator<Item = Result<Run<T>>> + Send>;

/// The items of the iterator that `start` makes when the first is asked for, or else its error.
pub(crate) fn lazy<T, I: Iterator<Item = Result<T>>>(
    start: impl FnOnce() -> Result<I>,
) -> impl Iterator<Item = Result<T>> {
    iter::once_with(start).flat_map(|started| {
        let (items, error) = started.map_or_else(|error| (None, Some(Err(error))), |items| (Some(items), None));
        items.into_iter().flatten().chain(error)
    })
}

/// A run of one piece.
fn run_of<T: 'static>(work: impl FnOnce() -> Result<Piece<T>> + Send + 'static) -> Run<T> {
    Box::new(iter::once_with(work))
}

/// A run for each of some batches that are already decoded, cut to size.
fn runs_of_batches(batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static) -> Runs<RecordBatch> {
    Box::new(batches.map(|batch| {
        let parts = crate::batch::split(&batch?);
        Ok(Box::new(parts.map(|part| Ok(Piece::of_batch(part, Vec::new())))) as Run<RecordBatch>)
    }))
}
