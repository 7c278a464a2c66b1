//! Where in its rows a term stands, one field at a time.
//!
//! A posting's positions are gaps of one width, so that they can be reached from the counts alone. A block of long
//! rows gives each posting its own width; one of short rows shares a width and saves the table.
#![expect(clippy::cast_possible_truncation, reason = "widths are at most 32, and sizes are checked against a limit")]

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};
use tatami_runtime::Result;

use super::bytes::{u32_at, window};
use super::column::Column;
use super::packing::{Packer, Unpacker, bits_of, extract, pack, width_of};
use super::{BLOCK, damaged};
use crate::vector::{Buffer, LANES, last_lane, prefetch, running_sum, store};

/// A block's bits are counted in 32 bits.
pub(super) const MAX_BLOCK_BYTES: usize = 1 << 29;

/// A block's widths are chosen at its end. When it has this many gaps waiting, they are packed for the time being.
const MOST_LOOSE_GAPS: usize = 1 << 16;

/// The positions of one field of a term.
#[derive(Clone, Default)]
pub(super) struct PositionWriter {
    /// The earlier gaps of the open block: runs of a count, a width and the packed values.
    packed: Vec<(usize, u32, Vec<u8>)>,
    /// The later ones.
    gaps: Vec<u32>,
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
        let (mut next, mut all) = (if at < self.widths.len() { self.next } else { 0 }, 1);
        self.gaps.extend(positions.iter().map(|&position| {
            let gap = position.wrapping_sub(next);
            (next, all) = (position.wrapping_add(1), all | gap);
            gap
        }));
        self.widths.resize(at + 1, 0);
        (self.next, self.widths[at]) = (next, self.widths[at].max(bits_of(all)));
        if self.gaps.len() >= MOST_LOOSE_GAPS {
            self.pack_gaps();
        }
    }

    #[cold]
    fn pack_gaps(&mut self) {
        let (width, mut bytes) = (width_of(&self.gaps), Vec::new());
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
        // A table costs time as well as room, so it must save twice its size.
        let tries = if self.packed.is_empty() && self.gaps.len() < 2 * counts.len() { 0..1 } else { 0..4 };
        let costs = tries.map(|extra| (extra, bits(extra)));
        let (extra, bits) =
            costs.min_by_key(|&(extra, bits)| bits + 2 * extra as usize * counts.len()).unwrap_or((0, 0));
        let base = base(extra);
        self.widths.iter_mut().for_each(|width| *width = width.saturating_sub(base));
        self.data.push(((base - 1) | extra << 5) as u8);
        pack(&self.widths, extra, &mut self.data);
        let runs = self.widths.iter().zip(counts).map(|(&width, &count)| (base + width, count));
        Packer::append(&mut self.data, bits, |packer| {
            let loose = self.gaps.iter().copied();
            if self.packed.is_empty() && extra == 0 {
                loose.for_each(|gap| packer.put(gap, base));
            } else if self.packed.is_empty() {
                put_runs(packer, runs, loose);
            } else {
                let packed = self.packed.drain(..).flat_map(|(count, width, bytes)| {
                    (0..count).map(move |at| extract(&bytes, at * width as usize, width))
                });
                put_runs(packer, runs, packed.chain(loose));
            }
        });
        self.gaps.clear();
        self.widths.clear();
    }
}

/// Puts `gaps` in runs that each have a width and a count.
#[inline]
fn put_runs(packer: &mut Packer, runs: impl Iterator<Item = (u32, u32)>, mut gaps: impl Iterator<Item = u32>) {
    for (width, count) in runs {
        gaps.by_ref().take(count as usize).for_each(|gap| packer.put(gap, width));
    }
}

/// Where one posting's positions are. They are known to lie within the list.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Span {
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
    pub(super) counts: Column<'a>,
    pub(super) count_bias: u32,
}

impl<'a> Positions<'a> {
    #[inline(always)]
    fn start(&self, block: usize) -> usize {
        u32_at(self.starts, (self.earlier_blocks + block).wrapping_sub(1)) as usize
    }

