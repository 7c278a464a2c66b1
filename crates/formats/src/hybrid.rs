//! Parquet's hybrid of runs and bit-packing, in which levels and dictionary keys are stored.
//!
//! The `parquet` crate keeps its own encoder and decoder private. Each run starts with a varint: its lowest bit says
//! whether the rest counts groups of eight packed values, or repeats of one value.

use tatami_runtime::{Error, Result, varint};

/// The format packs values in groups of this many.
const GROUP: usize = 8;

/// Appends `values` of `width` bits each.
pub(crate) fn write_packed(values: &[u32], width: u32, out: &mut Vec<u8>) {
    if values.is_empty() {
        return;
    }
    let groups = values.len().div_ceil(GROUP);
    varint::write(out, (groups as u64) << 1 | 1);
    let end = out.len() + groups * width as usize;
    let mut pending = 0u64;
    let mut pending_bits = 0;
    for &value in values {
        pending |= u64::from(value) << pending_bits;
        pending_bits += width;
        if pending_bits >= 32 {
            out.extend_from_slice(&pending.to_le_bytes()[..4]);
            pending >>= 32;
            pending_bits -= 32;
        }
    }
    out.extend(pending.to_le_bytes());
    out.resize(end, 0);
}

/// Reads values one at a time.
pub(crate) struct HybridDecoder {
    bytes: Vec<u8>,
    width: usize,
    /// Where the next run starts.
    position: usize,
    /// How many values the current run still has.
    left: usize,
    run: HybridRun,
}

enum HybridRun {
    Repeated(u32),
    /// The place of the next value, in bits.
    Packed(usize),
}

impl HybridDecoder {
    /// For values of `width` bits.
    pub fn new(bytes: Vec<u8>, width: u32) -> Result<Self> {
        if width > u32::BITS {
            return Err(damaged());
        }
        Ok(Self { bytes, width: width as usize, position: 0, left: 0, run: HybridRun::Repeated(0) })
    }

    pub fn next(&mut self) -> Result<u32> {
        while self.left == 0 {
            self.start_run().ok_or_else(damaged)?;
        }
        self.left -= 1;
        match self.run {
            HybridRun::Repeated(value) => Ok(value),
            HybridRun::Packed(bit) => {
                self.run = HybridRun::Packed(bit + self.width);
                self.value_at(bit).ok_or_else(damaged)
            }
        }
    }

    fn start_run(&mut self) -> Option<()> {
        let mut rest = self.bytes.get(self.position..)?;
        let header = u32::try_from(varint::read(&mut rest)?).ok()? as usize;
        self.position = self.bytes.len() - rest.len();
        let count = header >> 1;
        if header & 1 == 1 {
            self.run = HybridRun::Packed(self.position * 8);
            self.left = count * GROUP;
            self.position += count * self.width;
        } else {
            self.run = HybridRun::Repeated(self.value_at(self.position * 8)?);
            self.left = count;
            self.position += self.width.div_ceil(8);
        }
        Some(())
    }

    fn value_at(&self, bit: usize) -> Option<u32> {
        let bytes = self.bytes.get(bit / 8..(bit + self.width).div_ceil(8))?;
        let word = bytes.iter().rev().fold(0u64, |word, &byte| word << 8 | u64::from(byte));
        u32::try_from((word >> (bit % 8)) & ((1 << self.width) - 1)).ok()
    }
}

fn damaged() -> Error {
    Error::input("a page's levels or keys are damaged")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_packing_is_that_of_the_specification() {
        let mut packed = Vec::new();
        write_packed(&[0, 1, 2, 3, 4, 5, 6, 7], 3, &mut packed);
        assert_eq!(packed, [3, 0b1000_1000, 0b1100_0110, 0b1111_1010]);
    }

    #[test]
    fn packed_values_and_runs_come_back_at_every_width() {
        let mut random = fastrand::Rng::with_seed(4);
        for width in 1..=32u32 {
            let mut values: Vec<u32> = (0..random.usize(1..100)).map(|_| random.u32(..) >> (32 - width)).collect();
            let mut bytes = vec![3 << 1];
            bytes.extend(&values[0].to_le_bytes()[..width.div_ceil(8) as usize]);
            write_packed(&values, width, &mut bytes);
            values.splice(0..0, [values[0]; 3]);
            let mut decoder = HybridDecoder::new(bytes, width).unwrap();
            assert!(values.iter().all(|&value| decoder.next().unwrap() == value), "{width}");
            assert!((0..GROUP).any(|_| decoder.next().is_err()));
        }
    }
}
