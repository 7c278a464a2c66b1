//! The random keys that rows are sorted by.

use std::collections::BinaryHeap;

use arrow::array::BooleanArray;
use tatami_runtime::Resources;

/// The percentage of the memory budget that the smallest keys may take.
const SMALLEST_SHARE: usize = 5;

/// Output number `index` of the generator SplitMix64, started at `state`. No two indices give the same word.
///
/// It is written out here because users store seeds: no update of a library may change what one stands for.
pub fn random_word(state: u64, index: u64) -> u64 {
    let mut word = state.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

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
