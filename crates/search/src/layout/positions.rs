//! Where in its rows a term stands, one field at a time.
//!
//! A posting's positions are gaps of one width, so that they can be reached from the counts alone. A block of long
//! rows gives each posting its own width; one of short rows shares a width and saves the table.
#![expect(clippy::cast_possible_truncation, reason = "widths are at most 32, and sizes are checked against a limit")]

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};
use tatami_runtime::Result;

use super::bytes::{u32_at, window};
use super::ints::Ints;
use super::packing::{BitUnpacker, BitWriter, bits_of, extract, pack, width_of};
use super::{BLOCK, damaged};
use crate::simd::{LANES, ScratchBuffer, last_lane, prefetch, running_sum, store};

/// Offsets within a block are counted in bits, in a `u32`.
pub(super) const MAX_BLOCK_BYTES: usize = 1 << 29;

/// A block's widths are chosen at its end, so its gaps wait unpacked. Once this many do (256 KiB), they are packed at a
/// provisional width, which bounds what a huge row costs.
const MAX_LOOSE_GAPS: usize = 1 << 16;

/// The positions of one field of a term.
#[derive(Clone, Default)]
pub(super) struct PositionWriter {
    /// The earlier gaps of the open block, packed provisionally: for each lot its count, its width and its bytes.
    packed: Vec<(usize, u32, Vec<u8>)>,
    /// The later ones.
    gaps: Vec<u32>,
    /// The bits that the gaps of each posting of the open block need.
    widths: Vec<u32>,
    /// The least that the latest posting's next position can be.
    next: u32,
    pub starts: Vec<usize>,
    pub data: Vec<u8>,
}

impl PositionWriter {
    /// Adds positions to posting `at` of the open block.
    #[inline]
    pub(super) fn add(&mut self, at: usize, positions: &[u32]) {
        let mut next = if at < self.widths.len() { self.next } else { 0 };
        let mut all = 1;
        self.gaps.extend(positions.iter().map(|&position| {
            let gap = position.wrapping_sub(next);
            next = position.wrapping_add(1);
            all |= gap;
            gap
        }));
        self.widths.resize(at + 1, 0);
        self.next = next;
        self.widths[at] = self.widths[at].max(bits_of(all));
        if self.gaps.len() >= MAX_LOOSE_GAPS {
            self.pack_gaps();
        }
    }

    #[cold]
    fn pack_gaps(&mut self) {
        let width = width_of(&self.gaps);
        let mut bytes = Vec::new();
        pack(&self.gaps, width, &mut bytes);
        bytes.extend([0; size_of::<u64>()]);
        bytes.shrink_to_fit();
        self.packed.push((self.gaps.len(), width, bytes));
        self.gaps.clear();
    }

    /// Closes block `block`, whose postings have these counts.
    pub(super) fn end_block(&mut self, block: usize, counts: &[u32]) {
        self.starts.resize(block + 1, self.data.len());
        self.widths.resize(counts.len(), 0);
        let widest = self.widths.iter().copied().max().unwrap_or(0).max(1);
        // With `extra` bits a posting, widths run from `base` up to the widest.
        let base = |extra: u32| widest.saturating_sub((1 << extra) - 1).max(1);
        let bits = |extra: u32| -> usize {
            let base = base(extra);
            self.widths.iter().zip(counts).map(|(&width, &count)| width.max(base) as usize * count as usize).sum()
        };
        // A table of widths costs time as well as room, so it must save twice its size: a rule of thumb. With under two
        // gaps a posting it is not tried.
        let tries = if self.packed.is_empty() && self.gaps.len() < 2 * counts.len() { 0..1 } else { 0..4 };
        let costs = tries.map(|extra| (extra, bits(extra)));
        let (extra, bits) =
            costs.min_by_key(|&(extra, bits)| bits + 2 * extra as usize * counts.len()).unwrap_or((0, 0));
        let base = base(extra);
        self.widths.iter_mut().for_each(|width| *width = width.saturating_sub(base));
        self.data.push(((base - 1) | extra << 5) as u8);
        pack(&self.widths, extra, &mut self.data);
        let postings = self.widths.iter().zip(counts).map(|(&width, &count)| (base + width, count));
        BitWriter::append(&mut self.data, bits, |packer| {
            let loose = self.gaps.iter().copied();
            if self.packed.is_empty() && extra == 0 {
                loose.for_each(|gap| packer.put(gap, base));
            } else if self.packed.is_empty() {
                put_postings(packer, postings, loose);
            } else {
                let packed = self.packed.drain(..).flat_map(|(count, width, bytes)| {
                    (0..count).map(move |at| extract(&bytes, at * width as usize, width))
                });
                put_postings(packer, postings, packed.chain(loose));
            }
        });
        self.gaps.clear();
        self.widths.clear();
    }
}

/// Puts `gaps`, given the width and the count of one posting after another.
#[inline]
fn put_postings(
    packer: &mut BitWriter,
    postings: impl Iterator<Item = (u32, u32)>,
    mut gaps: impl Iterator<Item = u32>,
) {
    for (width, count) in postings {
        gaps.by_ref().take(count as usize).for_each(|gap| packer.put(gap, width));
    }
}

/// Where one posting's positions are. They are known to lie within the list.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct PositionSpan {
    bit: usize,
    pub count: u32,
    width: u32,
}

/// The positions of one field of a term.
pub(crate) struct Positions<'a> {
    /// Where every block of every field starts in `data`, but for the very first.
    pub(super) starts: &'a [[u8; 4]],
    /// How many blocks belong to earlier fields.
    pub(super) earlier_blocks: usize,
    pub(super) data: &'a [u8],
    pub(super) postings: usize,
    pub(super) counts: Ints<'a>,
    pub(super) count_bias: u32,
}

