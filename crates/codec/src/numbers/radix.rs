//! Bit-packing without the rounding up: nine possible values take 3.2 bits each, not four.
//!
//! Several offsets are the digits of one word, in base `largest + 1`. The word is stored as a binary fraction, so a
//! digit comes out with one multiplication. Word `i` of `n` holds values `i`, `n + i`, `2n + i` and so on.
#![expect(clippy::cast_possible_truncation, reason = "products are cut into their halves")]

use tatami_runtime::Result;

use super::bits::{self, Packed, WIDEST_PACKED};
use super::frame::Frame;
use super::{Decode, Numbers};
use crate::cascade::{Job, Offer, Opening};
use crate::options::Compression;
use crate::wire::{Input, ensure};

/// How the offsets of a page are grouped.
#[derive(Clone, Copy)]
struct Words {
    /// With one, a word is simply its offset.
    digits: usize,
    width: u32,
    /// How many different words there are.
    range: u64,
}

impl Words {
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

    /// Turns a word into `word / range` as a fraction of `2^width`, rounded up by less than it takes to change a digit.
    fn fraction(self) -> impl Fn(i64) -> i64 {
        let reciprocal = (1_u128 << (self.width + 62)).div_ceil(self.range.into()) as u64;
        move |word| (u128::from(word as u64) * u128::from(reciprocal)).div_ceil(1 << 62) as i64
    }
}

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    if job.context.compression == Compression::Fast || job.stream.values.len() < 64 * job.stream.page_count() {
        return Ok(None);
    }
    job.sampled(|stream, sink| {
        let mut words = Vec::new();
        for (page, out) in stream.zip(sink) {
            let frame = Frame::around(page);
            let (offsets, base) = frame.offsets(page);
            let grouping = Words::tightest(frame.largest);
            frame.write(out);
            out.extend([grouping.digits as u8, grouping.width as u8]);
            let count = page.len().div_ceil(grouping.digits);
            let radix = frame.largest.wrapping_add(1) as i64;
            words.clear();
            words.resize(count, 0_i64);
            let mut strips = offsets.chunks(count);
            for _ in 0..grouping.digits {
                let strip = strips.next().unwrap_or_default();
                let (filled, short) = words.split_at_mut(strip.len());
                filled
                    .iter_mut()
                    .zip(strip)
                    .for_each(|(word, offset)| *word = *word * radix + offset.wrapping_sub(base));
                short.iter_mut().for_each(|word| *word *= radix);
            }
            if grouping.digits > 1 {
                let fraction = grouping.fraction();
                words.iter_mut().for_each(|word| *word = fraction(*word));
            }
            bits::pack(&words, 0, grouping.width, out);
        }
        Ok(())
    })
}

pub fn open(_: &mut Opening) -> Result<Numbers> {
    Numbers::new(Radix)
}

struct Radix;

struct Page<'a> {
    frame: Frame,
    words: Packed<'a>,
    count: usize,
    /// The shift that puts a word's point above its 64 bits, unless words are plain offsets.
    shift: Option<u32>,
}

impl<'a> Page<'a> {
    fn take(input: &mut Input<'a>, values: usize) -> Result<Self> {
        let (frame, digits, width) = (Frame::read(input)?, usize::from(input.byte()?), u32::from(input.byte()?));
        ensure(digits == 1 || (digits > 1 && width > 0), "a word has no digits")?;
        let count = values.div_ceil(digits);
        Ok(Self { frame, words: Packed::take(input, count, width)?, count, shift: (digits > 1).then(|| 64 - width) })
    }

    fn radix(&self) -> u64 {
        self.frame.largest.wrapping_add(1)
    }
}

impl Decode for Radix {
    fn decode(&self, input: &mut Input, out: &mut [i64]) -> Result<()> {
        let page = Page::take(input, out.len())?;
        page.frame.restore(out, |base, out| {
            let Some(shift) = page.shift else { return page.words.unpack(base, out) };
            let mut words = vec![0; page.count];
            page.words.unpack(0, &mut words);
            words.iter_mut().for_each(|word| *word <<= shift);
            let radix = u128::from(page.radix());
            for strip in out.chunks_mut(page.count) {
                for (value, word) in strip.iter_mut().zip(&mut words) {
                    let product = u128::from(*word as u64) * radix;
                    (*value, *word) = (base.wrapping_add((product >> 64) as i64), product as i64);
                }
            }
        });
        Ok(())
    }

    fn gather(&self, input: &mut Input, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let page = Page::take(input, count)?;
        let (mut strip_start, mut skip) = (0, 1_u64);
        for (value, &row) in out.iter_mut().zip(rows) {
            while row as usize - strip_start >= page.count {
                (strip_start, skip) = (strip_start + page.count, skip.wrapping_mul(page.radix()));
            }
            let word = page.words.get(row as usize - strip_start);
            let digit =
                |shift| u128::from((word as u64).wrapping_shl(shift).wrapping_mul(skip)) * u128::from(page.radix());
            *value = page.frame.value(page.shift.map_or(word, |shift| (digit(shift) >> 64) as i64));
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
            let words = Words::tightest(largest);
            for word in [0, 1, random.u64(..words.range), words.range - 1].into_iter().filter(|_| words.digits > 1) {
                let fraction = words.fraction()(word as i64) as u128;
                assert_eq!((fraction * u128::from(words.range)) >> words.width, word.into(), "base {}", largest + 1);
            }
        }
    }
}
