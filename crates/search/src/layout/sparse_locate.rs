//! Finds given rows in a sparse list, decoding only the blocks that can hold one. Most queries spend most of their time here.
#![expect(clippy::cast_possible_truncation, reason = "ordinals are fewer than the 32-bit rows")]

use fearless_simd::prelude::*;
use fearless_simd::{u16x8, u16x16, u32x4, u32x16, u64x2};
use tatami_runtime::Result;

use super::BLOCK;
use super::bytes::u32_at;
use super::sparse::SparseRows;
use crate::simd::{ABSENT, LANES, has_wide_shuffle, load, search, store};

impl SparseRows<'_> {
    /// Puts the ordinal of each of the first `count` ascending `rows`, or [`ABSENT`], in `ordinals`. Those rows must be
    /// followed by 16 times `u32::MAX`.
    #[inline(always)]
    pub(super) fn locate<S: Simd>(&self, simd: S, rows: &[u32], count: usize, ordinals: &mut [u32]) -> Result<()> {
        let mut done = 0;
        let mut block = 0;
        let mut decoded = [0; BLOCK];
        while done < count {
            block = self.seek(simd, block, rows[done]);
            if block >= self.blocks() {
                break;
            }
            self.gaps.prefetch(block + 4);
            let first = (block * BLOCK) as u32;
            let start = self.start(block);
            let last = u32_at(self.lasts, block);
            // The last block may be short, and the only one has no stored last row.
            if !has_wide_shuffle(simd) && block + 1 < self.blocks() && last.wrapping_sub(start) <= u16::MAX.into() {
                let table = NarrowSearcher::new(simd, self.gaps.block(simd, block).0);
                done = search_block(
                    simd,
                    rows,
                    done,
                    last,
                    #[inline(always)]
                    |wanted, _, at| {
                        store(table.find(simd, wanted - start, first), ordinals, at);
                    },
                );
            } else {
                let (_, last) = self.decode(simd, block, &mut decoded)?;
                let table = BlockSearcher::new(simd, &decoded);
                done = search_block(
                    simd,
                    rows,
                    done,
                    last,
                    #[inline(always)]
                    |wanted, within, at| {
                        table.find(simd, wanted, within, first, &mut ordinals[at..at + LANES]);
                    },
                );
            }
            block += 1;
        }
        ordinals[done..count].fill(ABSENT);
        Ok(())
    }
}

/// Gives `find` the rows from index `done` on that are at most `last`: 16 rows, how many of them count, and their index.
/// Returns the index of the next row.
#[inline(always)]
fn search_block<S: Simd>(
    simd: S,
    rows: &[u32],
    mut done: usize,
    last: u32,
    mut find: impl FnMut(u32x16<S>, usize, usize),
) -> usize {
    loop {
        let wanted = load(simd, rows, done);
        let within = wanted.simd_le(last).to_bitmask().trailing_ones() as usize;
        find(wanted, within, done);
        done += within;
        if within < LANES {
            return done;
        }
    }
}

/// A full block that spans no more rows than 16 bits count. Eight such offsets fit the 16 bytes that every instruction set
/// can shuffle, so 16 rows are searched for at once without a wide shuffle.
///
/// The offsets form eight groups of eight, which are searched as those of a [`BlockSearcher`] are.
struct NarrowSearcher<S: Simd> {
    /// Lane `g` of vector `i` is the offset of row `i` of group `g` from the block's start.
    members: [u16x8<S>; 8],
}

impl<S: Simd> NarrowSearcher<S> {
    #[inline(always)]
    fn new(simd: S, [a, b, c, d]: [u32x16<S>; 4]) -> Self {
        let [[g0, g1], [g2, g3], [g4, g5], [g6, g7]] = [narrow(a), narrow(b), narrow(c), narrow(d)];
        // Once transposed, the sums within the groups are plain additions, and only those across them need shuffles.
        let mut members = transpose([g0, g1, g2, g3, g4, g5, g6, g7]);
        for member in 1..8 {
            members[member] += members[member - 1] + 1;
        }
        let spans = members[7] + 1;
        let zero = u16x8::splat(simd, 0);
        let mut starts = zero.slide::<7>(spans);
        starts += zero.slide::<7>(starts);
        starts += zero.slide::<6>(starts);
        starts += zero.slide::<4>(starts);
        for member in &mut members {
            *member += starts;
        }
        Self { members }
    }