impl<'a> Positions<'a> {
    #[inline(always)]
    fn start(&self, block: usize) -> usize {
        u32_at(self.starts, (self.earlier_blocks + block).wrapping_sub(1)) as usize
    }

    /// Finds where the positions of the postings at the ascending `ordinals` are, and starts to load them.
    pub(crate) fn spans(&self, level: Level, ordinals: &[u32], out: &mut ScratchBuffer<PositionSpan>) -> Result<()> {
        dispatch!(level, simd => self.spans_with(simd, ordinals, out))
    }

    #[inline(always)]
    fn spans_with<S: Simd>(&self, simd: S, ordinals: &[u32], out: &mut ScratchBuffer<PositionSpan>) -> Result<()> {
        out.reserve(ordinals.len());
        let mut counts = [0; BLOCK];
        let mut widths = [0; BLOCK];
        let mut offsets = [0; BLOCK];
        let mut open = usize::MAX;
        let mut first_bit = 0;
        for (at, (&ordinal, span)) in ordinals.iter().zip(&mut **out).enumerate() {
            let block = ordinal as usize / BLOCK;
            let within = ordinal as usize % BLOCK;
            // On entering a block, work out where all 64 of its postings start: the running sum of count times width.
            if block != open {
                if let Some(&ahead) = ordinals.get(at + 8) {
                    self.counts.prefetch(ahead as usize / BLOCK);
                    prefetch(self.data, self.start(ahead as usize / BLOCK));
                }
                let start = self.start(block);
                let [header] = *window(self.data, start);
                let base = u32::from(header & 31) + 1;
                let extra = u32::from(header >> 5);
                let postings = self.postings.saturating_sub(block * BLOCK).min(BLOCK);
                open = block;
                first_bit = (start + 1 + (postings * extra as usize).div_ceil(8)) * 8;
                let (stored_counts, _) = self.counts.block(simd, block);
                let mut width_source = BitUnpacker::new(simd, self.data, (start + 1) * 8, extra);
                let mut before = u32x16::splat(simd, 0);
                for lane in (0..BLOCK).step_by(LANES) {
                    let count = stored_counts[lane / LANES] + self.count_bias;
                    let width = width_source.next(simd) + base;
                    let sums = running_sum(count * width);
                    store(count, &mut counts, lane);
                    store(width, &mut widths, lane);
                    store(before + sums - count * width, &mut offsets, lane);
                    before += last_lane(simd, sums);
                }
            }
            let bit = first_bit + offsets[within] as usize;
            let count = counts[within];
            let width = widths[within].min(32);
            if count > 0 && bit + count as usize * width as usize > self.data.len() * 8 {
                return Err(damaged("a list's positions"));
            }
            prefetch(self.data, bit / 8);
            prefetch(self.data, bit / 8 + 63);
            *span = PositionSpan { bit, count, width };
        }
        Ok(())
    }

    /// Reads a posting's positions, each plus `shift`.
    #[inline(always)]
    pub(crate) fn read<S: Simd>(&self, simd: S, span: PositionSpan, shift: u32) -> PositionReader<'a, S> {
        let unpacker = BitUnpacker::new(simd, self.data, span.bit, span.width);
        PositionReader { unpacker, before: u32x16::splat(simd, shift.wrapping_sub(1)) }
    }

    /// Shows a posting's positions to `visit`, a few at a time.
    #[inline(always)]
    pub(super) fn visit<S: Simd>(&self, simd: S, span: PositionSpan, mut visit: impl FnMut(&[u32])) {
        let mut reader = self.read(simd, span, 0);
        let mut left = span.count as usize;
        while left > 0 {
            let count = left.min(LANES);
            visit(&reader.next(simd).to_array()[..count]);
            left -= count;
        }
    }

    /// Finds the `spans` at the ascending `ordinals`, and puts the positions of one after another in `out`.
    pub(crate) fn decode(
        &self,
        level: Level,
        ordinals: &[u32],
        spans: &mut ScratchBuffer<PositionSpan>,
        out: &mut ScratchBuffer<u32>,
    ) -> Result<()> {
        self.spans(level, ordinals, spans)?;
        dispatch!(level, simd => self.decode_with(simd, &spans[..ordinals.len()], out))
    }

    #[inline(always)]
    fn decode_with<S: Simd>(&self, simd: S, spans: &[PositionSpan], out: &mut ScratchBuffer<u32>) -> Result<()> {
        let total: usize = spans.iter().map(|span| span.count as usize).sum();
        if total > self.data.len() * 8 {
            return Err(damaged("a list's positions"));
        }
        out.reserve(total);
        let out = &mut **out;
        let mut at = 0;
        for &span in spans {
            let mut reader = self.read(simd, span, 0);
            let end = at + span.count as usize;
            // Whole vectors are stored. What spills past a posting's end is overwritten by the next.
            loop {
                store(reader.next(simd), out, at);
                at += LANES;
                if at >= end {
                    break;
                }
            }
            at = end;
        }
        Ok(())
    }
}

/// Gives a posting's positions 16 at a time. Lanes past its count hold anything.
pub(crate) struct PositionReader<'a, S: Simd> {
    unpacker: BitUnpacker<'a, S>,
    before: u32x16<S>,
}

impl<S: Simd> PositionReader<'_, S> {
    #[inline(always)]
    pub(crate) fn next(&mut self, simd: S) -> u32x16<S> {
        let positions = self.before + running_sum(self.unpacker.next(simd) + 1);
        self.before = last_lane(simd, positions);
        positions
    }
}
