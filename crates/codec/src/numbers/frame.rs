//! A page's frame of reference: every value is `base + step * offset`, with offsets from zero up.

use std::borrow::Cow;

use tatami_runtime::Result;

use super::bits;
use crate::wire::{PageInput, Put};

#[derive(Clone, Copy)]
pub struct FrameOfReference {
    pub base: i64,
    step: u64,
    /// The greatest offset.
    pub largest: u64,
}

impl FrameOfReference {
    /// The tightest frame around a page, which has at least one value.
    pub fn around(page: &[i64]) -> Self {
        let (base, greatest) = bits::bounds(page);
        let range = greatest.abs_diff(base);
        // The greatest common divisor of the offsets, by Euclid's algorithm. It mostly reaches 1 within a few values.
        let mut step = range.max(1);
        for value in page {
            if step == 1 {
                break;
            }
            let mut rest = value.abs_diff(base) % step;
            while rest != 0 {
                (step, rest) = (rest, step % rest);
            }
        }
        Self { base, step, largest: range / step }
    }

    /// Some numbers, and what to take from each to get the page's offsets. With a step of 1 they are the page itself,
    /// which spares a copy.
    pub fn offsets(self, page: &[i64]) -> (Cow<'_, [i64]>, i64) {
        if self.step == 1 {
            return (page.into(), self.base);
        }
        (page.iter().map(|value| (value.abs_diff(self.base) / self.step).cast_signed()).collect(), 0)
    }

    pub fn write(self, out: &mut Vec<u8>) {
        out.put_signed(self.base);
        out.put_varint(self.step);
        out.put_varint(self.largest);
    }

    pub fn read(input: &mut PageInput) -> Result<Self> {
        Ok(Self { base: input.signed()?, step: input.varint()?, largest: input.varint()? })
    }

    /// Whether the values are their offsets, of one bit.
    pub fn is_bits(self) -> bool {
        (self.base, self.step, self.largest) == (0, 1, 1)
    }

    pub fn value(self, offset: i64) -> i64 {
        self.base.wrapping_add(offset.wrapping_mul(self.step.cast_signed()))
    }

    /// Fills `out` with values, given a way to fill it with offsets plus a constant.
    pub fn restore(self, out: &mut [i64], unpack: impl FnOnce(i64, &mut [i64])) {
        if self.step == 1 {
            return unpack(self.base, out);
        }
        unpack(0, out);
        out.iter_mut().for_each(|offset| *offset = self.value(*offset));
    }
}
