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
pub(crate) use self::context::{BadRecord, ReadContext, RecordStart, does_not_fit};
pub use self::page::Extract;
pub use self::source::decompressed;
pub(crate) use self::source::{BackingFile, InputSource, Zipped, unpacked_limit, unpacks_too_far};
pub(crate) use self::spool::Spool;

/// What reading one stretch of a file gave: a batch, or what its values say about types.
pub(crate) struct ReadPiece<T> {
    pub value: T,
    /// About how much memory it stands for.
    pub bytes: usize,
    pub rejected: Vec<BadRecord>,
}

impl ReadPiece<RecordBatch> {
    fn of_batch(batch: RecordBatch, rejected: Vec<BadRecord>) -> Self {
        let set_aside: usize = rejected.iter().map(|record| record.bytes.len() + record.cause.len()).sum();
        Self { bytes: crate::batch::size(&batch) + set_aside, value: batch, rejected }
    }
}

impl<T> ReadPiece<T> {
    pub fn try_map(self, change: impl FnOnce(T) -> Result<T>) -> Result<Self> {
        Ok(Self { value: change(self.value)?, ..self })
    }
}

/// A part of a file that one thread can read by itself, such as a row group or a chunk of lines. The reading is done as
/// its pieces are asked for.
pub(crate) type WorkUnit<T> = Box<dyn Iterator<Item = Result<ReadPiece<T>>> + Send>;

/// A file's work units, in order. One thread makes them all, so making one should do only what cannot be done in
/// parallel.
pub(crate) type WorkUnits<T> = Box<dyn Iterator<Item = Result<WorkUnit<T>>> + Send>;

/// The items of the iterator that `start` makes when the first is asked for, or else its error.
pub(crate) fn lazy<T, I: Iterator<Item = Result<T>>>(
    start: impl FnOnce() -> Result<I>,
) -> impl Iterator<Item = Result<T>> {
    iter::once_with(start).flat_map(|started| {
        let (items, error) = match started {
            Ok(items) => (Some(items), None),
            Err(error) => (None, Some(Err(error))),
        };
        items.into_iter().flatten().chain(error)
    })
}

/// A work unit of one piece.
fn unit_of<T: 'static>(work: impl FnOnce() -> Result<ReadPiece<T>> + Send + 'static) -> WorkUnit<T> {
    Box::new(iter::once_with(work))
}

/// A work unit for each of some batches that are already decoded, cut to size.
fn units_of_batches(batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static) -> WorkUnits<RecordBatch> {
    Box::new(batches.map(|batch| {
        let parts = crate::batch::split(&batch?);
        Ok(Box::new(parts.map(|part| Ok(ReadPiece::of_batch(part, Vec::new())))) as WorkUnit<RecordBatch>)
    }))
}
