//! Offsets from a page's least value, divided by their common factor, in as few bits as hold them.

use tatami_runtime::Result;

use super::bits::{self, Packed};
use super::frame::FrameOfReference;
use super::{DecodeNumbers, NumberDecoder};
use crate::cascade::{Offer, SharedPieceReader, TrialInput};
use crate::wire::PageInput;

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    trial.sampled(|stream, sink| {
        for (page, out) in stream.zip(sink) {
            let frame = FrameOfReference::around(page);
            let (offsets, base) = frame.offsets(page);
            frame.write(out);
            bits::pack(&offsets, base, bits::width_of(frame.largest), out);
        }
        Ok(())
    })
}

pub fn open(_: &mut SharedPieceReader) -> Result<NumberDecoder> {
    NumberDecoder::new(Bitpack)
}

struct Bitpack;

fn take<'a>(input: &mut PageInput<'a>, count: usize) -> Result<(FrameOfReference, Packed<'a>)> {
    let frame = FrameOfReference::read(input)?;
    Ok((frame, Packed::take(input, count, bits::width_of(frame.largest))?))
}

impl DecodeNumbers for Bitpack {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        let (frame, packed) = take(input, out.len())?;
        frame.restore(out, |base, out| packed.unpack(base, out));
        Ok(())
    }

    fn bits(&self, input: &mut PageInput, count: usize) -> Result<Vec<u8>> {
        let (frame, packed) = take(input, count)?;
        match frame.largest {
            _ if frame.is_bits() => Ok(packed.bytes().to_vec()),
            0 => Ok(bits::repeated(frame.base, count)),
            _ => Ok(bits::lowest(&(0..count).map(|index| frame.value(packed.get(index))).collect::<Vec<_>>())),
        }
    }

    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let (frame, packed) = take(input, count)?;
        out.iter_mut().zip(rows).for_each(|(value, &row)| *value = frame.value(packed.get(row as usize)));
        Ok(())
    }
}
