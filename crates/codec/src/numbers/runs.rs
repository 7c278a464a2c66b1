//! Runs of equal numbers.
#![expect(clippy::cast_possible_truncation, reason = "run lengths add up to the length of a slice")]

use arrow::array::BooleanBufferBuilder;
use tatami_runtime::Result;

use super::{DecodeNumbers, NumberDecoder};
use crate::cascade::runs::{self, PickedRuns};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput};
use crate::wire::PageInput;

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    if !trial.may_cascade() || !runs::worthwhile(trial.sample) {
        return Ok(None);
    }
    trial.sampled(move |stream, sink| runs::write(stream, [trial.context.for_integers(), trial.context], sink))
}

pub fn open(piece: &mut SharedPieceReader) -> Result<NumberDecoder> {
    NumberDecoder::new(NumberRuns { lengths: NumberDecoder::open(piece)?, values: NumberDecoder::open(piece)? })
}

struct NumberRuns {
    lengths: NumberDecoder,
    values: NumberDecoder,
}

impl DecodeNumbers for NumberRuns {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        let lengths = self.lengths.run_lengths(input, out.len())?;
        repeat(&self.values.to_vec(input, Pick::all(lengths.len()))?, &lengths, out);
        Ok(())
    }

    fn bits(&self, input: &mut PageInput, count: usize) -> Result<Vec<u8>> {
        let lengths = self.lengths.run_lengths(input, count)?;
        let mut bits = BooleanBufferBuilder::new(count);
        for (value, length) in self.values.to_vec(input, Pick::all(lengths.len()))?.into_iter().zip(lengths) {
            bits.append_n(length as usize, value & 1 == 1);
        }
        Ok(bits.as_slice().to_vec())
    }

    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let picked = PickedRuns::find(&self.lengths.run_lengths(input, count)?, rows);
        repeat(&self.values.to_vec(input, picked.pick())?, &picked.repeats, out);
        Ok(())
    }
}

fn repeat(values: &[i64], lengths: &[i64], out: &mut [i64]) {
    let mut start = 0;
    for (&value, &length) in values.iter().zip(lengths) {
        // A short run writes too much, for the next to overwrite: that is quicker than a loop of unknown length.
        match out[start..].first_chunk_mut::<8>() {
            Some(window) if length <= 8 => window.fill(value),
            _ => out[start..][..length as usize].fill(value),
        }
        start += length as usize;
    }
}
