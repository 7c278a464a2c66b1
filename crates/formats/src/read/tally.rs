//! Counts of what a read changed or left out, which the user is told once, at its end.

use parking_lot::Mutex;

/// Counts of things that the user is told of when a read ends, each under the words that introduce it.
#[derive(Default)]
pub(crate) struct NoteCounts(Mutex<Vec<(&'static str, u64)>>);

impl NoteCounts {
    pub fn add(&self, what: &'static str, count: u64) {
        if count == 0 {
            return;
        }
        let mut counts = self.0.lock();
        match counts.iter_mut().find(|(known, _)| *known == what) {
            Some((_, total)) => *total += count,
            None => counts.push((what, count)),
        }
    }

    /// A line for each count, in an order that does not depend on which thread came first.
    pub fn take_lines(&self) -> Vec<String> {
        let mut counts = std::mem::take(&mut *self.0.lock());
        counts.sort_unstable();
        counts.into_iter().map(|(what, count)| format!("{what}: {count}")).collect()
    }
}
