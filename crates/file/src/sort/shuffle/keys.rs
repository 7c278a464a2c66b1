//! The random keys that rows are sorted by.

use std::collections::BinaryHeap;

use arrow::array::BooleanArray;
use tatami_runtime::{Resources, random_word};

/// The percentage of the memory budget that the smallest keys may take.
const SMALLEST_SHARE: usize = 5;

/// A key for each row number.
pub(super) struct Keys {
    state: u64,
}

impl Keys {
    pub fn new(seed: u64) -> Self {
        Self { state: random_word(seed, 0) }
    }

    pub fn of(&self, row: u64) -> u64 {
        random_word(self.state, row)
    }
}

/// The smallest keys so far. Under a limit, a row with any other key can never be among the first.
pub(super) struct SmallestKeys {
    heap: BinaryHeap<u64>,
    count: usize,
}

impl SmallestKeys {
    /// `None` if so many keys would take too much memory.
    pub fn new(count: u64, resources: &Resources) -> Option<Self> {
        let room = resources.share(SMALLEST_SHARE).memory / size_of::<u64>();
        let count = usize::try_from(count).ok().filter(|&count| count <= room)?;
        Some(Self { heap: BinaryHeap::new(), count })
    }

    /// Takes the keys in, and says which of them are now among the smallest.
    pub fn admit(&mut self, keys: &[u64]) -> BooleanArray {
        for &key in keys {
            if self.heap.len() < self.count {
                self.heap.push(key);
            } else if let Some(mut greatest) = self.heap.peek_mut()
                && key < *greatest
            {
                *greatest = key;
            }
        }
        let greatest = self.heap.peek();
        keys.iter().map(|key| greatest.is_some_and(|greatest| key <= greatest)).collect::<Vec<_>>().into()
    }
}
