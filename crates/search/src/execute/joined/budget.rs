//! When joining is worth its time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tatami_storage::cache;

use crate::Segment;

/// With fewer segments, a search spends too little on them to be worth a second copy of their lists. A rule of thumb.
const FEWEST_SEGMENTS: usize = 8;
/// Each visit that a search pays to a segment earns the joining of this many bytes of lists. So joining takes at most a
/// few times as long as the visits did, even if no list is ever used again.
const BYTES_PER_VISIT: u64 = 1024;
/// No more is saved up, so that no search waits long for a join.
const MAX_SAVED_BYTES: u64 = 16 << 20;

/// Counts the searches of some segments, to say how much may be joined.
#[derive(Default)]
pub struct JoinBudget(AtomicU64);

impl JoinBudget {
    /// Counts a search, and says whether it is time to make the [`JoinedIndex`](super::JoinedIndex) of its segments.
    pub fn is_worth_joining(&self, segments: &[Segment]) -> bool {
        let rows: u64 = segments.iter().map(|segment| u64::from(segment.index.rows())).sum();
        let norm_bytes = rows * segments.first().map_or(0, |segment| segment.index.spec().fields.len() as u64);
        if segments.len() < FEWEST_SEGMENTS || rows > u32::MAX.into() || norm_bytes > cache::limit() / 16 {
            return false;
        }
        self.earn(segments.len());
        self.spend(norm_bytes.min(MAX_SAVED_BYTES))
    }

    /// One that has saved all that it can.
    #[cfg(test)]
    pub(crate) fn full() -> Self {
        Self(MAX_SAVED_BYTES.into())
    }

    pub(super) fn earn(&self, visits: usize) {
        self.0.update(Relaxed, Relaxed, |saved| MAX_SAVED_BYTES.min(saved + visits as u64 * BYTES_PER_VISIT));
    }

    pub(super) fn spend(&self, bytes: u64) -> bool {
        self.0.try_update(Relaxed, Relaxed, |saved| saved.checked_sub(bytes)).is_ok()
    }
}
