//! Turns the many short ranges that a search needs into few enough requests to go to a remote store at once.

use std::ops::Range;

/// A bucket takes 64 requests of one read at a time, and long ranges are sent in pieces. Any more would be another round trip.
const REQUESTS_PER_FILE: usize = 48;
/// The same for all files together, which leaves room for the words of a hybrid search.
const REQUESTS_IN_ALL: usize = 96;
/// A longer gap takes more time to read than the wait that it would save.
const MAX_GAP: u64 = 1 << 20;

/// Ranges that cover `ranges`, for one of so many `files`. The shortest gaps between them are read too.
pub(super) fn few_ranges(mut ranges: Vec<Range<u64>>, files: usize) -> Vec<Range<u64>> {
    let most = (REQUESTS_IN_ALL / files).clamp(1, REQUESTS_PER_FILE);
    ranges.sort_unstable_by_key(|range| range.start);
    let ranges = joined(ranges, 0);
    let mut gaps: Vec<u64> = ranges.windows(2).map(|pair| pair[1].start - pair[0].end).collect();
    gaps.sort_unstable_by(|left, right| right.cmp(left));
    match gaps.get(most - 1) {
        Some(&gap) => joined(ranges, gap.min(MAX_GAP)),
        None => ranges,
    }
}

/// Joins those of some sorted ranges that are at most `gap` apart.
fn joined(mut ranges: Vec<Range<u64>>, gap: u64) -> Vec<Range<u64>> {
    ranges.dedup_by(|next, last| {
        let is_near = next.start <= last.end + gap;
        if is_near {
            last.end = last.end.max(next.end);
        }
        is_near
    });
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_is_covered_by_few_enough_and_far_ones_stay_apart() {
        let mut random = fastrand::Rng::with_seed(1);
        let starts: Vec<u64> = (0..1000).map(|_| random.u64(..40 << 20)).collect();
        let wanted: Vec<Range<u64>> = starts.iter().map(|&start| start..start + 200).collect();
        for (files, most) in [(1, 48), (8, 12)] {
            let read = few_ranges(wanted.clone(), files);
            assert!((most - 2..=most).contains(&read.len()), "{}", read.len());
            assert!(wanted.iter().all(|range| read.iter().any(|it| it.start <= range.start && range.end <= it.end)));
        }
        let far: Vec<Range<u64>> = (0..100).map(|step| step << 21..(step << 21) + 1).collect();
        assert_eq!(few_ranges(far.clone(), 1), far);
    }
}
