//! A prefix stands for all its terms as one word, so their lists are merged into one that is then searched as any other.
#![expect(clippy::cast_possible_truncation, reason = "a cell is a 32-bit row and one of at most 64 fields")]

use fearless_simd::Level;
use tatami_runtime::{Cancel, Error, Result};
use tatami_storage::View;

use super::matcher::LARGEST_STEP;
use crate::Index;
use crate::layout::{Dictionary, Entry, List, ListEncoder, PADDING, Postings, damaged, set_bits};
use crate::vector::{Batch, Buffer};

/// The most terms of one file that a query's prefixes may stand for together.
pub const MAX_PREFIX_TERMS: usize = 100_000;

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
        let lengths = (0..shape.fields).map(|field| index.length_codes(view, field)).collect::<Result<Vec<_>>>()?;
        let (mut encoder, mut bytes) = (ListEncoder::new(shape, index.layout.norms()), Vec::new());
        let mut add = |row: u32, field: usize, count: u32| {
            let postings = Postings { rows: &[row], fields: &[field as u8], counts: &[count], positions: &[] };
            encoder.add(postings, |field| lengths[field]);
        };
        // A cell is one field of one row. Where many are filled, an array of all is quicker than sorting.
        let (cells, postings) = (shape.rows as usize * shape.fields, self.0.iter().map(|entry| entry.rows as usize));
        if postings.sum::<usize>() >= cells / 16 {
            let mut counts = vec![0u32; cells];
            self.read(index, view, cancel, |row, field, count| {
                let sum = &mut counts[row as usize * shape.fields + field];
                *sum = sum.saturating_add(count);
            })?;
            for (row, counts) in (0..shape.rows).zip(counts.chunks(shape.fields)) {
                counts
                    .iter()
                    .enumerate()
                    .filter(|(_, count)| **count > 0)
                    .for_each(|(field, &count)| add(row, field, count));
            }
        } else {
            let mut filled = Vec::new();
            self.read(index, view, cancel, |row, field, count| {
                filled.extend((count > 0).then_some((u64::from(row) << 8 | field as u64, count)));
            })?;
            filled.sort_by_key(|&(cell, _)| cell);
            for same in filled.chunk_by(|a, b| a.0 == b.0) {
                let (cell, sum) = (same[0].0, same.iter().fold(0, |sum, &(_, count)| count.saturating_add(sum)));
                add((cell >> 8) as u32, usize::from(cell as u8), sum);
            }
        }
        let entry = encoder.finish(|field| lengths[field], &mut bytes)?;
        bytes.extend([0; PADDING]);
        Ok(entry.map(|entry| MergedList { bytes, entry }))
    }

    /// Shows each row and field of each term, and the count there, to `visit`.
    fn read(&self, index: &Index, view: &View, cancel: &Cancel, mut visit: impl FnMut(u32, usize, u32)) -> Result<()> {
        let (shape, level) = (index.layout.shape, Level::new());
        let (mut batch, mut counts) = (Batch::new(), Buffer::new(0));
        for &entry in &self.0 {
            let list = List::read(view.get(entry.postings_range())?, entry, shape)?;
            let (mut from, mut unread) = (0, entry.rows as usize);
            while from < shape.rows {
                cancel.check()?;
                from = list.scan(level, from..shape.rows, LARGEST_STEP, &mut batch)?;
                unread = unread.checked_sub(batch.len).ok_or_else(|| damaged("a list's rows"))?;
                for field in set_bits(list.fields) {
                    list.counts(level, field, &batch, &mut counts);
                    batch.rows().iter().zip(&*counts).for_each(|(&row, &count)| visit(row, field, count));
                }
            }
        }
        Ok(())
    }
}