    /// Finds the positions of the postings at the ascending `places`, and starts to load them.
    pub(crate) fn spans(&self, level: Level, places: &[u32], out: &mut Buffer<Span>) -> Result<()> {
        dispatch!(level, simd => self.spans_with(simd, places, out))
    }

    #[inline(always)]
    fn spans_with<S: Simd>(&self, simd: S, places: &[u32], out: &mut Buffer<Span>) -> Result<()> {
        out.reserve(places.len());
        let (mut counts, mut widths, mut offsets) = ([0; BLOCK], [0; BLOCK], [0; BLOCK]);
        let (mut open, mut first_bit) = (usize::MAX, 0);
        for (at, (&place, span)) in places.iter().zip(&mut **out).enumerate() {
            let (block, within) = (place as usize / BLOCK, place as usize % BLOCK);
            if block != open {
                if let Some(&ahead) = places.get(at + 8) {
                    self.counts.prefetch(ahead as usize / BLOCK);
                    prefetch(self.data, self.start(ahead as usize / BLOCK));
                }
                let start = self.start(block);
                let [header] = *window(self.data, start);
                let (base, extra) = (u32::from(header & 31) + 1, u32::from(header >> 5));
                let postings = self.postings.saturating_sub(block * BLOCK).min(BLOCK);
                (open, first_bit) = (block, (start + 1 + (postings * extra as usize).div_ceil(8)) * 8);
                let mut count_source = self.counts.unpacker(simd, block);
                let mut width_source = Unpacker::new(simd, self.data, (start + 1) * 8, extra);
                let mut before = u32x16::splat(simd, 0);
                for lane in (0..BLOCK).step_by(LANES) {
                    let (count, width) = (count_source.next(simd) + self.count_bias, width_source.next(simd) + base);
                    let sums = running_sum(count * width);
                    store(count, &mut counts, lane);
                    store(width, &mut widths, lane);
                    store(before + sums - count * width, &mut offsets, lane);
                    before += last_lane(simd, sums);
                }
            }
            let (bit, count, width) = (first_bit + offsets[within] as usize, counts[within], widths[within].min(32));
            if count > 0 && bit + count as usize * width as usize > self.data.len() * 8 {
                return Err(damaged("a list's positions"));
            }
            prefetch(self.data, bit / 8);
            prefetch(self.data, bit / 8 + 63);
            *span = Span { bit, count, width };
        }
        Ok(())
    }

    /// Reads a posting's positions, each plus `shift`.
    #[inline(always)]
    pub(crate) fn read<S: Simd>(&self, simd: S, span: Span, shift: u32) -> PositionReader<'a, S> {
        let unpacker = Unpacker::new(simd, self.data, span.bit, span.width);
        PositionReader { unpacker, before: u32x16::splat(simd, shift.wrapping_sub(1)) }
    }

    /// Shows a posting's positions to `visit`, a few at a time.
    #[inline(always)]
    pub(super) fn visit<S: Simd>(&self, simd: S, span: Span, mut visit: impl FnMut(&[u32])) {
        let (mut reader, mut left) = (self.read(simd, span, 0), span.count as usize);
        while left > 0 {
            let count = left.min(LANES);
            visit(&reader.next(simd).to_array()[..count]);
            left -= count;
        }
    }

    /// Finds the `spans` at the ascending `places`, and puts the positions of one after another in `out`.
    pub(crate) fn decode(
        &self,
        level: Level,
        places: &[u32],
        spans: &mut Buffer<Span>,
        out: &mut Buffer<u32>,
    ) -> Result<()> {
        self.spans(level, places, spans)?;
        dispatch!(level, simd => self.decode_with(simd, &spans[..places.len()], out))
    }

    #[inline(always)]
    fn decode_with<S: Simd>(&self, simd: S, spans: &[Span], out: &mut Buffer<u32>) -> Result<()> {
        let total: usize = spans.iter().map(|span| span.count as usize).sum();
        if total > self.data.len() * 8 {
            return Err(damaged("a list's positions"));
        }
        out.reserve(total);
        let (out, mut at) = (&mut **out, 0);
        for &span in spans {
            let (mut reader, end) = (self.read(simd, span, 0), at + span.count as usize);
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
    unpacker: Unpacker<'a, S>,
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
