//! FSST (Boncz, Neumann and Leis, 2020): 255 symbols of up to eight bytes, a byte each. Quick to train and to write.
//!
//! The library only compresses: its decoder trusts its input.
#![expect(clippy::cast_possible_truncation, reason = "lengths have been checked against a page's limit")]

use fsst::{Compressor, ESCAPE_CODE};
use tatami_runtime::Result;

use super::{Decode, Strings, Text};
use crate::cascade::{Job, Offer, Opening, Pick, Stream, encode};
use crate::numbers::{Numbers, spans};
use crate::wire::{Input, Put, ensure};

const SYMBOL_BYTES: usize = 8;

pub fn offer<'a>(job: Job<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    // Training takes a millisecond whatever the size. Text shrinks threefold at best, and random digits by under half.
    if job.bytes < 16 << 10 || job.mean_length() > 1024 || !job.could_win(if job.has_repeats()? { 3.0 } else { 1.85 }) {
        return Ok(None);
    }
    let training: Vec<&[u8]> = job.sample.values.iter().copied().filter(|value| !value.is_empty()).collect();
    let compressor = Compressor::train(&training);
    job.sampled(move |stream, sink| {
        let symbols = compressor.n_symbols();
        sink.shared.put_size(symbols);
        for (symbol, &length) in compressor.symbol_table().iter().zip(compressor.symbol_lengths()).take(symbols) {
            sink.shared.put_counted(&symbol.to_u64().to_le_bytes()[..length.into()]);
        }
        let mut lengths = Stream::with_capacity(stream.values.len());
        let pages: Vec<Vec<u8>> = stream.pages().map(|page| compress(&compressor, page, &mut lengths)).collect();
        encode(&lengths, job.context.afresh(), sink)?;
        sink.pages.iter_mut().zip(pages).for_each(|(out, codes)| out.extend(codes));
        Ok(())
    })
}

fn compress(compressor: &Compressor, page: &[&[u8]], lengths: &mut Stream<i64>) -> Vec<u8> {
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

pub fn open(opening: &mut Opening) -> Result<Strings> {
    let (mut symbols, mut sizes) = ([[0; SYMBOL_BYTES]; 256], [0; 256]);
    for code in 0..opening.input.size(ESCAPE_CODE.into())? {
        let size = opening.input.size(SYMBOL_BYTES)?;
        symbols[code][..size].copy_from_slice(opening.input.take(size)?);
        sizes[code] = size as u8;
    }
    opening.memory += size_of::<Fsst>();
    Strings::new(Fsst { symbols, sizes, lengths: Numbers::open(opening)? })
}

struct Fsst {
    symbols: [[u8; SYMBOL_BYTES]; 256],
    sizes: [u8; 256],
    lengths: Numbers,
}

impl Fsst {
    /// Appends the text of `codes`, and tells `reached` where it ends after each code.
    fn expand(&self, codes: &[u8], data: &mut Vec<u8>, mut reached: impl FnMut(usize)) -> Result<()> {
        let mut escaped = false;
        for block in codes.chunks(256) {
            let (start, mut end) = (data.len(), 0);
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

impl Decode for Fsst {
    fn read(&self, input: &mut Input, pick: Pick, out: &mut Text) -> Result<()> {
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
            let mut reached = vec![start; total + 1];
            let mut slots = reached[1..].iter_mut();
            self.expand(codes, &mut out.data, |end| slots.next().into_iter().for_each(|slot| *slot = end))?;
            let mut used = 0;
            out.ends.extend(lengths.iter().map(|&length| {
                used += length as usize;
                reached[used]
            }));
        }
        input.allow(out.data.len() - start)
    }
}
