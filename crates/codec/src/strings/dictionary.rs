//! A dictionary of strings.
#![expect(clippy::cast_possible_truncation, reason = "codes are checked against the dictionary")]

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tatami_runtime::Result;

use super::{Decode, Strings, Text};
use crate::cascade::dictionary::{self, BLOCK, Entries};
use crate::cascade::{Job, Offer, Opening, Pick};
use crate::numbers::Numbers;
use crate::wire::{Input, ensure};

/// Entries up to this long are copied with one fixed-size move.
const WINDOW: usize = 32;

pub fn offer<'a>(job: Job<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    if job.context.read_once {
        return Ok(None);
    }
    let mut of_entries = job.context;
    of_entries.read_once = true;
    dictionary::offer(job, job.stream.values.len() * 2 / 3, [of_entries, job.context.afresh()])
}

pub fn open(opening: &mut Opening) -> Result<Strings> {
    let (stored, codes) = (Entries::open::<&[u8]>(opening)?, Numbers::open(opening)?);
    Strings::new(Dictionary { stored, codes, table: OnceLock::new(), fetched: AtomicUsize::new(0) })
}

pub struct Dictionary {
    stored: Entries<Strings>,
    codes: Numbers,
    table: OnceLock<Result<Table>>,
    /// How many entries have been read from their blocks, one by one.
    fetched: AtomicUsize,
}

/// Every entry, decoded.
struct Table {
    /// With a window of padding.
    data: Vec<u8>,
    spans: Vec<Range<u32>>,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.stored.count
    }

    pub fn to_text(&self) -> Result<Text> {
        let mut text = Text::default();
        for block in 0..self.stored.blocks() {
            self.stored
                .read_block(block, |input, count| self.stored.reader.read(input, Pick::all(count), &mut text))?;
            ensure(text.data.len() <= self.stored.limit, "a dictionary holds more than it declares")?;
        }
        Ok(text)
    }

    /// The table, unless it is not made yet and reading entries one by one has so far cost less than making it.
    fn table_for(&self, wanted: usize) -> Result<Option<&Table>> {
        if self.table.get().is_none() && self.fetched.fetch_add(wanted, Relaxed) + wanted < self.stored.blocks() {
            return Ok(None);
        }
        let table = self.table.get_or_init(|| {
            let mut text = self.to_text()?;
            let spans = text.spans_from(0).map(|span| span.start as u32..span.end as u32).collect();
            text.data.extend([0; WINDOW]);
            Ok(Table { data: text.data, spans })
        });
        table.as_ref().map(Some).map_err(Clone::clone)
    }

    fn fetch(&self, code: usize, out: &mut Text) -> Result<()> {
        let row = [(code % BLOCK) as u32];
        self.stored
            .read_block(code / BLOCK, |input, count| self.stored.reader.read(input, Pick::some(count, &row), out))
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
        let Some(table) = self.table_for(codes.len())? else {
            let start = out.data.len();
            return codes.iter().try_for_each(|&code| {
                self.fetch(code as usize, out)?;
                input.allow(out.data.len() - start)
            });
        };
        let total = codes.iter().map(|&code| table.spans[code as usize].len()).sum();
        input.allow(total)?;
        let mut end = out.data.len();
        out.data.resize(end + total + WINDOW, 0);
        let data = out.data.as_mut_slice();
        out.ends.extend(codes.iter().map(|&code| {
            let span = &table.spans[code as usize];
            let (entry, length) = (&table.data[span.start as usize..], span.len());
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
