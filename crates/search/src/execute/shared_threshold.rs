//! The threshold of a top k that several threads collect: the k-th best score that they have seen together.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;

pub(super) struct SharedThreshold {
    wanted: usize,
    /// The bits of the threshold. Scores are not negative, so their bits order as they do.
    bits: AtomicU32,
    /// The bits of the best scores, and of some more.
    best: Mutex<Vec<u32>>,
}

impl SharedThreshold {
    /// For the best `wanted` rows, which are not none.
    pub fn new(wanted: usize) -> Self {
        Self { wanted, bits: AtomicU32::new(0), best: Mutex::default() }
    }

    pub fn get(&self) -> f32 {
        f32::from_bits(self.bits.load(Relaxed))
    }

    /// Takes the scores of rows that no thread has offered before.
    pub fn offer(&self, scores: &[f32]) {
        let threshold = self.get();
        let mut better = scores.iter().filter(|&&score| score > threshold).map(|score| score.to_bits()).peekable();
        if better.peek().is_none() {
            return;
        }
        let mut best = self.best.lock();
        best.extend(better);
        if best.len() >= self.wanted.saturating_add(self.wanted / 4) {
            let (_, &mut worst, _) = best.select_nth_unstable_by(self.wanted - 1, |a, b| b.cmp(a));
            best.truncate(self.wanted);
            self.bits.fetch_max(worst, Relaxed);
        }
    }
}
