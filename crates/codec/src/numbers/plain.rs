//! Numbers as they are: eight little-endian bytes, or four for 32-bit floats.

use tatami_runtime::Result;

use super::bits::{self, Packed};
use super::{Decode, Numbers};
use crate::cascade::{Job, Offer, Opening, Sink, Width};
use crate::wire::Input;

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    let width: u8 = if job.context.width == Width::Float32 { 32 } else { 64 };
    Ok(Some(Offer::known(1 + job.stream.values.len() * usize::from(width / 8), move || {
        let mut sink = Sink::new(job.stream.page_count());
        sink.shared.push(width);
        job.stream.zip(&mut sink).for_each(|(page, out)| bits::pack(page, 0, width.into(), out));
        Ok(sink)
    })))
}

pub fn open(opening: &mut Opening) -> Result<Numbers> {
    Numbers::new(Plain { width: opening.input.byte()?.into() })
}

struct Plain {
    width: u32,
}

impl Decode for Plain {
    fn decode(&self, input: &mut Input, out: &mut [i64]) -> Result<()> {
        Packed::take(input, out.len(), self.width)?.unpack(0, out);
        Ok(())
    }

    fn gather(&self, input: &mut Input, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let packed = Packed::take(input, count, self.width)?;
        out.iter_mut().zip(rows).for_each(|(value, &row)| *value = packed.get(row as usize));
        Ok(())
    }
}
