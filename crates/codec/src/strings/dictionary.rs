//! A dictionary of strings.
#![expect(clippy::cast_possible_truncation, reason = "codes are checked against the dictionary")]

use std::ops::Range;

use tatami_runtime::Result;

use super::{Decode, Strings, Text};
use crate::cascade::{Job, Offer, Opening, Pick, dictionary};
use crate::numbers::Numbers;
use crate::wire::{Input, ensure};

/// Entries up to this long are copied with one fixed-size move.
const WINDOW: usize = 32;

pub fn offer<'a>(job: Job<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    if job.context.read_once {
        return Ok(None);
    }
    dictionary::offer(job, job.stream.values.len() * 2 / 3, job.context.afresh())
}

pub fn open(opening: &mut Opening) -> Result<Strings> {
    let (reader, mut input, count) = dictionary::open_entries::<&[u8]>(opening)?;
    let text = reader.to_text(&mut input, Pick::all(count))?;
    input.finish()?;
    let spans = text.spans_from(0).map(|span| span.start as u32..span.end as u32).collect();
    let mut data = text.data;
    data.extend([0; WINDOW]);
    Strings::new(Dictionary { data, spans, codes: Numbers::open(opening)? })
}

pub struct Dictionary {
    /// The entries, and a window of padding.
    data: Vec<u8>,
    spans: Vec<Range<u32>>,
    codes: Numbers,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn entries(&self) -> Text {
        let ends = self.spans.iter().map(|span| span.end as usize).collect();
        Text { data: self.data[..self.data.len() - WINDOW].to_vec(), ends }
    }

    /// The picked codes of a page, each below [`len`](Self::len).
    pub fn codes(&self, input: &mut Input, pick: Pick) -> Result<Vec<i64>> {
        let codes = self.codes.to_vec(input, pick)?;
        let last = self.len() as i64 - 1;
        let outside = codes.iter().fold(0, |signs, &code| signs | code | last.wrapping_sub(code));
        ensure(outside >= 0, "a code is not in its dictionary")?;
        Ok(codes)
    }
}

impl Decode for Dictionary {
    fn read(&self, input: &mut Input, pick: Pick, out: &mut Text) -> Result<()> {
        let codes = self.codes(input, pick)?;
        let total = codes.iter().map(|&code| self.spans[code as usize].len()).sum();
        input.allow(total)?;
        let mut end = out.data.len();
        out.data.resize(end + total + WINDOW, 0);
        let data = out.data.as_mut_slice();
        out.ends.extend(codes.iter().map(|&code| {
            let span = &self.spans[code as usize];
            let (entry, length) = (&self.data[span.start as usize..], span.len());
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

    fn as_dictionary(&self) -> Option<&Dictionary> {
        Some(self)
    }
}
