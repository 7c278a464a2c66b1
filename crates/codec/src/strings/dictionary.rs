//! A dictionary of strings.
#![expect(clippy::cast_possible_truncation, reason = "codes are checked against the dictionary")]

use std::ops::Range;

use tatami_runtime::Result;

use super::{DecodeStrings, StringBuffer, StringDecoder};
use crate::cascade::blocks::DecodeOnce;
use crate::cascade::dictionary::{self, Entries};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput};
use crate::numbers::NumberDecoder;
use crate::wire::{PageInput, ensure};

/// Entries up to this long are copied with one fixed-size move.
const WINDOW: usize = 32;

pub fn offer<'a>(trial: TrialInput<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    if trial.context.read_once {
        return Ok(None);
    }
    // The entries are decoded once and kept, so for them size is what counts.
    let mut of_entries = trial.context;
    of_entries.read_once = true;
    dictionary::offer(trial, trial.stream.values.len() * 2 / 3, [of_entries, trial.context.for_new_tree()])
}

pub fn open(piece: &mut SharedPieceReader) -> Result<StringDecoder> {
    let stored = Entries::open::<&[u8]>(piece)?;
    let codes = NumberDecoder::open(piece)?;
    StringDecoder::new(StringDictionary { stored, codes, table: DecodeOnce::new() })
}

pub struct StringDictionary {
    stored: Entries<StringDecoder>,
    codes: NumberDecoder,
    table: DecodeOnce<DecodedEntries>,
}

/// Every entry, decoded.
struct DecodedEntries {
    /// With a window of padding.
    data: Vec<u8>,
    spans: Vec<Range<u32>>,
}

impl StringDictionary {
    pub fn len(&self) -> usize {
        self.stored.len()
    }

    /// Every entry. `page` is any of the chunk's.
    pub fn to_text(&self, page: &PageInput) -> Result<StringBuffer> {
        let mut text = StringBuffer::default();
        self.stored.read_all(page, |entries, block, pick| {
            entries.read(block, pick, &mut text)?;
            ensure(text.data.len() <= self.stored.limit, "a dictionary holds more than it declares")
        })?;
        Ok(text)
    }

    /// The picked codes of a page, each below [`len`](Self::len).
    pub fn codes(&self, input: &mut PageInput, pick: Pick) -> Result<Vec<i64>> {
        let codes = self.codes.to_vec(input, pick)?;
        self.stored.check(&codes)?;
        Ok(codes)
    }
}

impl DecodeStrings for StringDictionary {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        let codes = self.codes(input, pick)?;
        if self.table.get().is_none() && self.stored.are_few(codes.len()) {
            let start = out.data.len();
            return codes.iter().try_for_each(|&code| {
                self.stored.read_one(code as usize, input, |entries, block, pick| entries.read(block, pick, out))?;
                input.allow(out.data.len() - start)
            });
        }
        let table = self.table.get_or_make(|| {
            let mut text = self.to_text(input)?;
            let spans = text.spans_from(0).map(|span| span.start as u32..span.end as u32).collect();
            text.data.extend([0; WINDOW]);
            Ok(DecodedEntries { data: text.data, spans })
        })?;
        let total = codes.iter().map(|&code| table.spans[code as usize].len()).sum();
        input.allow(total)?;
        let mut end = out.data.len();
        out.data.resize(end + total + WINDOW, 0);
        let data = out.data.as_mut_slice();
        out.ends.extend(codes.iter().map(|&code| {
            let span = &table.spans[code as usize];
            let entry = &table.data[span.start as usize..];
            let length = span.len();
            match (data[end..].first_chunk_mut::<WINDOW>(), entry.first_chunk()) {
                (Some(window), Some(entry)) if length <= WINDOW => *window = *entry,
                _ => data[end..][..length].copy_from_slice(&entry[..length]),
            }
            end += length;
            end
        }));
        out.data.truncate(end);
        Ok(())
    }

    fn as_dictionary(&self) -> Option<&StringDictionary> {
        Some(self)
    }
}
