//! Digests and ids in hexadecimal, as the bytes that they spell.

use tatami_runtime::Result;

use super::{DecodeStrings, StringBuffer, StringDecoder};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput, encode};
use crate::wire::{PageInput, damaged};

pub fn offer<'a>(trial: TrialInput<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    let spelt_with = |ten: u8| {
        let is_digit = |byte: &u8| (byte.wrapping_sub(b'0') < 10) | (byte.wrapping_sub(ten) < 6);
        let is_hex =
            |value: &&[u8]| value.len().is_multiple_of(2) && value.iter().fold(true, |all, byte| all & is_digit(byte));
        trial.stream.values.iter().all(is_hex)
    };
    let Some(ten) = [b'a', b'A'].into_iter().find(|&ten| trial.could_win(8.0) && spelt_with(ten)) else {
        return Ok(None);
    };
    trial.whole(|sink| {
        let bytes = const_hex::decode(trial.stream.values.concat()).map_err(tatami_runtime::Error::internal)?;
        let mut rest = bytes.as_slice();
        let halves = trial.stream.map(|value| rest.split_off(..value.len() / 2).unwrap_or_default());
        sink.shared.push(u8::from(ten == b'A'));
        encode(&halves, trial.context, sink).map(drop)
    })
}

pub fn open(piece: &mut SharedPieceReader) -> Result<StringDecoder> {
    StringDecoder::new(Hex { upper: piece.input.size(1)? == 1, bytes: StringDecoder::open(piece)? })
}

struct Hex {
    upper: bool,
    bytes: StringDecoder,
}

impl DecodeStrings for Hex {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        let bytes = self.bytes.to_text(input, pick)?;
        input.allow(2 * bytes.data.len())?;
        let start = out.data.len();
        out.data.resize(start + 2 * bytes.data.len(), 0);
        out.ends.extend(bytes.ends.iter().map(|end| start + 2 * end));
        let spell = if self.upper { const_hex::encode_to_slice_upper } else { const_hex::encode_to_slice };
        spell(&bytes.data, &mut out.data[start..]).map_err(damaged)
    }
}
