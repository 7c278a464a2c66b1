//! One integer for each posting, in Rice codes: smaller than [packed](super::packed_ints), but read a block at a time.
//!
//! A Rice code is a value's `k` low bits, and the rest of it in unary. A block keeps the two apart, so that the low bits
//! unpack like any others, and the rest are the distances between the set bits of a few limbs.
//!
//! Rows that belong together, like the paragraphs of an article, share words. So gaps come in *bursts* of tiny ones among
//! the large, and a block may give the tiny ones a short code of their own.
#![expect(clippy::cast_possible_truncation, reason = "a block has under 512 bytes, and a list under 4 GiB")]

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64, u32x16};
use tatami_runtime::Result;

use super::BLOCK;
use super::bytes::{ByteReader, u32_at, window};
use super::packing::{BitUnpacker, BitWriter, WIDEST_IN_LANE, pick};
use crate::simd::{LANES, load, prefetch, running_sum, store, write_set_bits};

/// The unary part of a block has at most this many bits.
const UNARY_BITS: usize = 256;
/// The table says where every 16th block starts. The others are found by adding sizes.
const BLOCKS_PER_START: usize = 16;

/// In a block with bursts, values of this many bits have a code of their own.
const BURST_BITS: u32 = 2;
const BURST_VALUES: u32 = 1 << BURST_BITS;

/// How the values of one block are coded.
#[derive(Clone, Copy, Default)]
struct Code {
    k: u32,
    /// 0 or 1. It is taken from every value first.
    least: u32,
    has_bursts: bool,
}

impl Code {
    /// The code that makes the fewest bits of `values`, unless they are all `least`.
    fn best(values: &[u32], least: u32) -> Option<Self> {
        let mean_from = |smallest: u32| {
            let large = values.iter().filter_map(|value| value.checked_sub(least + smallest));
            let (sum, count) = large.fold((0, 0), |(sum, count), value| (sum + u64::from(value), count + 1));
            (sum / count.max(1)).max(1).ilog2()
        };
        // The best `k` is within one of the mean's logarithm, at which the unary part has under three bits a value.
        let near = |has_bursts: bool, log: u32, ks: RangeInclusive<u32>| {
            (log.saturating_sub(1)..=log + 1).filter(move |k| ks.contains(k)).map(move |k| Self {
                k,
                least,
                has_bursts,
            })
        };
        if values.iter().all(|&value| value == least) {
            return None;
        }
        let plain = near(false, mean_from(0), 0..=31);
        let has_any_burst = values.iter().any(|&value| value - least < BURST_VALUES);
        let with_bursts = has_any_burst.then(|| near(true, mean_from(BURST_VALUES), BURST_BITS + 1..=WIDEST_IN_LANE));
        let sized = plain.chain(with_bursts.into_iter().flatten()).filter_map(|code| Some((code.bits(values)?, code)));
        sized.min_by_key(|&(bits, _)| bits).map(|(_, code)| code)
    }

    /// A value's unary part, its low bits, and how many those are.
    #[inline(always)]
    fn split(self, value: u32) -> (u32, u32, u32) {
        let value = value - self.least;
        let is_in_burst = self.has_bursts & (value < BURST_VALUES);
        let rest = value.wrapping_sub(if self.has_bursts { BURST_VALUES } else { 0 });
        let usual = ((rest >> self.k).wrapping_add(self.has_bursts.into()), rest & ((1 << self.k) - 1), self.k);
        if is_in_burst { (0, value, BURST_BITS) } else { usual }
    }

    /// The bits that `values` take, unless their unary parts are too long.
    fn bits(self, values: &[u32]) -> Option<usize> {
        let mut unary = 0;
        let mut low = 0;
        for &value in values {
            let (zeros, _, width) = self.split(value);
            unary += zeros.min(UNARY_BITS as u32) + 1;
            low += width;
        }
        (unary as usize <= UNARY_BITS).then_some((unary + low) as usize)
    }
}

/// A block's bytes in the low 9 bits, and above them its [`Code`].
#[derive(Clone, Copy)]
struct BlockHeader(u16);

impl BlockHeader {
    fn new(bytes: usize, code: Code) -> Self {
        Self((bytes as u32 | code.k << 9 | code.least << 14 | u32::from(code.has_bursts) << 15) as u16)
    }

