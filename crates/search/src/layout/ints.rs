//! A list's gaps or counts, in whichever of the two codes the list has.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;
use tatami_runtime::{Result, varint};

use super::BLOCK;
use super::bytes::ByteReader;
use super::packed_ints::{PackedInts, PackedIntsWriter};
use super::rice::{RiceInts, RiceIntsWriter};
use crate::simd::{LANES, load};

/// The code depends on the list's length, which is known only at its end. So values are packed as they come, and
/// recoded then if need be.
#[derive(Clone, Default)]
pub(super) struct IntsWriter {
    packed: PackedIntsWriter,
    rice: RiceIntsWriter,
}

impl IntsWriter {
    /// Sets block `block`, which is short only if it is the last. Blocks that were left out hold zeros.
    pub(super) fn put(&mut self, block: usize, values: &[u32]) {
        self.packed.put(block, values);
    }

    /// Ends the values, of which there are `count`, and writes the size that the list's header holds.
    pub(super) fn write_size(&mut self, count: usize, is_rice_coded: bool, out: &mut Vec<u8>) {
        if is_rice_coded {
            self.packed.drain(count, |values| self.rice.push(values));
            varint::write(out, self.rice.size() as u64);
        } else {
            self.packed.write_size(count.div_ceil(BLOCK), out);
        }
    }

    /// Writes the values, and starts over.
    pub(super) fn finish(&mut self, count: usize, is_rice_coded: bool, out: &mut Vec<u8>) {
        if is_rice_coded {
            self.rice.finish(out);
        } else {
            self.packed.finish(count.div_ceil(BLOCK), out);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Ints<'a> {
    Packed(PackedInts<'a>),
    Rice(RiceInts<'a>),
}

impl<'a> Ints<'a> {
    /// Reads `count` values, given their `size` from the list's header.
    #[inline]
    pub(super) fn read(reader: &mut ByteReader<'a>, size: usize, count: usize, is_rice_coded: bool) -> Result<Self> {
        if is_rice_coded {
            RiceInts::read(reader, size, count).map(Self::Rice)
        } else {
            PackedInts::read(reader, size, count).map(Self::Packed)
        }
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, block: usize) {
        match self {
            Self::Packed(packed) => packed.prefetch(block),
            Self::Rice(rice) => rice.prefetch(block),
        }
    }

    /// A block's values, and whether they can sum to more than 31 bits. Those past the list's end are anything.
    #[inline(always)]
    pub(super) fn block<S: Simd>(&self, simd: S, block: usize) -> ([u32x16<S>; BLOCK / LANES], bool) {
        match self {
            Self::Packed(packed) => {
                let mut values = packed.unpacker(simd, block);
                ([values.next(simd), values.next(simd), values.next(simd), values.next(simd)], values.is_wide())
            }
            Self::Rice(rice) => {
                let values = &mut [0; BLOCK];
                let is_wide = rice.decode(simd.level(), block, values);
                (
                    [load(simd, values, 0), load(simd, values, 16), load(simd, values, 32), load(simd, values, 48)],
                    is_wide,
                )
            }
        }
    }

    /// Puts the values at the first `count` of the ascending `ordinals`, each plus `bias`, in `out`.
    #[inline(always)]
    pub(super) fn gather<S: Simd>(&self, simd: S, ordinals: &[u32], count: usize, bias: u32, out: &mut [u32]) {
        match self {
            Self::Packed(packed) => packed.gather(simd, ordinals, count, bias, out),
            Self::Rice(rice) => rice.gather(simd.level(), &ordinals[..count], bias, out),
        }
    }
}
