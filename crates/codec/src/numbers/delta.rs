//! A page's first value, and the difference from each value to the next.

use tatami_runtime::Result;

use super::{DecodeNumbers, NumberDecoder, bits};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput, ValueStream, encode};
use crate::wire::{PageInput, Put};

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    if !trial.may_cascade() || !neighbours_are_close(trial.sample) {
        return Ok(None);
    }
    trial.sampled(move |stream, sink| {
        stream.zip(sink).for_each(|(page, out)| out.put_signed(page[0]));
        let mut deltas = ValueStream::with_capacity(stream.values.len());
        for page in stream.pages() {
            deltas.values.extend(page.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])));
            deltas.end_page();
        }
        encode(&deltas, trial.context.for_integers(), sink).map(drop)
    })
}

/// Whether most steps are small beside the range. Of values in random order, under a quarter are.
pub fn neighbours_are_close(sample: &ValueStream<i64>) -> bool {
    let close = sample.pages().filter(|page| !page.is_empty()).map(|page| {
        let (least, greatest) = bits::bounds(page);
        let small = greatest.abs_diff(least).div_ceil(8);
        page.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) <= small).count()
    });
    3 * close.sum::<usize>() > 2 * sample.values.len()
}

pub fn open(piece: &mut SharedPieceReader) -> Result<NumberDecoder> {
    NumberDecoder::new(Delta(NumberDecoder::open(piece)?))
}

struct Delta(NumberDecoder);

impl DecodeNumbers for Delta {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        out[0] = input.signed()?;
        self.0.read(input, Pick::all(out.len() - 1), &mut out[1..])?;
        let mut sum = 0_i64;
        for value in out {
            sum = sum.wrapping_add(*value);
            *value = sum;
        }
        Ok(())
    }

    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let mut sum = input.signed()?;
        let deltas = self.0.to_vec(input, Pick::all(count - 1))?;
        let mut reached = 0;
        for (value, &row) in out.iter_mut().zip(rows) {
            sum = deltas[reached..row as usize].iter().fold(sum, |sum, &delta| sum.wrapping_add(delta));
            *value = sum;
            reached = row as usize;
        }
        Ok(())
    }
}
