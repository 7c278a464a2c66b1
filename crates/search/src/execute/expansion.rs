//! The terms that a prefix or a fuzzy word stands for in one segment, and the rows that have any of them.
#![expect(clippy::cast_possible_truncation, reason = "ordinals are fewer than the 32-bit rows")]

use std::ops::Range;

use fearless_simd::dispatch;
use tatami_runtime::Result;

use super::matcher::{MAX_BATCH_ROWS, MatchContext};
use super::prefix_words::PrefixWords;
use super::reader::SegmentReader;
use super::spelling::visit_near_terms;
use crate::layout::{PostingList, PostingRows, TermInfo};
use crate::query::{TermPattern, TermRule};
use crate::simd::{ABSENT, CandidateBatch, RowMask, low_bits, scatter, write_set_bits};

/// Terms with fewer postings together than one for this many rows are united by sorting, which spares clearing and
/// ranking a bitmap of all the rows. A rule of thumb: at this density a bitmap has one row in eight limbs.
const SORTED_ONE_IN: u64 = 512;

pub(super) struct PrefixExpansion {
    pub terms: Vec<TermInfo>,
    /// Their spellings, if those were asked for.
    pub names: Vec<String>,
    /// For each term, a bit for each field that has it. Like `union`, it is empty until [`PrefixExpansion::unite`].
    pub fields: Vec<u64>,
    pub union: RowUnion,
}

/// A set of rows. Like a posting, each has an ordinal: its number among them.
pub(super) enum RowUnion {
    Sorted(Vec<u32>),
    /// `ranks` has the number of bits that are set before each limb, and then the total.
    Bitmap {
        limbs: Vec<u64>,
        ranks: Vec<u32>,
    },
}

impl PrefixExpansion {
    /// Finds the terms that `pattern` stands for, in an order that does not depend on which others there are. They are added
    /// to `words`.
    pub(super) fn new(
        reader: &SegmentReader,
        pattern: &TermPattern,
        with_names: bool,
        words: &mut PrefixWords,
    ) -> Result<Self> {
        let dictionary = reader.dictionary();
        let mut expansion =
            Self { terms: Vec::new(), names: Vec::new(), fields: Vec::new(), union: RowUnion::Sorted(Vec::new()) };
        let mut add = |term: &[u8], info| {
            expansion.terms.push(info);
            expansion.names.extend(with_names.then(|| String::from_utf8_lossy(term).into_owned()));
        };
        match pattern.rule {
            TermRule::Prefix => {
                let prefix = pattern.word.as_bytes();
                let mut is_past = false;
                for block in dictionary.first_block(prefix)?..dictionary.blocks() {
                    if is_past || !dictionary.may_start_with(block, prefix)? {
                        break;
                    }
                    dictionary.visit_block(block, |term, info| {
                        if term.starts_with(prefix) {
                            add(term, info);
                            words.add(pattern, term);
                        }
                        is_past = term > prefix && !term.starts_with(prefix);
                    })?;
                    words.check(pattern)?;
                }
            }
            TermRule::Edits(edits) => {
                reader.resources.cancel.check()?;
                visit_near_terms(reader.segment.index, dictionary, &pattern.word, edits, &mut |term, _, info| {
                    add(term.as_bytes(), info);
                    words.add(pattern, term.as_bytes());
                })?;
                words.check(pattern)?;
            }
        }
        for stem in pattern.stems.iter().filter(|stem| !pattern.fits_rule(stem)) {
            if let Some(info) = dictionary.find(stem.as_bytes())? {
                add(stem.as_bytes(), info);
            }
        }
        Ok(expansion)
    }

    /// The size of the union of terms that have `postings` together, in a file of `rows`.
    pub(super) fn union_bytes(postings: u64, rows: u32) -> u64 {
        if postings * SORTED_ONE_IN < rows.into() { 4 * postings } else { 12 * u64::from(rows.div_ceil(64)) }
    }

