//! A dictionary of numbers, for few values spread over a wide range.

use tatami_runtime::Result;

use super::{Decode, Numbers, bits};
use crate::cascade::{Job, Offer, Opening, Pick, dictionary};
use crate::wire::{Input, damaged};

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    // Codes have to be narrower than the best so far, unless they are so few that they will pack further.
    let count = job.stream.values.len();
    let best_bits = (job.to_beat * 8.0 / count as f64).max(8.0);
    let spread = bits::spread(&job.sample.values);
    let width = (0..spread.min(20)).rev().find(|&width| f64::from(width) < best_bits).unwrap_or(0);
    if !job.may_cascade() || width < 3 || job.to_beat * 8.0 < count as f64 {
        return Ok(None);
    }
    dictionary::offer(job, (count / 2).min(1 << width), job.context.integers())
}

pub fn open(opening: &mut Opening) -> Result<Numbers> {
    let (reader, mut input, count) = dictionary::open_entries::<i64>(opening)?;
    let entries = reader.to_vec(&mut input, Pick::all(count))?;
    input.finish()?;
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
