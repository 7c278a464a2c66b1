//! Runs of equal numbers.
#![expect(clippy::cast_possible_truncation, reason = "run lengths add up to the length of a slice")]

use arrow::array::BooleanBufferBuilder;
use tatami_runtime::Result;

use super::{Decode, Numbers};
use crate::cascade::runs::{self, Hits};
use crate::cascade::{Job, Offer, Opening, Pick};
use crate::wire::Input;

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    if !job.may_cascade() || !runs::worthwhile(job.sample) {
        return Ok(None);
    }
    job.sampled(move |stream, sink| runs::write(stream, [job.context.integers(), job.context], sink))
}

pub fn open(opening: &mut Opening) -> Result<Numbers> {
    Numbers::new(Runs { lengths: Numbers::open(opening)?, values: Numbers::open(opening)? })
}

struct Runs {
    lengths: Numbers,
    values: Numbers,
}

impl Decode for Runs {
    fn decode(&self, input: &mut Input, out: &mut [i64]) -> Result<()> {
        let lengths = runs::read_lengths(&self.lengths, input, out.len())?;
        repeat(&self.values.to_vec(input, Pick::all(lengths.len()))?, &lengths, out);
        Ok(())
    }

    fn bits(&self, input: &mut Input, count: usize) -> Result<Vec<u8>> {
        let lengths = runs::read_lengths(&self.lengths, input, count)?;
        let mut bits = BooleanBufferBuilder::new(count);
        for (value, length) in self.values.to_vec(input, Pick::all(lengths.len()))?.into_iter().zip(lengths) {
            bits.append_n(length as usize, value & 1 == 1);
        }
        Ok(bits.as_slice().to_vec())
    }

    fn gather(&self, input: &mut Input, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let hits = Hits::find(&runs::read_lengths(&self.lengths, input, count)?, rows);
        repeat(&self.values.to_vec(input, hits.pick())?, &hits.repeats, out);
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
