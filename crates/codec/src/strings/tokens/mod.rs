//! Strings as codes for a few thousand common pieces of up to 16 bytes: whole words, and pairs of words.
//!
//! On short strings this comes near zstd's size, or below it, yet each string decodes alone at a copy a code.
#![expect(clippy::cast_possible_truncation, reason = "codes have at most 16 bits, and lengths have been checked")]

mod token_table;
mod train;

use tatami_runtime::Result;

use self::token_table::{MAX_LENGTH, TokenTable};
use super::{DecodeStrings, StringBuffer, StringDecoder};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput, ValueStream, encode};
use crate::numbers::bits::{self, Packed};
use crate::numbers::{NumberDecoder, spans};
use crate::options::Compression;
use crate::wire::{PageInput, Put};
use crate::zstandard;

/// The first codes stand for single bytes, and are not stored.
const BYTES: usize = 256;

const MAX_CODES: usize = 1 << 16;

pub fn offer<'a>(trial: TrialInput<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    let unwanted = trial.context.compression == Compression::Fast || trial.context.read_once;
    if unwanted
        || trial.bytes < 64 << 10
        || !(3..=1024).contains(&trial.mean_length())
        || !trial.could_win(8.0)
        || trial.is_mostly_prefixes()
        || !trial.has_repeats()?
    {
        return Ok(None);
    }
    let token_table = train::train(&trial.stream.values, trial.bytes);
    let table = table_of(&token_table)?;
    trial.sampled(move |stream, sink| {
        sink.shared.extend_from_slice(&table);
        let width = code_width(token_table.tokens().len());
        let mut counts = ValueStream::with_capacity(stream.values.len());
        let mut codes = Vec::new();
        let mut pages = vec![Vec::new(); stream.page_count()];
        for (page, packed) in stream.pages().zip(&mut pages) {
            token_table.parse(page, &mut codes, &mut counts.values);
            counts.end_page();
            bits::pack(&codes, 0, width, packed);
        }
        encode(&counts, trial.context.for_new_tree(), sink)?;
        sink.pages.iter_mut().zip(pages).for_each(|(out, packed)| out.extend(packed));
        Ok(())
    })
}

fn code_width(codes: usize) -> u32 {
    bits::width_of(codes as u64 - 1)
}

/// Tokens are numbered in order of length, so it is enough to say how many there are of each.
fn table_of(token_table: &TokenTable) -> Result<Vec<u8>> {
    let tokens = &token_table.tokens()[BYTES..];
    let mut table = Vec::new();
    let mut text = Vec::new();
    for length in 2..=MAX_LENGTH {
        table.put_size(tokens.iter().filter(|token| token.len() == length).count());
    }
    tokens.iter().for_each(|token| text.extend_from_slice(&token.bytes.to_le_bytes()[..token.len()]));
    zstandard::put(&text, 3, &mut table)?;
    Ok(table)
}

pub fn open(piece: &mut SharedPieceReader) -> Result<StringDecoder> {
    let mut entries: Vec<u32> = (0..BYTES).map(|byte| entry(byte, 1)).collect();
    let mut end = BYTES;
    for length in 2..=MAX_LENGTH {
        let count = piece.input.size(MAX_CODES - entries.len())?;
        entries.extend((0..count).map(|index| entry(end + index * length, length)));
        end += count * length;
    }
    let mut table = Vec::with_capacity(end + MAX_LENGTH);
    table.extend(0..=u8::MAX);
    zstandard::take(&mut piece.input, end - BYTES, None, &mut table)?;
    table.extend([0; MAX_LENGTH]);
    let width = code_width(entries.len());
    entries.resize(1 << width, entry(0, 0));
    piece.memory += table.len() + size_of_val(entries.as_slice());
    StringDecoder::new(Tokens { table, entries, width, counts: NumberDecoder::open(piece)? })
}

fn entry(start: usize, length: usize) -> u32 {
    (start << 8 | length) as u32
}

struct Tokens {
    /// Every token, and padding for a whole-width copy of the last.
    table: Vec<u8>,
    /// For each code that the width allows, its start in the table and, in the low byte, its length.
    entries: Vec<u32>,
    width: u32,
    counts: NumberDecoder,
}

impl Tokens {
    /// Appends the text of `codes`. Each code is overwritten with where its text ends, which spares a second array.
    fn expand(&self, codes: &mut [i64], data: &mut Vec<u8>) {
        for block in codes.chunks_mut(256) {
            let mut end = data.len();
            data.resize(end + block.len() * MAX_LENGTH, 0);
            let out = data.as_mut_slice();
            for code in block {
                let entry = self.entries[*code as usize] as usize;
                out[end..end + MAX_LENGTH].copy_from_slice(&self.table[entry >> 8..(entry >> 8) + MAX_LENGTH]);
                end += entry & 0xff;
                *code = end as i64;
            }
            data.truncate(end);
        }
    }
}

impl DecodeStrings for Tokens {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        let (mut counts, total) = self.counts.lengths(input, pick.count)?;
        let packed = Packed::take(input, total, self.width)?;
        let start = out.data.len();
        // The extra first item is where the text starts, once the others say where each token ends.
        let mut codes = vec![start as i64];
        if let Some(rows) = pick.rows {
            let picked = spans(&counts, rows).map(|span| {
                codes.extend(span.clone().map(|index| packed.get(index)));
                span.len() as i64
            });
            counts = picked.collect();
        } else {
            codes.resize(1 + total, 0);
            packed.unpack(0, &mut codes[1..]);
        }
        self.expand(&mut codes[1..], &mut out.data);
        let mut used = 0;
        out.ends.extend(counts.iter().map(|&count| {
            used += count as usize;
            codes[used] as usize
        }));
        input.allow(out.data.len() - start)
    }
}