    #[inline(always)]
    fn bytes(self) -> usize {
        usize::from(self.0 & 511)
    }

    #[inline(always)]
    fn code(self) -> Code {
        let bits = u32::from(self.0);
        Code { k: bits >> 9 & 31, least: bits >> 14 & 1, has_bursts: bits >> 15 != 0 }
    }
}

#[derive(Clone, Default)]
pub(super) struct RiceIntsWriter {
    starts: Vec<u8>,
    headers: Vec<u16>,
    data: Vec<u8>,
}

impl RiceIntsWriter {
    /// Adds the next block, which is short only if it is the last.
    pub(super) fn push(&mut self, values: &[u32]) {
        let start = self.data.len();
        if !self.headers.is_empty() && self.headers.len().is_multiple_of(BLOCKS_PER_START) {
            self.starts.extend((start as u32).to_le_bytes());
        }
        let least = u32::from(values.iter().all(|&value| value > 0));
        let code = Code::best(values, least);
        if let Some(code) = code {
            BitWriter::append(&mut self.data, code.bits(values).unwrap_or(0), |out| {
                for (zeros, _, _) in values.iter().map(|&value| code.split(value)) {
                    (0..zeros / 32).for_each(|_| out.put(0, 32));
                    out.put(1 << (zeros % 32), zeros % 32 + 1);
                }
                values.iter().map(|&value| code.split(value)).for_each(|(_, low, width)| out.put(low, width));
            });
        }
        self.headers
            .push(BlockHeader::new(self.data.len() - start, code.unwrap_or(Code { least, ..Code::default() })).0);
    }

    /// The size that the list's header holds.
    pub(super) fn size(&self) -> usize {
        self.data.len()
    }

    /// Writes the tables and the values, and starts over.
    pub(super) fn finish(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.starts);
        out.extend(self.headers.drain(..).flat_map(u16::to_le_bytes));
        out.append(&mut self.data);
    }
}

#[derive(Clone, Copy)]
pub(super) struct RiceInts<'a> {
    /// The starts, the headers and the blocks, with padding after them.
    bytes: &'a [u8],
    count: usize,
}

impl<'a> RiceInts<'a> {
    /// Reads `count` values, given their `size` from the list's header.
    #[inline]
    pub(super) fn read(reader: &mut ByteReader<'a>, size: usize, count: usize) -> Result<Self> {
        let (_, tables) = table_ends(count);
        Ok(Self { bytes: reader.take_padded(tables.saturating_add(size))?, count })
    }

    /// Where a block starts in `bytes`, and its header.
    #[inline(always)]
    fn block(&self, block: usize) -> (usize, BlockHeader) {
        let (starts_end, headers_end) = table_ends(self.count);
        let group = block / BLOCKS_PER_START;
        let first = u32_at(self.bytes[..starts_end].as_chunks().0, group.wrapping_sub(1)) as usize;
        let headers = window::<{ 2 * BLOCKS_PER_START }>(self.bytes, starts_end + 2 * BLOCKS_PER_START * group);
        let headers: [u16; BLOCKS_PER_START] = bytemuck::cast(*headers);
        let within = (block % BLOCKS_PER_START) as u16;
        let mut before = 0u16;
        for (number, header) in (0..).zip(headers) {
            before += if number < within { BlockHeader(header).bytes() as u16 } else { 0 };
        }
        (headers_end + first + usize::from(before), BlockHeader(headers[usize::from(within)]))
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, block: usize) {
        prefetch(self.bytes, self.block(block).0);
    }

    /// Writes a block's values to `out`; those past the list's end are anything. Returns whether 64 of them can sum to
    /// more than 31 bits.
    #[inline(never)]
    pub(super) fn decode(&self, level: Level, block: usize, out: &mut [u32; BLOCK]) -> bool {
        dispatch!(level, simd => self.decode_with(simd, block, out))
    }

