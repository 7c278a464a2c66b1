//! Uniform samples.

use roaring::RoaringTreemap;

use crate::live::{RowSet, nth_set_bit};

/// `wanted` distinct numbers below `total`, each set as likely as any other (Floyd's method), ascending.
pub fn sample_ranks(total: u64, wanted: u64, seed: u64) -> impl Iterator<Item = u64> + Send {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut drawn = RoaringTreemap::new();
    for last in total.saturating_sub(wanted)..total {
        if !drawn.insert(random.u64(..=last)) {
            drawn.insert(last);
        }
    }
    drawn.into_iter()
}

/// Draws `wanted` of the rows in `sets`.
pub(super) fn draw(sets: &[RowSet], wanted: u64, seed: u64) -> Vec<RowSet> {
    let total = sets.iter().map(|set| set.bits().count_set_bits() as u64).sum();
    let mut ranks = sample_ranks(total, wanted, seed).peekable();
    let mut before = 0;
    let mut draw_word = |&word: &u64| {
        let after = before + u64::from(word.count_ones());
        let mut drawn = 0;
        while let Some(rank) = ranks.next_if(|&rank| rank < after) {
            drawn |= 1 << nth_set_bit(word, rank - before);
        }
        before = after;
        drawn
    };
    sets.iter()
        .map(|set| RowSet::from_words(set.words().iter().map(&mut draw_word).collect(), set.bits().len()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_about_as_likely_as_any_other() {
        let mut counts = [0; 10];
        (0..3000).flat_map(|seed| sample_ranks(10, 3, seed)).for_each(|rank| counts[rank as usize] += 1);
        assert_eq!(counts.iter().sum::<u32>(), 9000);
        assert!(counts.iter().all(|count| (800..1000).contains(count)), "{counts:?}");
        assert_eq!(sample_ranks(3, 10, 0).collect::<Vec<_>>(), [0, 1, 2]);
    }
}
