//! The lists of all segments, from the highest priority down.
//!
//! A query visits a tenth of them or so, and sorting all would take as long as scanning those. So they are sorted a
//! band of priorities at a time, and a sample says where to cut the bands.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use crate::simd::{LANES, set_bits};

/// About how many priorities are sampled.
const SAMPLES: usize = 128;

/// One list of one segment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ListId {
    pub segment: usize,
    pub list: usize,
}

pub(super) struct ListOrder<'a> {
    level: Level,
    /// For each segment, a multiple of 16 priorities. Lists at minus infinity or NaN are left out.
    priorities: Vec<&'a [f32]>,
    /// The lower ends of the bands that are still to come, the next one last.
    cuts: Vec<f32>,
    /// All the lists above this are in `sorted`.
    ceiling: f32,
    sorted: Vec<ListId>,
}

impl<'a> ListOrder<'a> {
    pub fn new(level: Level, priorities: Vec<&'a [f32]>) -> Self {
        let count: usize = priorities.iter().map(|priorities| priorities.len()).sum();
        let all = priorities.iter().flat_map(|priorities| priorities.iter().step_by(count / SAMPLES + 1));
        let mut sample: Vec<f32> = all.copied().filter(|priority| priority.is_finite()).collect();
        sample.sort_unstable_by(|left, right| right.total_cmp(left));
        // Each band is half as large as all before it.
        let ranks = std::iter::successors(Some(sample.len() / 16 + 2), |rank| Some(rank + rank / 2));
        let mut cuts: Vec<f32> = ranks.map_while(|rank| sample.get(rank).copied()).collect();
        cuts.push(f32::NEG_INFINITY);
        cuts.reverse();
        Self { level, priorities, cuts, ceiling: f32::INFINITY, sorted: Vec::new() }
    }

    /// The list at a rank, counted from 0. Ties are in the order of segments and lists.
    #[inline]
    pub fn get(&mut self, rank: usize) -> Option<ListId> {
        while rank >= self.sorted.len() {
            let floor = self.cuts.pop()?;
            self.sort_band(floor);
        }
        Some(self.sorted[rank])
    }

    fn sort_band(&mut self, floor: f32) {
        let mut band = Vec::new();
        for (segment, priorities) in self.priorities.iter().enumerate() {
            dispatch!(self.level, simd => collect_band(simd, priorities, floor, self.ceiling, segment, &mut band));
        }
        // A descending key above a place in `band`: plain integers sort several times as fast as floats with a payload.
        let mut keys: Vec<u64> = band
            .iter()
            .zip(0..)
            .map(|(&(priority, _), place)| u64::from(!ascending_bits(priority)) << 32 | place)
            .collect();
        keys.sort_unstable();
        self.sorted.extend(keys.into_iter().map(|key| band[(key & 0xffff_ffff) as usize].1));
        self.ceiling = floor;
    }
}

/// An integer that sorts as the float does.
fn ascending_bits(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_sign_negative() { !bits } else { bits | 1 << 31 }
}

/// Adds the lists whose priority is above `floor`, and at most `ceiling`.
#[inline(always)]
fn collect_band<S: Simd>(
    simd: S,
    priorities: &[f32],
    floor: f32,
    ceiling: f32,
    segment: usize,
    band: &mut Vec<(f32, ListId)>,
) {
    for (group, priorities) in priorities.chunks(64).enumerate() {
        let mut bits = 0;
        for (quarter, priorities) in priorities.as_chunks::<LANES>().0.iter().enumerate() {
            let priorities = f32x16::load_array_ref(simd, priorities);
            bits |= (priorities.simd_gt(floor) & priorities.simd_le(ceiling)).to_bitmask() << (quarter * LANES);
        }
        for bit in set_bits(bits) {
            band.push((priorities[bit], ListId { segment, list: group * 64 + bit }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::levels;

    #[test]
    fn the_order_is_that_of_a_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut priority = || [f32::NEG_INFINITY, f32::NAN, 1.0, rng.f32() - 0.5, rng.f32() * 9.0][rng.usize(..5)];
        let segments = [32, 0, 992, 96].map(|lists| (0..lists).map(|_| priority()).collect::<Vec<f32>>());
        let priority_of = |id: &ListId| segments[id.segment][id.list];
        let all = (0..4).flat_map(|segment| (0..segments[segment].len()).map(move |list| ListId { segment, list }));
        let mut expected: Vec<ListId> = all.filter(|id| priority_of(id).is_finite()).collect();
        expected.sort_by(|left, right| priority_of(right).total_cmp(&priority_of(left)));
        for level in levels() {
            let mut order = ListOrder::new(level, segments.iter().map(Vec::as_slice).collect());
            assert_eq!((0..).map_while(|rank| order.get(rank)).collect::<Vec<_>>(), expected);
        }
    }
}
