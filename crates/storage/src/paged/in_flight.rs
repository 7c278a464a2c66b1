//! The chunks that are on their way, so that threads that want the same list at once read it only once.

use std::collections::BTreeSet;
use std::ops::Range;

use parking_lot::{Condvar, Mutex};

use super::chunk_set::extend_runs;

/// Of one section. Its lock is waited on for a round trip, so a forked process must have its own.
#[derive(Default)]
pub(super) struct InFlight {
    chunks: Mutex<BTreeSet<u64>>,
    ended: Condvar,
}

/// Chunks that one thread is to fetch. Dropping it wakes those who wait for them, whether they arrived or not.
pub(super) struct Claim<'a> {
    in_flight: &'a InFlight,
    pub runs: Vec<Range<u64>>,
}

impl InFlight {
    /// Claims those chunks of ascending `runs` that no other thread has claimed.
    pub fn claim(&self, runs: &[Range<u64>]) -> Claim<'_> {
        let mut chunks = self.chunks.lock();
        let mut unclaimed = Vec::new();
        extend_runs(&mut unclaimed, runs.iter().cloned().flatten().filter(|&chunk| chunks.insert(chunk)));
        Claim { in_flight: self, runs: unclaimed }
    }

    /// Waits until no chunk of `runs` is claimed. The caller must hold no claim on this section.
    pub fn wait_for(&self, runs: &[Range<u64>]) {
        let mut chunks = self.chunks.lock();
        for run in runs {
            self.ended.wait_while(&mut chunks, |chunks| chunks.range(run.clone()).next().is_some());
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut chunks = self.in_flight.chunks.lock();
        for chunk in self.runs.iter().cloned().flatten() {
            chunks.remove(&chunk);
        }
        self.in_flight.ended.notify_all();
    }
}
