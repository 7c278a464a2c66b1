//! One value for the whole stream; its pages take no bytes.

use tatami_runtime::Result;

use super::{Decode, Numbers, bits};
use crate::cascade::{Job, Offer, Opening};
use crate::wire::{Input, Put};

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    let value = job.stream.values.first().copied().unwrap_or(0);
    if job.stream.values.iter().any(|&other| other != value) {
        return Ok(None);
    }
    job.whole(|sink| {
        sink.shared.put_signed(value);
        Ok(())
    })
}

pub fn open(opening: &mut Opening) -> Result<Numbers> {
    Numbers::new(Constant(opening.input.signed()?))
}

struct Constant(i64);

impl Decode for Constant {
    fn decode(&self, _: &mut Input, out: &mut [i64]) -> Result<()> {
        out.fill(self.0);
        Ok(())
    }

    fn bits(&self, _: &mut Input, count: usize) -> Result<Vec<u8>> {
        Ok(bits::repeated(self.0, count))
    }

    fn gather(&self, input: &mut Input, _: usize, _: &[u32], out: &mut [i64]) -> Result<()> {
        self.decode(input, out)
    }
}
