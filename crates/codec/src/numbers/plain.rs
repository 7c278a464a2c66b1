//! Numbers as they are: eight little-endian bytes, or four for 32-bit floats.

use tatami_runtime::Result;

use super::bits::{self, Packed};
use super::{DecodeNumbers, NumberDecoder};
use crate::cascade::{NumberKind, Offer, SharedPieceReader, StreamSink, TrialInput};
use crate::wire::PageInput;

pub const ID: u8 = 1;

/// Starts a stream without a trial. The caller appends its values, of `bytes` each, to the pages.
#[expect(clippy::cast_possible_truncation, reason = "a number has at most eight bytes")]
pub fn start_plain(sink: &mut StreamSink, bytes: usize) {
    sink.shared.extend([ID, 8 * bytes as u8]);
}

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    let width: u8 = if trial.context.kind == NumberKind::Float32 { 32 } else { 64 };
    Ok(Some(Offer::known(1 + trial.stream.values.len() * usize::from(width / 8), move || {
        let mut sink = StreamSink::new(trial.stream.page_count());
        sink.shared.push(width);
        trial.stream.zip(&mut sink).for_each(|(page, out)| bits::pack(page, 0, width.into(), out));
        Ok(sink)
    })))
}

pub fn open(piece: &mut SharedPieceReader) -> Result<NumberDecoder> {
    NumberDecoder::new(PlainNumbers { width: piece.input.byte()?.into() })
}

struct PlainNumbers {
    width: u32,
}

impl DecodeNumbers for PlainNumbers {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        Packed::take(input, out.len(), self.width)?.unpack(0, out);
        Ok(())
    }

    fn plain_bytes(&self) -> Option<usize> {
        self.width.is_multiple_of(8).then_some(self.width as usize / 8)
    }

    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let packed = Packed::take(input, count, self.width)?;
        out.iter_mut().zip(rows).for_each(|(value, &row)| *value = packed.get(row as usize));
        Ok(())
    }
}