    /// Reads the rows of the terms. Their counts are not needed until a row is scored.
    pub(super) fn unite(&mut self, reader: &SegmentReader, context: &MatchContext) -> Result<()> {
        let postings: u64 = self.terms.iter().map(|info| u64::from(info.doc_freq)).sum();
        let is_rare = postings * SORTED_ONE_IN < context.rows.into();
        let mut rows = Vec::new();
        let mut batch = CandidateBatch::new();
        let mut limbs = vec![0; if is_rare { 0 } else { context.rows.div_ceil(64) as usize }];
        for &info in &self.terms {
            let list = reader.posting_list(info)?;
            self.fields.push(list.fields);
            match &list.rows {
                PostingRows::Dense(dense) if !is_rare => {
                    dense.mask().zip(context.level, 0, &mut limbs, |all, limb| all | limb)
                }
                _ if is_rare => read_list(&list, context, &mut batch, |batch| rows.extend_from_slice(batch.rows()))?,
                _ => read_list(&list, context, &mut batch, |batch| {
                    scatter(batch.rows(), |row, _| limbs[row / 64] |= 1 << (row % 64));
                })?,
            }
        }
        self.union = if let Some(full) = limbs.len().checked_sub(1) {
            limbs[full] &= low_bits(context.rows as usize - 64 * full);
            let mut ranks = vec![0; limbs.len() + 1];
            dispatch!(context.level, _ => {
                let mut before = 0;
                for (limb, rank) in limbs.iter().zip(&mut ranks[1..]) {
                    before += limb.count_ones();
                    *rank = before;
                }
            });
            RowUnion::Bitmap { limbs, ranks }
        } else {
            rows.sort_unstable();
            rows.dedup();
            RowUnion::Sorted(rows)
        };
        Ok(())
    }
}

/// Shows the rows of `list` within the context's slice to `visit`, with their ordinals, a batch at a time.
pub(super) fn read_list(
    list: &PostingList,
    context: &MatchContext,
    batch: &mut CandidateBatch,
    mut visit: impl FnMut(&CandidateBatch),
) -> Result<()> {
    let mut from = context.start;
    while from < context.end {
        context.cancel.check()?;
        from = list.scan(context.level, from..context.end, MAX_BATCH_ROWS, batch)?;
        visit(batch);
    }
    Ok(())
}

impl RowUnion {
    pub(super) fn len(&self) -> u32 {
        match self {
            Self::Sorted(rows) => rows.len() as u32,
            Self::Bitmap { ranks, .. } => ranks[ranks.len() - 1],
        }
    }

    pub(super) fn bitmap(&self) -> Option<RowMask<'_>> {
        match self {
            Self::Sorted(_) => None,
            Self::Bitmap { limbs, .. } => Some(RowMask::of(bytemuck::cast_slice(limbs))),
        }
    }

    /// Puts the ordinal of each of `rows`, or [`ABSENT`], in `ordinals`.
    pub(super) fn locate(&self, context: &MatchContext, rows: &[u32], ordinals: &mut [u32]) {
        let rows = rows.iter().zip(ordinals);
        match self {
            Self::Sorted(all) => {
                rows.for_each(|(row, ordinal)| *ordinal = all.binary_search(row).map_or(ABSENT, |at| at as u32))
            }
            Self::Bitmap { limbs, ranks } => dispatch!(context.level, _ => for (&row, ordinal) in rows {
                // The row's own bit comes to the top, and later rows fall off. If it is clear, the product is 0, and 0
                // less 1 wraps to `ABSENT`.
                let bits = limbs[row as usize / 64] << (63 - row % 64);
                *ordinal = ((ranks[row as usize / 64] + bits.count_ones()) * (bits >> 63) as u32).wrapping_sub(1);
            }),
        }
    }

    /// The ordinals of the rows within the context's slice.
    pub(super) fn ordinals(&self, context: &MatchContext) -> Range<usize> {
        let [start, end] = [context.start, context.end].map(|edge| match self {
            Self::Sorted(rows) => rows.partition_point(|&row| row < edge),
            Self::Bitmap { ranks, .. } => ranks[edge.div_ceil(64) as usize] as usize,
        });
        start..end
    }

    /// Puts those rows in `out`, which has room for 64 more.
    pub(super) fn list(&self, context: &MatchContext, out: &mut [u32]) {
        let ordinals = self.ordinals(context);
        match self {
            Self::Sorted(rows) => out[..ordinals.len()].copy_from_slice(&rows[ordinals]),
            Self::Bitmap { limbs, ranks } => dispatch!(context.level, simd => {
                for limb in (context.start as usize / 64..context.end.div_ceil(64) as usize).filter(|&limb| limbs[limb] != 0) {
                    write_set_bits(simd, limb as u32 * 64, limbs[limb], &mut out[ranks[limb] as usize - ordinals.start..]);
                }
            }),
        }
    }
}
