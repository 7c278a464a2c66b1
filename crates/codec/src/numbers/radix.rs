//! Bit-packing without the rounding up: nine possible values take 3.2 bits each, not four.
//!
//! Several offsets are the digits of one number, a *group*, in base `largest + 1`. The group is stored as a binary
//! fraction, so multiplying it by the base brings the next digit above the point, with no division. Group `i` of `n`
//! holds values `i`, `n + i`, `2n + i` and so on, so that one pass over the groups gives a *strip* of consecutive
//! values.
#![expect(clippy::cast_possible_truncation, reason = "products are cut into their halves")]

use tatami_runtime::Result;

use super::bits::{self, Packed, WIDEST_PACKED};
use super::frame::FrameOfReference;
use super::{DecodeNumbers, NumberDecoder};
use crate::cascade::{Offer, SharedPieceReader, TrialInput};
use crate::options::Compression;
use crate::wire::{PageInput, ensure};

/// How the offsets of a page are grouped.
#[derive(Clone, Copy)]
struct Grouping {
    /// With one, a group is simply its offset.
    digits: usize,
    width: u32,
    /// How many different groups there are.
    range: u64,
}

impl Grouping {
    /// The grouping with the fewest bits a digit.
    fn tightest(largest: u64) -> Self {
        let radix = largest.saturating_add(1);
        let mut best = Self { digits: 1, width: bits::width_of(largest), range: radix };
        let powers = std::iter::successors(Some(radix), |power| power.checked_mul(radix));
        for (digits, range) in (1..=WIDEST_PACKED as usize).zip(powers).skip(1) {
            // The spare room absorbs the rounding in `fraction`.
            let width = bits::width_of(range.saturating_add(range.div_ceil(64)) - 1);
            if width <= WIDEST_PACKED && width as usize * best.digits < best.width as usize * digits {
                best = Self { digits, width, range };
            }
        }
        best
    }

    /// Turns a group into `group / range` as a fraction of `2^width`, rounded up by less than it takes to change a
    /// digit.
    fn fraction(self) -> impl Fn(i64) -> i64 {
        let reciprocal = (1_u128 << (self.width + 62)).div_ceil(self.range.into()) as u64;
        move |group| (u128::from(group as u64) * u128::from(reciprocal)).div_ceil(1 << 62) as i64
    }
}

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    if trial.context.compression == Compression::Fast || trial.stream.values.len() < 64 * trial.stream.page_count() {
        return Ok(None);
    }
    trial.sampled(|stream, sink| {
        let mut groups = Vec::new();
        for (page, out) in stream.zip(sink) {
            let frame = FrameOfReference::around(page);
            let (offsets, base) = frame.offsets(page);
            let grouping = Grouping::tightest(frame.largest);
            frame.write(out);
            out.extend([grouping.digits as u8, grouping.width as u8]);
            let count = page.len().div_ceil(grouping.digits);
            let radix = frame.largest.wrapping_add(1) as i64;
            groups.clear();
            groups.resize(count, 0_i64);
            let mut strips = offsets.chunks(count);
            for _ in 0..grouping.digits {
                let strip = strips.next().unwrap_or_default();
                let (filled, short) = groups.split_at_mut(strip.len());
                filled
                    .iter_mut()
                    .zip(strip)
                    .for_each(|(group, offset)| *group = *group * radix + offset.wrapping_sub(base));
                short.iter_mut().for_each(|group| *group *= radix);
            }
            if grouping.digits > 1 {
                let fraction = grouping.fraction();
                groups.iter_mut().for_each(|group| *group = fraction(*group));
            }
            bits::pack(&groups, 0, grouping.width, out);
        }
        Ok(())
    })
}

pub fn open(_: &mut SharedPieceReader) -> Result<NumberDecoder> {
    NumberDecoder::new(Radix)
}

struct Radix;

struct RadixPage<'a> {
    frame: FrameOfReference,
    groups: Packed<'a>,
    count: usize,
    /// The shift that puts a group's point above its 64 bits, unless groups are plain offsets.
    shift: Option<u32>,
}

impl<'a> RadixPage<'a> {
    fn take(input: &mut PageInput<'a>, values: usize) -> Result<Self> {
        let frame = FrameOfReference::read(input)?;
        let digits = usize::from(input.byte()?);
        let width = u32::from(input.byte()?);
        ensure(digits == 1 || (digits > 1 && width > 0), "a word has no digits")?;
        let count = values.div_ceil(digits);
        Ok(Self { frame, groups: Packed::take(input, count, width)?, count, shift: (digits > 1).then(|| 64 - width) })
    }

    fn radix(&self) -> u64 {
        self.frame.largest.wrapping_add(1)
    }
}

impl DecodeNumbers for Radix {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        let page = RadixPage::take(input, out.len())?;
        page.frame.restore(out, |base, out| {
            let Some(shift) = page.shift else { return page.groups.unpack(base, out) };
            let mut groups = vec![0; page.count];
            page.groups.unpack(0, &mut groups);
            groups.iter_mut().for_each(|group| *group <<= shift);
            let radix = u128::from(page.radix());
            for strip in out.chunks_mut(page.count) {
                for (value, group) in strip.iter_mut().zip(&mut groups) {
                    let product = u128::from(*group as u64) * radix;
                    *value = base.wrapping_add((product >> 64) as i64);
                    *group = product as i64;
                }
            }
        });
        Ok(())
    }

    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let page = RadixPage::take(input, count)?;
        let mut strip_start = 0;
        let mut skip = 1_u64;
        for (value, &row) in out.iter_mut().zip(rows) {
            while row as usize - strip_start >= page.count {
                strip_start += page.count;
                skip = skip.wrapping_mul(page.radix());
            }
            let group = page.groups.get(row as usize - strip_start);
            let digit =
                |shift| u128::from((group as u64).wrapping_shl(shift).wrapping_mul(skip)) * u128::from(page.radix());
            *value = page.frame.value(page.shift.map_or(group, |shift| (digit(shift) >> 64) as i64));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fraction_stays_between_its_word_and_the_next() {
        let mut random = fastrand::Rng::with_seed(1);
        for largest in (1..3000).chain((12..29).flat_map(|bits| [(1 << bits) - 2, 1 << bits, 3 << (bits - 1)])) {
            let groups = Grouping::tightest(largest);
            for group in [0, 1, random.u64(..groups.range), groups.range - 1].into_iter().filter(|_| groups.digits > 1)
            {
                let fraction = groups.fraction()(group as i64) as u128;
                assert_eq!((fraction * u128::from(groups.range)) >> groups.width, group.into(), "base {}", largest + 1);
            }
        }
    }
}
