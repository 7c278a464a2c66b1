//! How far a search goes down the lists.
//!
//! It scans at least as much as the writer's sample queries needed. Real queries may be harder than those, so it then
//! looks at where its best estimates came from. If the later half of the scan gave many of them, the lists beyond it
//! will have more, and the search goes on.

use crate::top_k::TopK;

/// A search scans at most this many times its minimum. A remote one fetches that much at once.
const MAX_FACTOR: usize = 6;
/// But it may always scan this many, which take a megabyte or two.
const CHEAP_SCAN: usize = 32_768;
/// The fewest and the most of the best estimates that are watched, unless k calls for more. Ten would be mostly luck.
const LEADERS: std::ops::Range<usize> = 32..512;

/// The share of the best estimates that may come from the later half of a scan is this times the root of the tolerance.
/// The rule was fitted on short queries against embedded paragraphs.
const LATE_FACTOR: f32 = 0.5;

/// Counts of scanned vectors.
pub(super) struct Budget {
    pub minimum: usize,
    pub maximum: usize,
    /// How many of the best estimates are watched.
    pub leaders: usize,
    /// The share of the neighbours that may be in lists that are not scanned.
    tolerance: f32,
}

impl Budget {
    /// `measured` is what the samples needed. `rejected` is how many of the vectors a wide filter may turn out to
    /// reject, all of which may be nearer than any that it allows.
    #[expect(clippy::cast_possible_truncation, reason = "the conversions saturate")]
    pub fn new(k: usize, tolerance: f32, measured: f32, rejected: usize) -> Self {
        let leaders = ((1.0 / tolerance) as usize).clamp(LEADERS.start, LEADERS.end).max(k);
        let minimum = (measured.ceil() as usize).max(leaders.saturating_mul(4));
        let maximum = minimum.saturating_mul(MAX_FACTOR).max(CHEAP_SCAN).saturating_add(rejected);
        Self { minimum, maximum, leaders, tolerance }
    }

    /// How many vectors to have scanned before asking again, or `None` if it is time to stop.
    pub fn next_goal(&self, scanned: usize, leaders: &TopK) -> Option<usize> {
        if scanned < self.minimum {
            return Some(self.minimum);
        }
        let late = leaders.entries().iter().filter(|leader| leader.id >= scanned as u64 / 2).count();
        let is_settled = leaders.is_full() && late as f32 <= LATE_FACTOR * self.tolerance.sqrt() * self.leaders as f32;
        (!is_settled && scanned < self.maximum).then(|| self.maximum.min(scanned + scanned / 4))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_goes_on_while_late_lists_pay_and_no_further_than_its_maximum() {
        let budget = Budget::new(10, 0.04, 10_000.0, 0);
        let with_late = |late: usize| {
            let mut leaders = TopK::new(budget.leaders);
            (0..budget.leaders).for_each(|at| leaders.push(1.0, if at < late { 50_000 } else { 0 }, ()));
            leaders
        };
        assert_eq!(budget.next_goal(0, &with_late(0)), Some(10_000));
        assert_eq!(budget.next_goal(52_000, &with_late(3)), None);
        assert_eq!(budget.next_goal(52_000, &with_late(4)), Some(60_000));
        assert_eq!(budget.next_goal(60_000, &with_late(4)), None);
        assert_eq!(budget.next_goal(20_000, &TopK::new(budget.leaders)), Some(25_000));
    }
}
