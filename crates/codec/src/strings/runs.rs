//! Runs of equal strings.

use tatami_runtime::Result;

use super::{Decode, Strings, Text};
use crate::cascade::runs::{self, Hits};
use crate::cascade::{Job, Offer, Opening, Pick};
use crate::numbers::Numbers;
use crate::wire::Input;

pub fn offer<'a>(job: Job<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    // Below this a dictionary has won, and the runs are in its codes, where predicates can still use it.
    let has_small_dictionary = job.to_beat < job.stream.values.len() as f64 / 2.0;
    if has_small_dictionary || !runs::worthwhile(job.sample) {
        return Ok(None);
    }
    job.whole(|sink| runs::write(job.stream, [job.context.afresh(), job.context], sink))
}

pub fn open(opening: &mut Opening) -> Result<Strings> {
    Strings::new(Runs { lengths: Numbers::open(opening)?, values: Strings::open(opening)? })
}

struct Runs {
    lengths: Numbers,
    values: Strings,
}

impl Decode for Runs {
    fn read(&self, input: &mut Input, pick: Pick, out: &mut Text) -> Result<()> {
        let lengths = runs::read_lengths(&self.lengths, input, pick.count)?;
        let (values, repeats) = match pick.rows {
            None => (self.values.to_text(input, Pick::all(lengths.len()))?, lengths),
            Some(rows) => {
                let hits = Hits::find(&lengths, rows);
                (self.values.to_text(input, hits.pick())?, hits.repeats)
            }
        };
        let total: i64 = values.values().zip(&repeats).map(|(value, repeats)| value.len() as i64 * repeats).sum();
        let total = usize::try_from(total).unwrap_or(usize::MAX);
        input.allow(total)?;
        out.data.reserve(total);
        for (value, repeats) in values.values().zip(repeats) {
            (0..repeats).for_each(|_| out.push(value));
        }
        Ok(())
    }
}
