//! A dictionary of numbers, for few values spread over a wide range.
#![expect(clippy::cast_possible_truncation, reason = "codes are checked against the dictionary")]

use tatami_runtime::Result;

use super::frame::FrameOfReference;
use super::{DecodeNumbers, NumberDecoder, bits};
use crate::cascade::blocks::DecodeOnce;
use crate::cascade::dictionary::{self, Entries};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput};
use crate::wire::PageInput;

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    if !trial.may_cascade() {
        return Ok(None);
    }
    // Codes have to be narrower than the values' own offsets, and than the best so far.
    let count = trial.stream.values.len();
    let best_bits = trial.to_beat * 8.0 / count as f64;
    let offset_bits = bits::width_of(FrameOfReference::around(&trial.sample.values).largest);
    let width = (1..offset_bits.min(20)).rev().find(|&width| f64::from(width) < best_bits + 0.5);
    let Some(width) = width else { return Ok(None) };
    dictionary::offer(trial, (count / 2).min(1 << width), [trial.context, trial.context.for_integers()])
}

pub fn open(piece: &mut SharedPieceReader) -> Result<NumberDecoder> {
    NumberDecoder::new(NumberDictionary {
        stored: Entries::open::<i64>(piece)?,
        codes: NumberDecoder::open(piece)?,
        table: DecodeOnce::new(),
    })
}

struct NumberDictionary {
    stored: Entries<NumberDecoder>,
    codes: NumberDecoder,
    table: DecodeOnce<Vec<i64>>,
}

impl NumberDictionary {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut [i64]) -> Result<()> {
        self.codes.read(input, pick, out)?;
        self.stored.check(out)?;
        if self.table.get().is_none() && self.stored.are_few(out.len()) {
            return out.chunks_mut(1).try_for_each(|slot| {
                self.stored.read_one(slot[0] as usize, input, |entries, block, pick| entries.read(block, pick, slot))
            });
        }
        let table = self.table.get_or_make(|| {
            let mut table = Vec::with_capacity(self.stored.len());
            self.stored.read_all(input, |entries, block, pick| {
                table.extend(entries.to_vec(block, pick)?);
                Ok(())
            })?;
            Ok(table)
        })?;
        out.iter_mut().for_each(|code| *code = table[*code as usize]);
        Ok(())
    }
}

impl DecodeNumbers for NumberDictionary {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::all(out.len()), out)
    }

    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::some(count, rows), out)
    }
}
