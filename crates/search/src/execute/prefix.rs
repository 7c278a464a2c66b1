//! A prefix stands for all its terms as one word, so their lists are merged into one that is then searched as any other.
#![expect(clippy::cast_possible_truncation, reason = "a cell is a 32-bit row and one of at most 64 fields")]

use fearless_simd::Level;
use tatami_runtime::{Cancel, Error, Result};
use tatami_storage::View;

use crate::Index;
use crate::layout::{Dictionary, Entry, List, ListEncoder, PADDING, Postings, set_bits};
use crate::vector::{Batch, Buffer};

/// The most terms of one file that a query's prefixes may stand for together.
pub const MAX_PREFIX_TERMS: usize = 100_000;

/// How many postings are read at a time.
const STEP: usize = 1024;

/// The terms that a prefix stands for.
pub(super) struct Expansion(pub Vec<Entry>);

pub(super) struct MergedList {
    pub bytes: Vec<u8>,
    pub entry: Entry,
}

impl Expansion {
    /// Finds the terms that start with `prefix`, and `stem`. They are taken from `room`.
    pub(super) fn new(dictionary: Dictionary, prefix: &str, stem: Option<&str>, room: &mut usize) -> Result<Self> {
        let (bytes, mut entries) = (prefix.as_bytes(), Vec::new());
        let mut is_past = false;
        for block in dictionary.first_block(bytes)?..dictionary.blocks() {
            if is_past || entries.len() > *room || !dictionary.may_start_with(block, bytes)? {
                break;
            }
            dictionary.visit_block(block, |term, entry| {
                entries.extend(term.starts_with(bytes).then_some(entry));
                is_past = term > bytes && !term.starts_with(bytes);
            })?;
        }
        if let Some(stem) = stem {
            entries.extend(dictionary.find(stem.as_bytes())?);
        }
        *room = room.checked_sub(entries.len()).ok_or_else(|| {
            Error::limit(format_args!("with {prefix}* the query stands for more than {MAX_PREFIX_TERMS} words"))
                .with_hint("make the prefix longer")
        })?;
        Ok(Self(entries))
    }

    /// One list with the rows of all the terms, and the sums of their counts.
    pub(super) fn merge(&self, index: &Index, view: &View, cancel: &Cancel) -> Result<Option<MergedList>> {
        let shape = index.layout.shape;
        // A cell is one field of one row. Where many are filled an array of all is quicker than sorting.
        let (cells, postings) = (shape.rows as usize * shape.fields, self.0.iter().map(|entry| entry.rows as usize));
        let mut counted = Vec::new();
        if postings.sum::<usize>() >= cells / 16 {
            let mut counts = vec![0u32; cells];
            self.read(index, view, cancel, |cell, count| counts[cell] = counts[cell].saturating_add(count))?;
            counted.extend(counts.into_iter().enumerate().filter(|&(_, count)| count > 0));
        } else {
            self.read(index, view, cancel, |cell, count| counted.extend((count > 0).then_some((cell, count))))?;
            counted.sort_unstable_by_key(|&(cell, _)| cell);
        }

        let lengths = (0..shape.fields).map(|field| index.length_codes(view, field)).collect::<Result<Vec<_>>>()?;
        let (mut rows, mut fields, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        for same in counted.chunk_by(|a, b| a.0 == b.0) {
            rows.push((same[0].0 / shape.fields) as u32);
            fields.push((same[0].0 % shape.fields) as u8);
            counts.push(same.iter().fold(0, |sum, &(_, count)| count.saturating_add(sum)));
        }
        let (mut encoder, mut bytes) = (ListEncoder::new(shape, index.layout.norms()), Vec::new());
        encoder.add(Postings { rows: &rows, fields: &fields, counts: &counts, positions: &[] }, |field| lengths[field]);
        let entry = encoder.finish(|field| lengths[field], &mut bytes)?;
        bytes.extend([0; PADDING]);
        Ok(entry.map(|entry| MergedList { bytes, entry }))
    }

    /// Shows each cell of each term, and the count there, to `visit`.
    fn read(&self, index: &Index, view: &View, cancel: &Cancel, mut visit: impl FnMut(usize, u32)) -> Result<()> {
        let (shape, level) = (index.layout.shape, Level::new());
        let (mut batch, mut counts) = (Batch::new(), Buffer::new(0));
        for &entry in &self.0 {
            let (list, mut from) = (List::read(view.get(entry.postings_range())?, entry, shape)?, 0);
            while from < shape.rows {
                cancel.check()?;
                from = list.scan(level, from..shape.rows, STEP, &mut batch)?;
                for field in set_bits(list.fields) {
                    list.counts(level, field, &batch, &mut counts);
                    let cells = batch.rows().iter().map(|&row| row as usize * shape.fields + field);
                    cells.zip(counts.iter()).for_each(|(cell, &count)| visit(cell, count));
                }
            }
        }
        Ok(())
    }
}
