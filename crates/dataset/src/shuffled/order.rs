//! A random order of any number of rows, of which any place is found without the others.

use tatami_runtime::random_word;

/// Four rounds already pass for random on large numbers. Small ones need more.
const ROUNDS: u64 = 12;
/// A network of fewer bits than this favours some orders.
const MIN_BITS: u32 = 6;

/// The order of one epoch.
pub(super) struct EpochOrder {
    rows: u64,
    block_rows: u64,
    key: u64,
}

impl EpochOrder {
    pub fn new(rows: u64, block_rows: u64, seed: u64, epoch: u64) -> Self {
        Self { rows, block_rows, key: random_word(random_word(seed, 0), epoch) }
    }

    /// The row at `place`, which is below the number of rows.
    pub fn at(&self, place: u64) -> u64 {
        let blocks = self.rows / self.block_rows;
        let block = place / self.block_rows;
        // A last, short block stays last.
        let moved = if block < blocks { self.permute(block, blocks) } else { block };
        // So blocks start at a random row, or the same rows would end every epoch, where they may be left out.
        let first_row = random_word(self.key, ROUNDS) % self.rows;
        (first_row + moved * self.block_rows + place % self.block_rows) % self.rows
    }

    /// Permutes the numbers below the next power of two, again and again until the result is below `count`. That is
    /// known as cycle walking, and gives a permutation of the numbers below `count`.
    fn permute(&self, mut number: u64, count: u64) -> u64 {
        let bits = count.next_power_of_two().ilog2().max(MIN_BITS);
        loop {
            number = self.feistel(number, bits);
            if number < count {
                return number;
            }
        }
    }

    /// A Feistel network: each round changes one half of the bits by a hash of the other, which can be undone.
    fn feistel(&self, number: u64, bits: u32) -> u64 {
        let low_bits = bits / 2;
        let low_mask = (1 << low_bits) - 1;
        let high_mask = (1 << (bits - low_bits)) - 1;
        let mut low = number & low_mask;
        let mut high = number >> low_bits;
        for round in (0..ROUNDS).step_by(2) {
            low = low.wrapping_add(random_word(random_word(self.key, round), high)) & low_mask;
            high = high.wrapping_add(random_word(random_word(self.key, round + 1), low)) & high_mask;
        }
        (high << low_bits) | low
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn order(rows: u64, block_rows: u64, seed: u64) -> Vec<u64> {
        (0..rows).map(|place| EpochOrder::new(rows, block_rows, seed, 0).at(place)).collect()
    }

    fn chi_squared(counts: impl Iterator<Item = u32>, expected: f64) -> f64 {
        counts.map(|count| (f64::from(count) - expected).powi(2) / expected).sum()
    }

    #[test]
    fn every_row_has_one_place() {
        for rows in (1..70).chain([127, 128, 129, 5000]) {
            for block_rows in [1, 2, 7, 64, u64::MAX] {
                let mut found = order(rows, block_rows, rows);
                found.sort_unstable();
                assert!(found.into_iter().eq(0..rows), "{rows} {block_rows}");
            }
        }
    }

    #[test]
    fn every_order_is_about_as_likely_as_any_other() {
        let mut counts = HashMap::<_, u32>::new();
        (0..12_000).for_each(|seed| *counts.entry(order(5, 1, seed)).or_default() += 1);
        // With 119 degrees of freedom, one run in a thousand is over 173.
        assert!(counts.len() == 120 && chi_squared(counts.into_values(), 100.0) < 173.0);
    }

    #[test]
    fn a_row_says_nothing_of_the_next() {
        let mut counts = [0; 100];
        for pair in order(100_000, 1, 3).windows(2) {
            counts[(pair[0] / 10_000 * 10 + pair[1] % 10) as usize] += 1;
        }
        // With 99 degrees of freedom, one run in a thousand is over 149.
        assert!(chi_squared(counts.into_iter(), 1000.0) < 149.0);
    }

    #[test]
    fn a_block_is_neighbouring_rows() {
        let order = order(1003, 10, 1);
        assert!(order.chunks(10).all(|block| block.windows(2).all(|pair| pair[1] == (pair[0] + 1) % 1003)));
    }
}
