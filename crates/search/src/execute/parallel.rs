//! One query on several threads. Each takes *slices* of the segments' rows, and has a collector of its own.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tatami_runtime::{Result, with_helpers};

use super::reader::{TermLookup, fetch};
use super::{Collector, Needs, Search, SegmentMatches};

/// A thread is worth waking for about this much [work](super::plan::QueryPlan::work).
const WORK_PER_THREAD: u64 = 50_000;
/// With more slices than threads, one that starts late or meets the denser rows holds nobody up for long. But each
/// slice compiles the query again.
const SLICES_PER_THREAD: u64 = 4;
/// A prefix scores all its rows of a slice at once. So many of them, at 12 bytes each, stay in the CPU's cache.
const PREFIX_ROWS_PER_SLICE: u64 = 1 << 16;
/// Each slice opens the list of each of a prefix's terms again, and should have this many rows to pay for that.
const PREFIX_ROWS_PER_TERM: u64 = 512;

/// A [`Collector`] whose work can be divided. The result must not depend on which part saw which rows.
pub trait ParallelCollector: Collector + Send + Sized {
    /// A collector for another thread, which has seen no rows yet.
    fn split(&mut self) -> Self;

    /// Takes in what such a collector has seen.
    fn merge(&mut self, other: Self);
}

/// Some rows of one segment. They start at a multiple of 64.
struct Slice {
    segment_index: usize,
    rows: Range<u32>,
}

impl Search<'_> {
    /// Like [`Search::collect`], on as many of the job's threads as the query is long enough to gain from.
    pub fn collect_in_parallel<C: ParallelCollector>(&self, collector: C) -> Result<C::Output> {
        let needs = collector.needs();
        let threads = match self.threads {
            Some(threads) => threads,
            None if self.resources.threads <= 1 => 1,
            None => {
                let worth = self.plan.work(needs, &self.statistics) / WORK_PER_THREAD;
                self.resources.threads.min(usize::try_from(worth).unwrap_or(usize::MAX))
            }
        };

        let for_threads = if threads > 1 { threads as u64 * SLICES_PER_THREAD } else { 1 };
        let slices = for_threads.max(self.slices_for_prefixes(needs));
        if slices == 1 {
            return self.collect(collector);
        }
        fetch(&self.readers, self.resources, |reader| reader.matching_ranges(&self.plan, needs))?;
        let slices = self.slices(slices);
        let next = AtomicUsize::new(0);
        let whole = Mutex::new(collector);
        let take_slices = || {
            let mut collector = whole.lock().split();
            while let Some(Slice { segment_index, rows }) = slices.get(next.fetch_add(1, Relaxed)) {
                let reader = &self.readers[*segment_index];
                let matches =
                    SegmentMatches { search: self, reader, segment_index: *segment_index, rows: rows.clone() };
                collector.collect_segment(&matches).inspect_err(|_| next.store(slices.len(), Relaxed))?;
            }
            Ok(collector)
        };
        let parts = with_helpers(threads.saturating_sub(1), &self.resources.cancel, take_slices)?;
        let mut collector = whole.into_inner();
        parts.into_iter().for_each(|part| collector.merge(part));
        Ok(collector.finish())
    }

    /// Into how many slices the query's prefixes and fuzzy words are best cut, however many threads there are.
    fn slices_for_prefixes(&self, needs: Needs) -> u64 {
        let slices_for = |lookup: &TermLookup| match lookup {
            TermLookup::Prefix(prefix) if needs == Needs::Scores => {
                let rows_per_slice = PREFIX_ROWS_PER_SLICE.max(prefix.terms.len() as u64 * PREFIX_ROWS_PER_TERM);
                u64::from(prefix.union.len()) / rows_per_slice
            }
            _ => 0,
        };
        self.readers.iter().filter_map(|reader| reader.lookups.iter().map(slices_for).max()).sum()
    }

    /// The rows that may match, in order, in about `count` slices or one for each segment.
    fn slices(&self, count: u64) -> Vec<Slice> {
        let searched = || self.readers.iter().enumerate().filter(|(_, reader)| reader.may_match());
        let all_rows: u64 = searched().map(|(_, reader)| u64::from(reader.segment.index.rows())).sum();
        let most_rows = u32::try_from(all_rows.div_ceil(count).next_multiple_of(64)).unwrap_or(u32::MAX / 64 * 64);
        let mut slices = Vec::new();
        for (segment_index, reader) in searched() {
            let end = reader.segment.index.rows();
            for start in (0..end).step_by(most_rows as usize) {
                slices.push(Slice { segment_index, rows: start..end.min(start.saturating_add(most_rows)) });
            }
        }
        slices
    }
}
