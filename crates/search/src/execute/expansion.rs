//! The terms that a prefix stands for in one file, and the rows that have any of them.
#![expect(clippy::cast_possible_truncation, reason = "places are fewer than the 32-bit rows")]

use fearless_simd::dispatch;
use tatami_runtime::{Error, Result};

use super::matcher::{Context, LARGEST_STEP};
use super::part::Part;
use crate::layout::{Dictionary, Entry, List, Rows};
use crate::vector::{ABSENT, Batch, Mask, low_bits, scatter, write_set_bits};

/// The most terms of one file that a query's prefixes may stand for together.
pub const MAX_PREFIX_TERMS: usize = 100_000;
/// Terms with fewer postings than one for this many rows are united sooner by sorting than in a bitmap.
const RARE: u64 = 512;

pub(super) struct Expansion {
    pub entries: Vec<Entry>,
    /// For each entry, the fields that have its term. Like `union`, it is empty until [`Expansion::unite`].
    pub fields: Vec<u64>,
    pub union: Union,
}

/// A set of rows, in which each has a *place*: its number among them.
pub(super) enum Union {
    Sorted(Vec<u32>),
    /// With the number of bits before each word, and then the total.
    Bitmap {
        words: Vec<u64>,
        ranks: Vec<u32>,
    },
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
        Ok(Self { entries, fields: Vec::new(), union: Union::Sorted(Vec::new()) })
    }

    /// The size of the union of terms that have `postings` together, in a file of `rows`.
    pub(super) fn union_bytes(postings: u64, rows: u32) -> u64 {
        if postings * RARE < rows.into() { 4 * postings } else { 12 * u64::from(rows.div_ceil(64)) }
    }

    /// Reads the rows of the terms. Their counts are not needed until a row is scored.
    pub(super) fn unite(&mut self, part: &Part, context: &Context) -> Result<()> {
        let postings: u64 = self.entries.iter().map(|entry| u64::from(entry.rows)).sum();
        let is_rare = postings * RARE < context.rows.into();
        let (mut rows, mut batch) = (Vec::new(), Batch::new());
        let mut words = vec![0; if is_rare { 0 } else { context.rows.div_ceil(64) as usize }];
        for &entry in &self.entries {
            let list = part.list(entry)?;
            self.fields.push(list.fields);
            match &list.rows {
                Rows::Dense(dense) if !is_rare => {
                    dense.mask().zip(context.level, 0, &mut words, |all, word| all | word)
                }
                _ if is_rare => read_list(&list, context, &mut batch, |batch| rows.extend_from_slice(batch.rows()))?,
                _ => read_list(&list, context, &mut batch, |batch| {
                    scatter(batch.rows(), |row, _| words[row / 64] |= 1 << (row % 64));
                })?,
            }
        }
        self.union = if let Some(full) = words.len().checked_sub(1) {
            words[full] &= low_bits(context.rows as usize - 64 * full);
            let mut ranks = vec![0; words.len() + 1];
            dispatch!(context.level, _ => {
                let mut before = 0;
                for (word, rank) in words.iter().zip(&mut ranks[1..]) {
                    before += word.count_ones();
                    *rank = before;
                }
            });
            Union::Bitmap { words, ranks }
        } else {
            rows.sort_unstable();
            rows.dedup();
            Union::Sorted(rows)
        };
        Ok(())
    }
}

/// Shows all the rows of `list` to `visit`, with their places, a batch at a time.
pub(super) fn read_list(
    list: &List,
    context: &Context,
    batch: &mut Batch,
    mut visit: impl FnMut(&Batch),
) -> Result<()> {
    let mut from = 0;
    while from < context.rows {
        context.cancel.check()?;
        from = list.scan(context.level, from..context.rows, LARGEST_STEP, batch)?;
        visit(batch);
    }
    Ok(())
}

impl Union {
    pub(super) fn len(&self) -> u32 {
        match self {
            Self::Sorted(rows) => rows.len() as u32,
            Self::Bitmap { ranks, .. } => ranks[ranks.len() - 1],
        }
    }

    pub(super) fn bitmap(&self) -> Option<Mask<'_>> {
        match self {
            Self::Sorted(_) => None,
            Self::Bitmap { words, .. } => Some(Mask::of(bytemuck::cast_slice(words))),
        }
    }

    /// Puts the place of each of `rows`, or [`ABSENT`], in `places`.
    pub(super) fn locate(&self, context: &Context, rows: &[u32], places: &mut [u32]) {
        let rows = rows.iter().zip(places);
        match self {
            Self::Sorted(all) => {
                rows.for_each(|(row, place)| *place = all.binary_search(row).map_or(ABSENT, |at| at as u32))
            }
            Self::Bitmap { words, ranks } => dispatch!(context.level, _ => for (&row, place) in rows {
                // The row's own bit comes to the top, and later rows fall off.
                let bits = words[row as usize / 64] << (63 - row % 64);
                *place = ((ranks[row as usize / 64] + bits.count_ones()) * (bits >> 63) as u32).wrapping_sub(1);
            }),
        }
    }

    /// Puts all the rows in `out`, which has room for 64 more.
    pub(super) fn list(&self, context: &Context, out: &mut [u32]) {
        match self {
            Self::Sorted(rows) => out[..rows.len()].copy_from_slice(rows),
            Self::Bitmap { words, ranks } => dispatch!(context.level, simd => {
                for (word, (&bits, &rank)) in words.iter().zip(ranks).enumerate().filter(|(_, (bits, _))| **bits != 0) {
                    write_set_bits(simd, word as u32 * 64, bits, &mut out[rank as usize..]);
                }
            }),
        }
    }
}
