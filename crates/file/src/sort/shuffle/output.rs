//! Gives rows in the order of their keys, from memory or bucket by bucket.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use tatami_runtime::{Pipeline, Result};

use super::buckets::Bucket;
use super::{ShuffleJob, keyed_rows, row_bytes, rows_within};
use crate::sort::{OUTPUT_SHARE, Picks};

/// The percentages of the memory budget for the largest bucket that is sorted whole, and for all that are being sorted.
/// Each of those is held twice, as it was read and in order, and one more is on its way out.
const BUCKET_SHARE: usize = 16;
const SORTING_SHARE: usize = 2 * BUCKET_SHARE;

type BatchStream = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(super) fn from_memory(pieces: Vec<RecordBatch>, job: Arc<ShuffleJob>) -> BatchStream {
    // Each thread has two batches on their way, in both their layouts.
    let resources = job.resources.share(OUTPUT_SHARE).at_bytes_per_thread(4 * job.batch_bytes);
    let picks = sorted(pieces, job.batch_bytes).map(Ok);
    flatten(resources.stream(picks, move |picks| gather(&picks, &job)))
}

pub(super) fn from_buckets(buckets: Vec<Bucket>, job: Arc<ShuffleJob>) -> BatchStream {
    let running = Pipeline::new(&job.resources);
    let mut reader = BucketReader { waiting: buckets.into(), running, held: VecDeque::new(), job };
    flatten(std::iter::from_fn(move || {
        let next = reader.next_bucket();
        if next.is_err() {
            reader.waiting.clear();
            reader.running = Pipeline::new(&reader.job.resources);
        }
        next.transpose()
    }))
}

/// Sorts buckets a little ahead of its consumer.
struct BucketReader {
    waiting: VecDeque<Bucket>,
    running: Pipeline<Vec<RecordBatch>>,
    /// The bytes of each running bucket.
    held: VecDeque<usize>,
    job: Arc<ShuffleJob>,
}

impl BucketReader {
    fn next_bucket(&mut self) -> Result<Option<Vec<RecordBatch>>> {
        let largest = self.job.resources.share(BUCKET_SHARE).memory;
        let budget = self.job.resources.share(SORTING_SHARE).memory;
        while !self.running.is_full()
            && let Some(bucket) = self.waiting.pop_front()
        {
            let must_split = bucket.bytes > largest && bucket.rows > 1;
            if !self.running.is_empty() && (must_split || self.held.iter().sum::<usize>() + bucket.bytes > budget) {
                self.waiting.push_front(bucket);
                break;
            }
            if must_split {
                // Parts well under the limit let several threads work, and none needs a further pass.
                let parts = bucket.split(largest / 4, &self.job)?;
                parts.into_iter().rev().for_each(|part| self.waiting.push_front(part));
            } else {
                self.held.push_back(bucket.bytes);
                let job = self.job.clone();
                self.running.push(move || sort_bucket(&bucket, &job));
            }
        }
        self.held.pop_front();
        self.running.pop().transpose()
    }
}

fn sort_bucket(bucket: &Bucket, job: &ShuffleJob) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    for picks in sorted(bucket.pieces().collect::<Result<_>>()?, job.batch_bytes) {
        job.resources.cancel.check()?;
        batches.extend(gather(&picks, job)?);
    }
    Ok(batches)
}

/// The rows of `pieces` in the order of their keys, cut into batches of about `batch_bytes`.
fn sorted(pieces: Vec<RecordBatch>, batch_bytes: usize) -> impl Iterator<Item = Picks> + Send {
    let mut rows = Vec::with_capacity(pieces.iter().map(RecordBatch::num_rows).sum());
    rows.extend(keyed_rows(&pieces));
    rows.sort_unstable_by_key(|&(key, ..)| key);
    let sizes: Vec<_> = pieces.iter().map(row_bytes).collect();
    let sources: Arc<[_]> = pieces.into();
    let mut done = 0;
    std::iter::from_fn(move || {
        let rest = rows[done..].iter().map(|&(_, piece, row)| (piece as usize, row as usize));
        let count = rows_within(rest.clone().map(|(piece, row)| sizes[piece][row]), batch_bytes);
        done += count;
        (count > 0).then(|| Picks { sources: sources.clone(), rows: rest.take(count).collect() })
    })
}

/// The picked rows in the types that they came in, without their keys.
fn gather(picks: &Picks, job: &ShuffleJob) -> Result<Vec<RecordBatch>> {
    let mut batches = job.layout.restore(&picks.gather()?)?;
    for batch in &mut batches {
        batch.remove_column(batch.num_columns() - 1);
    }
    Ok(batches)
}

fn flatten(groups: impl Iterator<Item = Result<Vec<RecordBatch>>> + Send + 'static) -> BatchStream {
    Box::new(groups.flat_map(|group| match group {
        Ok(batches) => batches.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}
