//! One value for the whole stream; its pages take no bytes.

use tatami_runtime::Result;

use super::{DecodeNumbers, NumberDecoder, bits};
use crate::cascade::{Offer, SharedPieceReader, TrialInput};
use crate::wire::{PageInput, Put};

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    let value = trial.stream.values.first().copied().unwrap_or(0);
    if trial.stream.values.iter().any(|&other| other != value) {
        return Ok(None);
    }
    trial.whole(|sink| {
        sink.shared.put_signed(value);
        Ok(())
    })
}

pub fn open(piece: &mut SharedPieceReader) -> Result<NumberDecoder> {
    NumberDecoder::new(Constant(piece.input.signed()?))
}

struct Constant(i64);

impl DecodeNumbers for Constant {
    fn decode(&self, _: &mut PageInput, out: &mut [i64]) -> Result<()> {
        out.fill(self.0);
        Ok(())
    }

    fn bits(&self, _: &mut PageInput, count: usize) -> Result<Vec<u8>> {
        Ok(bits::repeated(self.0, count))
    }

    fn gather(&self, input: &mut PageInput, _: usize, _: &[u32], out: &mut [i64]) -> Result<()> {
        self.decode(input, out)
    }
}
