//! The best few of many scores.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

/// A row that is near a query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    /// Its number in its segment, plus that segment's `first_row`. Rows that are not allowed count too.
    pub row: u64,
    /// How near it is, by the [metric](crate::Metric). Greater is nearer.
    pub score: f32,
}

impl Neighbour {
    /// The order of a ranking: the higher score first, and on a tie the lower row.
    pub fn best_first(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(self.row.cmp(&other.row))
    }
}

/// A score, a number that settles ties (the lower wins), and whatever goes with them. Better entries sort first.
#[derive(Clone, Copy)]
pub(crate) struct Entry<T = ()> {
    pub score: f32,
    pub id: u64,
    pub value: T,
}

impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(self.id.cmp(&other.id))
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for Entry<T> {}

/// The best `k` entries, whatever the order in which they come.
#[derive(Clone)]
pub(crate) struct TopK<T = ()> {
    k: usize,
    /// The worst is on top.
    heap: BinaryHeap<Entry<T>>,
    threshold: f32,
}

impl<T> TopK<T> {
    pub fn new(k: usize) -> Self {
        Self { k, heap: BinaryHeap::with_capacity(k.min(256)), threshold: f32::NEG_INFINITY }
    }

    /// No lower score can enter.
    #[inline(always)]
    pub fn threshold(&self) -> f32 {
        self.threshold
    }

    pub fn is_full(&self) -> bool {
        self.heap.len() == self.k
    }

    #[inline]
    pub fn push(&mut self, score: f32, id: u64, value: T) {
        if score >= self.threshold {
            self.insert(Entry { score, id, value });
        }
    }

    fn insert(&mut self, entry: Entry<T>) {
        if !self.is_full() {
            self.heap.push(entry);
        } else if let Some(mut worst) = self.heap.peek_mut()
            && entry < *worst
        {
            *worst = entry;
        }
        if self.is_full()
            && let Some(worst) = self.heap.peek()
        {
            self.threshold = worst.score;
        }
    }

    /// The entries, in no order.
    pub fn entries(&self) -> &[Entry<T>] {
        self.heap.as_slice()
    }

    /// The entries, best first.
    pub fn into_sorted(self) -> Vec<Entry<T>> {
        self.heap.into_sorted_vec()
    }
}
