//! A page's first value, and the difference from each value to the next.

use tatami_runtime::Result;

use super::{Decode, Numbers, bits};
use crate::cascade::{Job, Offer, Opening, Pick, Stream, encode};
use crate::wire::{Input, Put};

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    if !job.may_cascade() || !neighbours_are_close(job.sample) {
        return Ok(None);
    }
    job.sampled(move |stream, sink| {
        stream.zip(sink).for_each(|(page, out)| out.put_signed(page[0]));
        let mut deltas = Stream::with_capacity(stream.values.len());
        for page in stream.pages() {
            deltas.values.extend(page.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])));
            deltas.end_page();
        }
        encode(&deltas, job.context.integers(), sink).map(drop)
    })
}

/// Whether most steps are small beside the range. Of values in random order, under a quarter are.
pub fn neighbours_are_close(sample: &Stream<i64>) -> bool {
    let close = sample.pages().filter(|page| !page.is_empty()).map(|page| {
        let (least, greatest) = bits::bounds(page);
        let small = greatest.abs_diff(least).div_ceil(8);
        page.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) <= small).count()
    });
    3 * close.sum::<usize>() > 2 * sample.values.len()
}

pub fn open(opening: &mut Opening) -> Result<Numbers> {
    Numbers::new(Delta(Numbers::open(opening)?))
}

struct Delta(Numbers);

impl Decode for Delta {
    fn decode(&self, input: &mut Input, out: &mut [i64]) -> Result<()> {
        out[0] = input.signed()?;
        self.0.read(input, Pick::all(out.len() - 1), &mut out[1..])?;
        let mut sum = 0_i64;
        for value in out {
            sum = sum.wrapping_add(*value);
            *value = sum;
        }
        Ok(())
    }

    fn gather(&self, input: &mut Input, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let mut sum = input.signed()?;
        let deltas = self.0.to_vec(input, Pick::all(count - 1))?;
        let mut reached = 0;
        for (value, &row) in out.iter_mut().zip(rows) {
            sum = deltas[reached..row as usize].iter().fold(sum, |sum, &delta| sum.wrapping_add(delta));
            (*value, reached) = (sum, row as usize);
        }
        Ok(())
    }
}
