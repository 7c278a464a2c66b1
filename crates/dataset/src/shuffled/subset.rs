//! The rows that pass a filter, numbered among themselves.

use tatami_expr::Filter;
use tatami_runtime::Result;

use crate::live::nth_set_bit;
use crate::{Dataset, FilePosition};

/// How many words share one count: a line of the processor's cache.
const WORDS_PER_COUNT: usize = 8;

/// A bit for each `_row`.
pub(super) struct RowSubset {
    words: Vec<u64>,
    /// The bits that are set before each group of words.
    before: Vec<u64>,
    rows: u64,
}

impl RowSubset {
    pub fn passing(dataset: &Dataset, filter: Filter) -> Result<Self> {
        let mut words = vec![0; dataset.rows().div_ceil(64) as usize];
        for (fragment, set) in dataset.scan().filter(filter).passing()?.iter().enumerate() {
            dataset.resources().cancel.check()?;
            for position in set.bits().set_indices() {
                let row = dataset.row_number(fragment, FilePosition(position as u64))?.0;
                words[(row / 64) as usize] |= 1 << (row % 64);
            }
        }
        Ok(Self::new(words))
    }

    pub fn new(words: Vec<u64>) -> Self {
        let mut before = Vec::new();
        let mut rows = 0;
        for group in words.chunks(WORDS_PER_COUNT) {
            before.push(rows);
            rows += group.iter().map(|word| u64::from(word.count_ones())).sum::<u64>();
        }
        Self { words, before, rows }
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The `_row` that has `index` rows of the subset before it. There must be one.
    pub fn nth(&self, index: u64) -> u64 {
        let group = self.before.partition_point(|&before| before <= index) - 1;
        let mut word = group * WORDS_PER_COUNT;
        let mut rest = index - self.before[group];
        while rest >= u64::from(self.words[word].count_ones()) {
            rest -= u64::from(self.words[word].count_ones());
            word += 1;
        }
        word as u64 * 64 + u64::from(nth_set_bit(self.words[word], rest))
    }
}
