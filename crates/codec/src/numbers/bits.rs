//! Packing numbers end to end in a fixed number of bits, least significant bit first.
#![expect(clippy::cast_possible_truncation, reason = "bits are cut out of wider integers")]

use fearless_simd::{Level, dispatch};
use tatami_runtime::Result;

use crate::wire::{PageInput, ensure};

/// Up to this width a value lies within one unaligned 64-bit load. The only wider one is 64.
pub const WIDEST_PACKED: u32 = 56;

/// Calls `$kernel::<W>` for the width, so that every shift in it is a constant.
macro_rules! for_width {
    ($width:expr, $kernel:ident $arguments:tt) => {
        for_width!($width, $kernel $arguments: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28
            29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56)
    };
    ($width:expr, $kernel:ident $arguments:tt: $($each:literal)*) => {
        match $width {
            $($each => $kernel::<$each> $arguments,)*
            _ => $kernel::<64> $arguments,
        }
    };
}

/// The width that holds every number up to `largest`.
pub fn width_of(largest: u64) -> u32 {
    let width = u64::BITS - largest.leading_zeros();
    if width > WIDEST_PACKED { u64::BITS } else { width }
}

/// The least and the greatest of some values.
pub fn bounds(values: &[i64]) -> (i64, i64) {
    #[inline(always)]
    fn scan(values: &[i64]) -> (i64, i64) {
        let mut least = i64::MAX;
        let mut greatest = i64::MIN;
        for &value in values {
            least = least.min(value);
            greatest = greatest.max(value);
        }
        (least, greatest)
    }
    dispatch!(Level::new(), _simd => scan(values))
}

/// The lowest bit of `value`, packed `count` times or a few more.
pub fn repeated(value: i64, count: usize) -> Vec<u8> {
    vec![(value & 1) as u8 * u8::MAX; count.div_ceil(8)]
}

/// The lowest bit of each value, packed.
pub fn lowest(values: &[i64]) -> Vec<u8> {
    let byte = |group: &[i64]| group.iter().enumerate().fold(0, |byte, (bit, value)| byte | (*value as u8 & 1) << bit);
    let (groups, rest) = values.as_chunks::<8>();
    groups.iter().map(|group| byte(group)).chain([byte(rest)]).collect()
}

/// The width of the difference between the least and the greatest of some values.
pub fn spread(values: &[i64]) -> u32 {
    let (least, greatest) = bounds(values);
    width_of(greatest.abs_diff(least))
}

/// Appends each value less `base`, which must fit the width.
pub fn pack(values: &[i64], base: i64, width: u32, out: &mut Vec<u8>) {
    if width == 0 {
        return;
    }
    let start = out.len();
    let group_bytes = width as usize;
    let (groups, rest) = values.as_chunks::<8>();
    let mut last = [base; 8];
    last[..rest.len()].copy_from_slice(rest);
    out.resize(start + (groups.len() + 1) * group_bytes + 8, 0);
    for_width!(width, pack_groups(groups, base, &mut out[start..]));
    for_width!(width, pack_groups(&[last], base, &mut out[start + groups.len() * group_bytes..]));
    out.truncate(start + (values.len() * group_bytes).div_ceil(8));
}

/// Eight values of `W` bits are exactly `W` bytes, so every group starts on a byte and has the same constant shifts. It
/// stores whole limbs, and so needs 8 spare bytes in `out`.
#[inline(never)]
fn pack_groups<const W: usize>(groups: &[[i64; 8]], base: i64, out: &mut [u8]) {
    for (index, group) in groups.iter().enumerate() {
        let mut limbs = [0_u64; 9];
        for (lane, value) in group.iter().enumerate() {
            let value = value.wrapping_sub(base) as u64;
            let limb = lane * W / 64;
            let shift = lane * W % 64;
            limbs[limb] |= value << shift;
            if shift + W > 64 {
                limbs[limb + 1] |= value >> (64 - shift);
            }
        }
        let window = &mut out[index * W..][..W.next_multiple_of(8)];
        for (bytes, limb) in window.as_chunks_mut::<8>().0.iter_mut().zip(limbs) {
            *bytes = limb.to_le_bytes();
        }
    }
}

/// Packed numbers, as stored.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    bytes: &'a [u8],
    width: u32,
}

impl<'a> Packed<'a> {
    /// Takes `count` numbers from the input.
    pub fn take(input: &mut PageInput<'a>, count: usize, width: u32) -> Result<Self> {
        ensure(width <= WIDEST_PACKED || width == u64::BITS, "a bit width is out of range")?;
        Ok(Self { bytes: input.take((count * width as usize).div_ceil(8))?, width })
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// The number at `index`, or zero past the end.
    #[inline]
    pub fn get(self, index: usize) -> i64 {
        let bit = index * self.width as usize;
        let rest = self.bytes.get(bit / 8..).unwrap_or_default();
        let limb = match rest.first_chunk() {
            Some(limb) => u64::from_le_bytes(*limb),
            None => rest.iter().rev().fold(0, |limb, &byte| limb << 8 | u64::from(byte)),
        };
        (limb >> (bit % 8) & u64::MAX.unbounded_shr(64 - self.width)) as i64
    }

    /// The first `out.len()` numbers, each plus `base`.
    pub fn unpack(self, base: i64, out: &mut [i64]) {
        if self.width == 0 {
            return out.fill(base);
        }
        // The kernel loads whole limbs, so the last few numbers are left to `get`.
        let groups = (self.bytes.len().saturating_sub(8) / self.width as usize).min(out.len() / 8);
        let (body, tail) = out.split_at_mut(groups * 8);
        for_width!(self.width, unpack_groups(self.bytes, base, body.as_chunks_mut().0));
        for (index, value) in tail.iter_mut().enumerate() {
            *value = base.wrapping_add(self.get(groups * 8 + index));
        }
    }
}

/// The inverse of [`pack_groups`]. Each value is one unaligned 64-bit load, a shift and a mask.
#[inline(never)]
fn unpack_groups<const W: usize>(bytes: &[u8], base: i64, out: &mut [[i64; 8]]) {
    for (index, group) in out.iter_mut().enumerate() {
        let window = &bytes[index * W..][..W + 8];
        for (lane, value) in group.iter_mut().enumerate() {
            let limb = window[lane * W / 8..].first_chunk().map_or(0, |limb| u64::from_le_bytes(*limb));
            *value = base.wrapping_add((limb >> (lane * W % 8) & u64::MAX >> (64 - W)) as i64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_matches_packing_bit_by_bit() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in (0..=WIDEST_PACKED).chain([64]) {
            for count in [0, 1, 7, 8, 9, 63, 64, 65, 200] {
                let base = random.i64(..);
                let offsets: Vec<u64> = (0..count).map(|_| random.u64(..).unbounded_shr(64 - width)).collect();
                let values: Vec<i64> = offsets.iter().map(|&offset| base.wrapping_add(offset as i64)).collect();
                let mut expected = vec![0_u8; (count * width as usize).div_ceil(8)];
                for bit in 0..count * width as usize {
                    expected[bit / 8] |=
                        ((offsets[bit / width as usize] >> (bit % width as usize)) as u8 & 1) << (bit % 8);
                }
                let mut bytes = Vec::new();
                pack(&values, base, width, &mut bytes);
                assert_eq!(bytes, expected, "width {width}");

                let packed = Packed::take(&mut PageInput::new(&bytes), count, width).unwrap();
                let mut back = vec![0; count];
                packed.unpack(base, &mut back);
                assert_eq!(back, values, "width {width}");
                assert!((0..count).all(|index| packed.get(index) as u64 == offsets[index]));
            }
        }
    }
}