    #[inline(always)]
    fn decode_with<S: Simd>(&self, simd: S, block: usize, out: &mut [u32; BLOCK]) -> bool {
        let (start, header) = self.block(block);
        let Code { k, least, has_bursts } = header.code();
        if header.bytes() == 0 {
            out.fill(least);
            return false;
        }
        let count = self.count.saturating_sub(block * BLOCK).min(BLOCK);
        let unary = window::<{ UNARY_BITS / 8 }>(self.bytes, start);
        // Where each value's unary part ends, after a 0 for where the first starts.
        let mut ends = [0; 1 + 2 * BLOCK];
        let mut found = 0;
        for (first, &limb) in (1..).step_by(64).zip(unary.as_chunks().0) {
            if found >= count {
                break;
            }
            let limb = u64::from_le_bytes(limb);
            write_set_bits(simd, first, limb, &mut ends[1 + found..]);
            found += limb.count_ones() as usize;
        }
        let mut bit = 8 * start + ends[count] as usize;
        if has_bursts {
            let k = k.min(WIDEST_IN_LANE);
            for at in (0..BLOCK).step_by(LANES) {
                let zeros = unary_values(simd, &ends, at);
                let is_in_burst = zeros.simd_eq(0);
                let widths = is_in_burst.select(u32x16::splat(simd, BURST_BITS), u32x16::splat(simd, k));
                let sums = running_sum(widths);
                let bytes = u8x64::load_array_ref(simd, window(self.bytes, bit / 8));
                let low = pick(simd, bytes, sums - widths + (bit % 8) as u32, widths) + least;
                store(is_in_burst.select(low, ((zeros - 1) << k) + low + BURST_VALUES), out, at);
                bit += sums.to_array()[LANES - 1] as usize;
            }
        } else {
            let mut low = BitUnpacker::new(simd, self.bytes, bit, k);
            for at in (0..BLOCK).step_by(LANES) {
                store((unary_values(simd, &ends, at) << k) + low.next(simd) + least, out, at);
            }
        }
        k + UNARY_BITS.ilog2() >= WIDEST_IN_LANE
    }

    /// Puts the values at the ascending `ordinals`, each plus `bias`, in `out`.
    pub(super) fn gather(&self, level: Level, ordinals: &[u32], bias: u32, out: &mut [u32]) {
        let mut values = [0; BLOCK];
        let mut open = usize::MAX;
        for (&ordinal, out) in ordinals.iter().zip(out) {
            let block = ordinal as usize / BLOCK;
            if block != open {
                self.decode(level, block, &mut values);
                open = block;
            }
            *out = values[ordinal as usize % BLOCK].wrapping_add(bias);
        }
    }
}

/// The 16 unary values from `at` on, given where each ends. The mask changes no sound value, and bounds a damaged one.
#[inline(always)]
fn unary_values<S: Simd>(simd: S, ends: &[u32], at: usize) -> u32x16<S> {
    (load(simd, ends, at + 1) - load(simd, ends, at) - 1) & (UNARY_BITS as u32 - 1)
}

/// Where the table of starts ends, and where that of headers does, for `count` values.
#[inline(always)]
fn table_ends(count: usize) -> (usize, usize) {
    let blocks = count.div_ceil(BLOCK);
    let starts = 4 * (blocks.saturating_sub(1) / BLOCKS_PER_START);
    (starts, starts + 2 * blocks)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::PADDING;
    use crate::simd::levels;

    #[test]
    fn values_of_every_size_and_spread_come_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..200 {
            let width = round % 33;
            let least = random.u32(..2);
            let value = |_| {
                let width = if random.u8(..40) == 0 && round % 2 == 0 { random.u32(..=32) } else { width };
                let width = if round % 3 == 0 && random.bool() { 2 } else { width };
                (random.u64(..1 << width) as u32).max(least)
            };
            let values: Vec<u32> = (0..BLOCK + 1 + 13 * round as usize).map(value).collect();
            let mut writer = RiceIntsWriter::default();
            values.chunks(BLOCK).for_each(|block| writer.push(block));
            let size = writer.size();
            let mut bytes = Vec::new();
            writer.finish(&mut bytes);
            bytes.extend([0xff; PADDING]);
            let array = RiceInts::read(&mut ByteReader::new(&bytes, "a list"), size, values.len()).unwrap();
            let ordinals: Vec<u32> = (0..values.len() as u32).collect();
            for level in levels() {
                let mut read = vec![0; values.len()];
                array.gather(level, &ordinals, 0, &mut read);
                assert_eq!(read, values, "width {width}");
            }
        }
    }
}
