//! A dictionary of numbers, for few values spread over a wide range.

use tatami_runtime::Result;

use super::frame::Frame;
use super::{Decode, Numbers, bits};
use crate::cascade::dictionary::{self, BLOCK, Entries};
use crate::cascade::{Job, Offer, Opening, Pick};
use crate::wire::{Input, damaged};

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
    let stored = Entries::open::<i64>(opening)?;
    let mut entries = vec![0; stored.count];
    for (index, block) in entries.chunks_mut(BLOCK).enumerate() {
        stored.read_block(index, |input, count| stored.reader.read(input, Pick::all(count), block))?;
    }
    Numbers::new(Dictionary { entries, codes: Numbers::open(opening)? })
}

struct Dictionary {
    entries: Vec<i64>,
    codes: Numbers,
}

impl Dictionary {
    fn read(&self, input: &mut Input, pick: Pick, out: &mut [i64]) -> Result<()> {
        self.codes.read(input, pick, out)?;
        for code in out {
            let entry = usize::try_from(code.cast_unsigned()).ok().and_then(|code| self.entries.get(code));
            *code = *entry.ok_or_else(|| damaged("a code is not in its dictionary"))?;
        }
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
