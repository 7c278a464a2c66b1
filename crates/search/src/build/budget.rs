//! How a build divides its memory.
//!
//! The shares, in percent, and the sizes are rules of thumb, except where a comment works one out. None changes a byte
//! of the index.

use tatami_runtime::Resources;

/// The share of the index writer, which starts when the inverters are gone.
pub(super) const WRITER_SHARE: usize = 35;
/// The share of the inverters. With the runs it leaves room for what the allocator keeps of freed batches.
const INVERTING_SHARE: usize = 60;
/// The share of finished runs. More would save little, since a spill is written and read once.
const RUNS_SHARE: usize = 20;
/// The share of the threads that combine runs.
const COMBINING_SHARE: usize = 25;

/// With less than this each, fewer threads are faster.
const MIN_BYTES_PER_THREAD: usize = 16 << 20;
/// What a thread holds for each token of a run: its text and the next job's, an id, an occurrence, a share of the
/// vocabulary, and the compressed result.
const BYTES_PER_TOKEN: usize = 48;
/// Longer runs fall out of the processor's cache while they are sorted.
const MAX_RUN_TOKENS: usize = 2 << 20;
/// What a thread holds for each run that it combines: a decoded page, and the run's table of pages.
const BYTES_PER_OPEN_RUN: usize = 128 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub threads: usize,
    /// A run ends at this many tokens...
    pub run_tokens: usize,
    /// ...or when its vocabulary takes this much.
    pub vocabulary_bytes: usize,
    /// Runs beyond this many bytes spill.
    pub held_run_bytes: usize,
    /// How many runs are combined at once.
    pub fan_in: usize,
    /// The most occurrences that a thread combines as one task, unless they are all of one term.
    pub range_tokens: usize,
}

impl Budget {
    pub fn new(resources: &Resources) -> Self {
        let threads = resources.at_bytes_per_thread(MIN_BYTES_PER_THREAD).threads;
        let inverting = resources.share(INVERTING_SHARE).memory / threads;
        let combining = resources.share(COMBINING_SHARE).memory / threads;
        let run_tokens = (inverting / BYTES_PER_TOKEN).clamp(16 << 10, MAX_RUN_TOKENS);
        Self {
            threads,
            run_tokens,
            // A quarter of `BYTES_PER_TOKEN`.
            vocabulary_bytes: run_tokens * 12,
            held_run_bytes: resources.share(RUNS_SHARE).memory,
            // Half of a combining thread's share goes to its open runs, and half to its output, at 16 bytes a token.
            fan_in: (combining / 2 / BYTES_PER_OPEN_RUN).clamp(16, 512),
            range_tokens: (combining / 2 / 16).clamp(64 << 10, 4 << 20),
        }
    }

    /// How much text the next job takes. Prose has six bytes a token, so it gives one run. The first jobs are smaller,
    /// so that a small input has every thread too.
    pub fn job_bytes(&self, bytes_so_far: usize) -> usize {
        (bytes_so_far / self.threads).max(1 << 20).min(self.run_tokens * 5)
    }
}
