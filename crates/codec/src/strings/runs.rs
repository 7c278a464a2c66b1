//! Runs of equal strings.

use tatami_runtime::Result;

use super::{DecodeStrings, StringBuffer, StringDecoder};
use crate::cascade::runs::{self, PickedRuns};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput};
use crate::numbers::NumberDecoder;
use crate::wire::PageInput;

pub fn offer<'a>(trial: TrialInput<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    // Below this a dictionary has won, and the runs are in its codes, where predicates can still use it.
    let has_small_dictionary = trial.to_beat < trial.stream.values.len() as f64 / 2.0;
    if has_small_dictionary || !runs::worthwhile(trial.sample) {
        return Ok(None);
    }
    trial.whole(|sink| runs::write(trial.stream, [trial.context.for_new_tree(), trial.context], sink))
}

pub fn open(piece: &mut SharedPieceReader) -> Result<StringDecoder> {
    StringDecoder::new(StringRuns { lengths: NumberDecoder::open(piece)?, values: StringDecoder::open(piece)? })
}

struct StringRuns {
    lengths: NumberDecoder,
    values: StringDecoder,
}

impl DecodeStrings for StringRuns {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        let lengths = self.lengths.run_lengths(input, pick.count)?;
        let (values, repeats) = match pick.rows {
            None => (self.values.to_text(input, Pick::all(lengths.len()))?, lengths),
            Some(rows) => {
                let picked = PickedRuns::find(&lengths, rows);
                (self.values.to_text(input, picked.pick())?, picked.repeats)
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
