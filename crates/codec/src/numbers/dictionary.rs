//! A dictionary of numbers, for few values spread over a wide range.
#![expect(clippy::cast_possible_truncation, reason = "codes are checked against the dictionary")]

use tatami_runtime::Result;

use super::frame::Frame;
use super::{Decode, Numbers, bits};
use crate::cascade::blocks::Decoded;
use crate::cascade::dictionary::{self, Entries};
use crate::cascade::{Job, Offer, Opening, Pick};
use crate::wire::Input;

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    // Codes have to be narrower than the values' own offsets, and than the best so far.
    let count = job.stream.values.len();
    let best_bits = job.to_beat * 8.0 / count as f64;
    let offset_bits = bits::width_of(Frame::around(&job.sample.values).largest);
    let width = (1..offset_bits.min(20)).rev().find(|&width| f64::from(width) < best_bits + 0.5);
    let Some(width) = width.filter(|_| job.may_cascade()) else { return Ok(None) };
    dictionary::offer(job, (count / 2).min(1 << width), [job.context, job.context.integers()])
}

pub fn open(opening: &mut Opening) -> Result<Numbers> {
    Numbers::new(Dictionary {
        stored: Entries::open::<i64>(opening)?,
        codes: Numbers::open(opening)?,
        table: Decoded::new(),
    })
}

struct Dictionary {
    stored: Entries<Numbers>,
    codes: Numbers,
    table: Decoded<Vec<i64>>,
}

impl Dictionary {
    fn read(&self, input: &mut Input, pick: Pick, out: &mut [i64]) -> Result<()> {
        self.codes.read(input, pick, out)?;
        self.stored.check(out)?;
        if self.table.get().is_none() && self.stored.are_few(out.len()) {
            return out.chunks_mut(1).try_for_each(|slot| {
                self.stored.read_one(slot[0] as usize, input, |entries, block, pick| entries.read(block, pick, slot))
            });
        }
        let table = self.table.get_or_make(|| {
            let mut table = Vec::with_capacity(self.stored.len());
            self.stored
                .read_all(input, |entries, block, pick| entries.to_vec(block, pick).map(|more| table.extend(more)))?;
            Ok(table)
        })?;
        out.iter_mut().for_each(|code| *code = table[*code as usize]);
        Ok(())
    }
}

impl Decode for Dictionary {
    fn decode(&self, input: &mut Input, out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::all(out.len()), out)
    }

    fn gather(&self, input: &mut Input, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::some(count, rows), out)
    }
}
