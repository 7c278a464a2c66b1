//! FSST (Boncz, Neumann and Leis, 2020): 255 symbols of up to eight bytes, a byte each. Quick to train and to write.
//!
//! The library only compresses: its decoder trusts its input.
#![expect(clippy::cast_possible_truncation, reason = "lengths have been checked against a page's limit")]

use fsst::{Compressor, ESCAPE_CODE};
use tatami_runtime::Result;

use super::{DecodeStrings, StringBuffer, StringDecoder};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput, ValueStream, encode};
use crate::numbers::{NumberDecoder, spans};
use crate::wire::{PageInput, Put, ensure};

const SYMBOL_BYTES: usize = 8;

pub fn offer<'a>(trial: TrialInput<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    // Training takes a millisecond whatever the size. Text shrinks threefold at best, and random digits by under half.
    if trial.bytes < 16 << 10
        || trial.mean_length() > 1024
        || !trial.could_win(if trial.has_repeats()? { 3.0 } else { 1.85 })
    {
        return Ok(None);
    }
    let training: Vec<&[u8]> = trial.sample.values.iter().copied().filter(|value| !value.is_empty()).collect();
    let compressor = Compressor::train(&training);
    trial.sampled(move |stream, sink| {
        let symbols = compressor.n_symbols();
        sink.shared.put_size(symbols);
        for (symbol, &length) in compressor.symbol_table().iter().zip(compressor.symbol_lengths()).take(symbols) {
            sink.shared.put_counted(&symbol.to_u64().to_le_bytes()[..length.into()]);
        }
        let mut lengths = ValueStream::with_capacity(stream.values.len());
        let pages: Vec<Vec<u8>> = stream.pages().map(|page| compress(&compressor, page, &mut lengths)).collect();
        encode(&lengths, trial.context.for_new_tree(), sink)?;
        sink.pages.iter_mut().zip(pages).for_each(|(out, codes)| out.extend(codes));
        Ok(())
    })
}

fn compress(compressor: &Compressor, page: &[&[u8]], lengths: &mut ValueStream<i64>) -> Vec<u8> {
    let mut codes = Vec::new();
    for value in page {
        codes.reserve(2 * value.len() + SYMBOL_BYTES);
        // SAFETY: at worst every byte is escaped, which doubles it, and there is room for that. The call gives the
        // number of bytes that it wrote.
        let length = unsafe {
            let length = compressor.compress_into(value, codes.spare_capacity_mut());
            codes.set_len(codes.len() + length);
            length
        };
        lengths.values.push(length as i64);
    }
    lengths.end_page();
    codes
}

pub fn open(piece: &mut SharedPieceReader) -> Result<StringDecoder> {
    let mut symbols = [[0; SYMBOL_BYTES]; 256];
    let mut sizes = [0; 256];
    for code in 0..piece.input.size(ESCAPE_CODE.into())? {
        let size = piece.input.size(SYMBOL_BYTES)?;
        symbols[code][..size].copy_from_slice(piece.input.take(size)?);
        sizes[code] = size as u8;
    }
    piece.memory += size_of::<Fsst>();
    StringDecoder::new(Fsst { symbols, sizes, lengths: NumberDecoder::open(piece)? })
}

struct Fsst {
    symbols: [[u8; SYMBOL_BYTES]; 256],
    sizes: [u8; 256],
    lengths: NumberDecoder,
}

impl Fsst {
    /// Appends the text of `codes`, and tells `reached` where it ends after each code.
    fn expand(&self, codes: &[u8], data: &mut Vec<u8>, mut reached: impl FnMut(usize)) -> Result<()> {
        let mut escaped = false;
        for block in codes.chunks(256) {
            let start = data.len();
            let mut end = 0;
            let mut buffer = [0; 257 * SYMBOL_BYTES];
            for &code in block {
                let symbol = if escaped { u64::from(code).to_le_bytes() } else { self.symbols[usize::from(code)] };
                buffer[end..][..SYMBOL_BYTES].copy_from_slice(&symbol);
                end += if escaped { 1 } else { self.sizes[usize::from(code)].into() };
                escaped = !escaped && code == ESCAPE_CODE;
                reached(start + end);
            }
            data.extend_from_slice(&buffer[..end]);
        }
        ensure(!escaped, "a string ends in an escape")
    }
}

impl DecodeStrings for Fsst {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        // Escapes can make a page's codes twice its text.
        let limit = input.limit;
        input.limit = 2 * limit;
        let (lengths, total) = self.lengths.lengths(input, pick.count)?;
        input.limit = limit;
        let codes = input.take(total)?;
        let start = out.data.len();
        if let Some(rows) = pick.rows {
            for span in spans(&lengths, rows) {
                self.expand(&codes[span], &mut out.data, |_| ())?;
                out.end_value();
            }
        } else {
            // The whole page is expanded at once. Where the text stood after each code then gives each string's end.
            let mut reached = vec![start; total + 1];
            let mut slots = reached[1..].iter_mut();
            self.expand(codes, &mut out.data, |end| {
                if let Some(slot) = slots.next() {
                    *slot = end;
                }
            })?;
            let mut used = 0;
            out.ends.extend(lengths.iter().map(|&length| {
                used += length as usize;
                reached[used]
            }));
        }
        input.allow(out.data.len() - start)
    }
}
