//! Outliers set aside, so that the rest pack narrowly or are all the same.

use std::ops::RangeInclusive;

use tatami_runtime::Result;

use super::exceptions::{self, Exceptions};
use super::{DecodeNumbers, NumberDecoder, bits};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput};
use crate::wire::PageInput;

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    if !trial.may_cascade() {
        return Ok(None);
    }
    let Some(usual) = usual_range(&trial.sample.values) else { return Ok(None) };
    trial.sampled(move |stream, sink| {
        exceptions::write(stream, |value| usual.contains(&value).then_some(value), trial.context, sink)
    })
}

/// The range that is cheapest to pack with all outside it as exceptions, if that saves an eighth.
fn usual_range(sample: &[i64]) -> Option<RangeInclusive<i64>> {
    // About what the gap before an exception takes.
    const GAP_BITS: usize = 6;
    // An odd step, so that a pattern with a period of a power of two is seen whole.
    let mut sorted: Vec<i64> = sample.iter().copied().step_by((sample.len() / 256) | 1).collect();
    sorted.sort_unstable();
    let full = bits::spread(sample) as usize;
    let mut best_cost = sorted.len() * full * 7 / 8;
    let mut best_range = None;
    for left_out in [0, 1, 2, 4, 8, 16, 32, 64].map(|share| share * sorted.len() / 256) {
        let windows = sorted.windows(sorted.len() - left_out).map(|window| (window[0], window[window.len() - 1]));
        let (low, high) = windows.min_by_key(|&(low, high)| high.abs_diff(low))?;
        let width = bits::width_of(high.abs_diff(low));
        let cost = sorted.len() * width as usize + left_out * (full + GAP_BITS);
        if cost < best_cost {
            // The width has room to spare, and unseen values most likely lie just beyond those seen.
            let room = u64::MAX.unbounded_shr(64 - width);
            let low = low.saturating_sub_unsigned((room - high.abs_diff(low)) / 2).max(sorted[0]);
            best_cost = cost;
            best_range = Some(low..=low.saturating_add_unsigned(room));
        }
    }
    best_range
}

pub fn open(piece: &mut SharedPieceReader) -> Result<NumberDecoder> {
    NumberDecoder::new(Patched { usual: NumberDecoder::open(piece)?, exceptions: Exceptions::open(piece)? })
}

struct Patched {
    usual: NumberDecoder,
    exceptions: Exceptions,
}

impl Patched {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut [i64]) -> Result<()> {
        self.usual.read(input, pick, out)?;
        self.exceptions.patch(input, pick, out)
    }
}

impl DecodeNumbers for Patched {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::all(out.len()), out)
    }

    fn bits(&self, input: &mut PageInput, count: usize) -> Result<Vec<u8>> {
        let mut bytes = self.usual.0.bits(input, count)?;
        for (index, value) in self.exceptions.read(input, count)? {
            bytes[index / 8] = bytes[index / 8] & !(1 << (index % 8)) | u8::from(value & 1 == 1) << (index % 8);
        }
        Ok(bytes)
    }

    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::some(count, rows), out)
    }
}
