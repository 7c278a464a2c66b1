//! Lengths, then each byte in only as many bits as the bytes in use need. It suits random text, such as base64.
#![expect(clippy::cast_possible_truncation, reason = "an alphabet has at most 256 bytes")]

use tatami_runtime::Result;

use super::plain::write_lengths;
use super::{DecodeStrings, StringBuffer, StringDecoder};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput};
use crate::numbers::bits::{self, Packed};
use crate::numbers::{NumberDecoder, spans};
use crate::wire::{PageInput, Put, ensure};

/// Bytes are packed and unpacked this many at a time: a multiple of eight, so that each lot ends on a byte.
const LOT: usize = 1024;

pub fn offer<'a>(trial: TrialInput<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    let pays =
        |alphabet: &[u8]| (2..=128).contains(&alphabet.len()) && trial.could_win(8.0 / f64::from(width(alphabet)));
    if !trial.could_win(2.5) || !pays(&alphabet_of(&trial.sample.values)) {
        return Ok(None);
    }
    let alphabet = alphabet_of(&trial.stream.values);
    let mut indices = [0; 256];
    alphabet.iter().enumerate().for_each(|(index, &byte)| indices[usize::from(byte)] = index as i64);
    trial.sampled(move |stream, sink| {
        sink.shared.put_counted(&alphabet);
        write_lengths(stream, trial.context, sink)?;
        let mut codes = Vec::with_capacity(LOT);
        for (page, out) in stream.zip(sink) {
            for lot in page.concat().chunks(LOT) {
                codes.clear();
                codes.extend(lot.iter().map(|&byte| indices[usize::from(byte)]));
                bits::pack(&codes, 0, width(&alphabet), out);
            }
        }
        Ok(())
    })
}

fn alphabet_of(values: &[&[u8]]) -> Vec<u8> {
    let mut seen = [false; 256];
    values.iter().for_each(|value| value.iter().for_each(|&byte| seen[usize::from(byte)] = true));
    (0..=u8::MAX).filter(|&byte| seen[usize::from(byte)]).collect()
}

fn width(alphabet: &[u8]) -> u32 {
    bits::width_of(alphabet.len() as u64 - 1)
}

pub fn open(piece: &mut SharedPieceReader) -> Result<StringDecoder> {
    let alphabet = piece.input.counted()?;
    ensure((2..=256).contains(&alphabet.len()), "an alphabet has the wrong size")?;
    let bytes = std::array::from_fn(|index| *alphabet.get(index).unwrap_or(&alphabet[0]));
    StringDecoder::new(Alphabet { bytes, width: width(alphabet), lengths: NumberDecoder::open(piece)? })
}

struct Alphabet {
    bytes: [u8; 256],
    width: u32,
    lengths: NumberDecoder,
}

impl DecodeStrings for Alphabet {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        let (lengths, total) = self.lengths.lengths(input, pick.count)?;
        let byte = |code: i64| self.bytes[usize::from(code as u8)];
        if let Some(rows) = pick.rows {
            let packed = Packed::take(input, total, self.width)?;
            for span in spans(&lengths, rows) {
                out.data.extend(span.map(|index| byte(packed.get(index))));
                out.end_value();
            }
            return Ok(());
        }
        out.end_values(out.data.len(), &lengths);
        let mut codes = [0; LOT];
        for start in (0..total).step_by(LOT) {
            let codes = &mut codes[..LOT.min(total - start)];
            Packed::take(input, codes.len(), self.width)?.unpack(0, codes);
            out.data.extend(codes.iter().map(|&code| byte(code)));
        }
        Ok(())
    }
}
