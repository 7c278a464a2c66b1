//! Front coding: each string as how much it shares with the start of the one before, and the rest. It suits sorted keys
//! and URLs.
#![expect(clippy::cast_possible_truncation, reason = "a shared length is checked against the string before")]

use tatami_runtime::Result;

use super::{DecodeStrings, StringBuffer, StringDecoder};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput, ValueStream, encode};
use crate::numbers::NumberDecoder;
use crate::wire::{PageInput, ensure};

/// Every so many values of a page, one shares nothing, so that reading a value never goes back further.
const RESTART: usize = 32;

pub fn offer<'a>(trial: TrialInput<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    // Each value costs a few bits here, however much it shares.
    if trial.to_beat < trial.stream.values.len() as f64 * 1.5 || shared_fraction(&trial.sample.values) <= 0.25 {
        return Ok(None);
    }
    trial.whole(|sink| {
        let count = trial.stream.values.len();
        let mut lengths = ValueStream::with_capacity(count);
        let mut rests = ValueStream::with_capacity(count);
        for page in trial.stream.pages() {
            for block in page.chunks(RESTART) {
                rests.values.push(block[0]);
                for pair in block.windows(2) {
                    let length = shared_length(pair[0], pair[1]);
                    lengths.values.push(length as i64);
                    rests.values.push(&pair[1][length..]);
                }
            }
            lengths.end_page();
            rests.end_page();
        }
        encode(&lengths, trial.context.for_new_tree(), sink)?;
        encode(&rests, trial.context, sink).map(drop)
    })
}

/// The fraction of their bytes that strings share with the start of the one before.
pub fn shared_fraction(values: &[&[u8]]) -> f64 {
    let shared: usize = values.windows(2).map(|pair| shared_length(pair[0], pair[1])).sum();
    shared as f64 / values.iter().map(|value| value.len()).sum::<usize>().max(1) as f64
}

fn shared_length(a: &[u8], b: &[u8]) -> usize {
    let limbs = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let start = 8 * limbs.take_while(|(a, b)| a == b).count();
    start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count()
}

pub fn open(piece: &mut SharedPieceReader) -> Result<StringDecoder> {
    StringDecoder::new(FrontCoded { lengths: NumberDecoder::open(piece)?, rests: StringDecoder::open(piece)? })
}

struct FrontCoded {
    /// One for each value that is not a restart.
    lengths: NumberDecoder,
    rests: StringDecoder,
}

impl DecodeStrings for FrontCoded {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        let sharers = pick.count - pick.count.div_ceil(RESTART);
        let Some(rows) = pick.rows else {
            let lengths = self.lengths.to_vec(input, Pick::all(sharers))?;
            return join(0..pick.count, &lengths, &self.rests.to_text(input, pick)?, input, out);
        };
        // A picked row needs every row back to its restart. `indexes` has where each picked row is among those.
        let restart = RESTART as u32;
        let mut needed: Vec<u32> = Vec::with_capacity(RESTART);
        let mut indexes = Vec::with_capacity(rows.len());
        for &row in rows {
            needed.extend(needed.last().map_or(0, |last| last + 1).max(row - row % restart)..=row);
            indexes.push(needed.len() - 1);
        }
        let sharing: Vec<u32> =
            needed.iter().filter(|&row| row % restart != 0).map(|row| row - row / restart - 1).collect();
        let lengths = self.lengths.to_vec(input, Pick::some(sharers, &sharing))?;
        let rests = self.rests.to_text(input, Pick::some(pick.count, &needed))?;
        let mut joined = StringBuffer::default();
        join(needed.iter().map(|&row| row as usize), &lengths, &rests, input, &mut joined)?;
        for index in indexes {
            let start = if index == 0 { 0 } else { joined.ends[index - 1] };
            out.push(&joined.data[start..joined.ends[index]]);
        }
        Ok(())
    }
}

/// Rebuilds `rows`, each of which is a restart or follows the one before.
fn join(
    rows: impl Iterator<Item = usize>,
    lengths: &[i64],
    rests: &StringBuffer,
    input: &PageInput,
    out: &mut StringBuffer,
) -> Result<()> {
    let total = lengths.iter().fold(rests.data.len(), |total, &length| total.saturating_add(length as usize));
    input.allow(total)?;
    out.data.reserve(total);
    out.ends.reserve(rests.ends.len());
    let mut lengths = lengths.iter();
    let mut before = 0;
    for (row, rest) in rows.zip(rests.values()) {
        let start = out.data.len();
        if !row.is_multiple_of(RESTART) {
            let length = lengths.next().map_or(0, |&length| length as usize);
            ensure(length <= start - before, "a prefix is longer than its string")?;
            out.data.extend_from_within(before..before + length);
        }
        out.push(rest);
        before = start;
    }
    Ok(())
}