    /// The ordinals of the rows at these offsets, given that of the block's first row. Lanes past the block hold anything.
    #[inline(always)]
    fn find(&self, simd: S, offsets: u32x16<S>, first: u32) -> u32x16<S> {
        // Adding this to two byte indexes moves them on by one lane.
        const LANE: u16 = 0x0202;
        let (low, high) = offsets.split();
        let wanted = low.narrow(high);
        let lasts = u16x16::block_splat(self.members[7]);
        let mut group = u16x16::splat(simd, 0x0100);
        for half in [4, 2, 1] {
            let is_past = lasts.swizzle_dyn_within_blocks((group + (half - 1) * LANE).to_bytes()).simd_lt(wanted);
            group += is_past.select(u16x16::splat(simd, half * LANE), u16x16::splat(simd, 0));
        }
        let mut member = u16x16::splat(simd, u16::MAX);
        for (number, offsets) in (0..).zip(self.members) {
            let is_it = u16x16::block_splat(offsets).swizzle_dyn_within_blocks(group.to_bytes()).simd_eq(wanted);
            member = is_it.select(u16x16::splat(simd, number), member);
        }
        // The low byte of `group` is twice its number.
        let (low, high) = (member | (group & 0xff) << 2).widen();
        let index: u32x16<S> = low.combine(high);
        index.simd_eq(u32::from(u16::MAX)).select(u32x16::splat(simd, ABSENT), index + first)
    }
}

/// The low 16 bits of the first eight values, and those of the last.
#[inline(always)]
fn narrow<S: Simd>(values: u32x16<S>) -> [u16x8<S>; 2] {
    let (low, high) = values.split();
    low.narrow(high).split().into()
}

/// Lane `j` of vector `i` becomes lane `i` of vector `j`.
#[inline(always)]
fn transpose<S: Simd>([a, b, c, d, e, f, g, h]: [u16x8<S>; 8]) -> [u16x8<S>; 8] {
    let [ab, cd, ef, gh] = [a.interleave(b), c.interleave(d), e.interleave(f), g.interleave(h)];
    let fours = |x: u16x8<S>, y: u16x8<S>| x.bitcast::<u32x4<S>>().interleave(y.bitcast::<u32x4<S>>());
    let eights = |x: u32x4<S>, y: u32x4<S>| x.bitcast::<u64x2<S>>().interleave(y.bitcast::<u64x2<S>>());
    let [abcd_low, abcd_high, efgh_low, efgh_high] =
        [fours(ab.0, cd.0), fours(ab.1, cd.1), fours(ef.0, gh.0), fours(ef.1, gh.1)];
    let (l0, l1) = eights(abcd_low.0, efgh_low.0);
    let (l2, l3) = eights(abcd_low.1, efgh_low.1);
    let (l4, l5) = eights(abcd_high.0, efgh_high.0);
    let (l6, l7) = eights(abcd_high.1, efgh_high.1);
    [l0.bitcast(), l1.bitcast(), l2.bitcast(), l3.bitcast(), l4.bitcast(), l5.bitcast(), l6.bitcast(), l7.bitcast()]
}

/// A block's 64 rows, laid out so that 16 rows are searched for in them at once.
///
/// The rows form 16 groups of four. A search among the groups' last rows finds the only group that can hold a row, and
/// four comparisons then settle it.
struct BlockSearcher<'a, S: Simd> {
    rows: &'a [u32; BLOCK],
    /// Lane `g` of vector `i` is row `i` of group `g`.
    members: [u32x16<S>; 4],
}

impl<'a, S: Simd> BlockSearcher<'a, S> {
    #[inline(always)]
    fn new(simd: S, rows: &'a [u32; BLOCK]) -> Self {
        let (even_low, odd_low) = load(simd, rows, 0).deinterleave(load(simd, rows, 16));
        let (even_high, odd_high) = load(simd, rows, 32).deinterleave(load(simd, rows, 48));
        let (first, third) = even_low.deinterleave(even_high);
        let (second, fourth) = odd_low.deinterleave(odd_high);
        Self { rows, members: [first, second, third, fourth] }
    }

    /// Puts the ordinals of the first `count` of `wanted` in `out`, given the ordinal of the block's first row.
    #[inline(always)]
    fn find(&self, simd: S, wanted: u32x16<S>, count: usize, first: u32, out: &mut [u32]) {
        // Without a shuffle across all lanes, each row takes the two steps by itself.
        if !has_wide_shuffle(simd) {
            for (&row, ordinal) in wanted.as_slice()[..count].iter().zip(out) {
                let start = 4 * (self.members[3].simd_lt(row).to_bitmask().count_ones() as usize % LANES);
                let equal = u32x4::from_slice(simd, &self.rows[start..start + 4]).simd_eq(row).to_bitmask();
                *ordinal = (first + start as u32 + equal.trailing_zeros()) | u32::from(equal == 0).wrapping_neg();
            }
            return;
        }
        // The low byte of `lane` is four times the group, which is the index of the group's first row.
        let lane = search(simd, self.members[3], wanted);
        let mut ordinals = u32x16::splat(simd, ABSENT);
        for (member, rows) in (0..).zip(self.members) {
            ordinals =
                rows.swizzle_dyn(lane.to_bytes()).simd_eq(wanted).select((lane & 0xff) + (first + member), ordinals);
        }
        store(ordinals, out, 0);
    }
}
