//! Finds every matching row without scoring: with bitmaps where many match, and by scanning where few can.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};
use smallvec::SmallVec;
use tatami_runtime::{Error, Result};

use super::boolean::{BooleanMatcher, drop_matching};
use super::matcher::{CandidateRequest, MAX_BATCH_ROWS, MatchContext, Matcher};
use crate::simd::{CandidateBatch, LANES, RowMask, ScratchBuffer, load, low_bits, store, write_set_bits};

/// How many rows' bits are combined at a time. They take 16 KiB, which fits the CPU's first cache.
const WINDOW: u32 = 1 << 17;
/// A lead that may have more than one row in this many is turned into a bitmap, not scanned. It is the density at which
/// the writer stores a list as a bitmap by default.
const DENSE_ONE_IN: u64 = 16;

/// Up to this many lists are counted by looking up each one's rows in the longer ones. The look-ups grow with the
/// square of the lists, and bitmaps do not. A rule of thumb.
const MAX_COMPARED_LISTS: usize = 4;

impl Matcher<'_> {
    /// How many rows match and are `allowed`.
    pub(super) fn count(&self, context: &MatchContext, allowed: Option<RowMask>) -> Result<u64> {
        if allowed.is_none()
            && let Some(count) = self.count_from_sizes(context)?
        {
            return Ok(count.min(context.slice().len() as u64));
        }
        let mut count = 0;
        if self.is_scanned(context) {
            self.for_each(context, CandidateRequest::all(context.slice(), allowed.as_slice()), |batch| {
                count += batch.len as u64;
                Ok(())
            })?;
            return Ok(count);
        }
        for rows in windows(context) {
            let mut limbs = ScratchBuffer::zeroed(rows.len().div_ceil(64));
            let limbs = &mut limbs[..rows.len().div_ceil(64)];
            self.mark_allowed(context, rows, allowed, limbs)?;
            count += dispatch!(context.level, _ => limbs.iter().map(|limb| u64::from(limb.count_ones())).sum::<u64>());
        }
        Ok(count)
    }

    /// The count of a few whole lists, from their sizes and what they share. The longest is never read through.
    fn count_from_sizes(&self, context: &MatchContext) -> Result<Option<u64>> {
        let is_list = |matcher: &Self| matches!(matcher, Self::Term(term) if term.matches_whole_list());
        let boolean = match self {
            Self::Boolean(boolean) => boolean,
            Self::Term(term) if term.matches_whole_list() => return self.rows_in_slice(context).map(Some),
            Self::Term(term) if context.slice() == (0..context.rows) => return Ok(term.doc_freq.map(u64::from)),
            _ => return Ok(None),
        };
        if boolean.clauses.len() > MAX_COMPARED_LISTS || !boolean.clauses.iter().all(is_list) {
            return Ok(None);
        }
        let mut lists: SmallVec<[&Self; MAX_COMPARED_LISTS]> = boolean.clauses.iter().collect();
        lists.sort_unstable_by_key(|list| list.max_rows());
        // Two bitmaps are combined sooner than one's rows are looked up in the other.
        if lists[lists.len() - 2].bitmap().is_some() {
            return Ok(None);
        }
        Ok(match (boolean.required, boolean.scored, lists.len()) {
            // A union: each row counts for the longest list that has it.
            (0, scored, all) if scored == all => {
                Some((0..all).map(|at| lists[at].count_outside(context, &lists[at + 1..])).sum::<Result<u64>>()?)
            }
            // `a -b`: the rows of `a`, less those that the two share.
            (_, 1, 2) => {
                let outside = lists[0].count_outside(context, &lists[1..])?;
                let shared = lists[0].rows_in_slice(context)?.saturating_sub(outside);
                Some(boolean.clauses[0].rows_in_slice(context)?.saturating_sub(shared))
            }
            _ => None,
        })
    }

    /// How many rows of a whole list lie within the slice.
    fn rows_in_slice(&self, context: &MatchContext) -> Result<u64> {
        let Self::Term(term) = self else { return Err(Error::internal("only a term is a whole list")) };
        let before_end = if context.end == context.rows {
            term.list.info.doc_freq
        } else {
            term.list.rank(context.level, context.end)?
        };
        Ok(before_end.saturating_sub(term.list.rank(context.level, context.start)?).into())
    }

    /// How many rows of a whole list are in none of `others`.
    fn count_outside(&self, context: &MatchContext, others: &[&Self]) -> Result<u64> {
        if others.is_empty() {
            return self.rows_in_slice(context);
        }
        let masks: SmallVec<[RowMask; 1]> =
            others.iter().filter_map(|other| other.bitmap()).map(RowMask::inverted).collect();
        let mut count = 0;
        self.for_each(context, CandidateRequest::all(context.slice(), &masks), |batch| {
            drop_matching(others.iter().copied().filter(|other| other.bitmap().is_none()), context, batch)?;
            count += batch.len as u64;
            Ok(())
        })?;
        Ok(count)
    }

    /// The bitmap of the rows that match and are `allowed`.
    pub(super) fn matches(&self, context: &MatchContext, allowed: Option<RowMask>, out: &mut [u64]) -> Result<()> {
        for (rows, limbs) in windows(context).zip(out[context.start as usize / 64..].chunks_mut(WINDOW as usize / 64)) {
            let limbs = &mut limbs[..rows.len().div_ceil(64)];
            self.mark_allowed(context, rows, allowed, limbs)?;
        }
        Ok(())
    }

    /// Shows `visit` the rows that match and are `allowed`, in ascending order, a batch at a time.
    pub(super) fn for_each_row(
        &self,
        context: &MatchContext,
        allowed: Option<RowMask>,
        visit: &mut dyn FnMut(&[u32]) -> Result<()>,
    ) -> Result<()> {
        if self.is_scanned(context) {
            return self.for_each(context, CandidateRequest::all(context.slice(), allowed.as_slice()), |batch| {
                visit(batch.rows())
            });
        }
        let mut listed = ScratchBuffer::<u32>::new(MAX_BATCH_ROWS);
        for rows in windows(context) {
            let mut limbs = ScratchBuffer::zeroed(rows.len().div_ceil(64));
            let limbs = &mut limbs[..rows.len().div_ceil(64)];
            self.mark_allowed(context, rows.clone(), allowed, limbs)?;
            let mut limbs = rows.step_by(64).zip(&*limbs).filter(|&(_, &limb)| limb != 0).peekable();
            while limbs.peek().is_some() {
                let mut len = 0;
                dispatch!(context.level, simd => while len + 64 <= MAX_BATCH_ROWS && let Some((first, &limb)) = limbs.next() {
                    write_set_bits(simd, first, limb, &mut listed[len..]);
                    len += limb.count_ones() as usize;
                });
                visit(&listed[..len])?;
            }
        }
        Ok(())
    }

    /// Whether listing the rows is cheaper than combining bitmaps.
    fn is_scanned(&self, context: &MatchContext) -> bool {
        match self {
            Self::Term(_) | Self::Phrase(_) | Self::Prefix(_) | Self::Preference(_) => self.bitmap().is_none(),
            Self::Boolean(boolean) => boolean.required > 0 && boolean.max_rows * DENSE_ONE_IN < context.rows.into(),
        }
    }

    fn mark_allowed(
        &self,
        context: &MatchContext,
        rows: Range<u32>,
        allowed: Option<RowMask>,
        out: &mut [u64],
    ) -> Result<()> {
        context.cancel.check()?;
        self.mark(context, rows.clone(), allowed.as_slice(), out)?;
        if let Some(allowed) = allowed {
            allowed.zip(context.level, rows.start as usize / 64, out, |marked, allowed| marked & allowed);
        }
        let full = out.len() - 1;
        out[full] &= low_bits(rows.len() - 64 * full);
        Ok(())
    }

    /// Sets the bits of the matching `rows`, which start at a multiple of 64. Those of rows that fail `masks` may be
    /// anything.
    fn mark(&self, context: &MatchContext, rows: Range<u32>, masks: &[RowMask], out: &mut [u64]) -> Result<()> {
        if let Some(bitmap) = self.bitmap() {
            bitmap.zip(context.level, rows.start as usize / 64, out, |marked, limb| marked | limb);
            return Ok(());
        }
        match self {
            Self::Boolean(boolean) if !self.is_scanned(context) => boolean.mark(context, rows, masks, out),
            _ => self.for_each(context, CandidateRequest::all(rows.clone(), masks), |batch| {
                set_bits_of(context.level, batch, rows.start, out);
                Ok(())
            }),
        }
    }
}

impl BooleanMatcher<'_> {
    fn mark(&self, context: &MatchContext, rows: Range<u32>, masks: &[RowMask], out: &mut [u64]) -> Result<()> {
        let leads = &self.clauses[..if self.required > 0 { 1 } else { self.scored }];
        let mark_leads =
            |out: &mut [u64]| leads.iter().try_for_each(|lead| lead.mark(context, rows.clone(), masks, out));
        if self.required <= 1 && self.excluded().is_empty() {
            return mark_leads(out);
        }
        let level = context.level;
        let limb_count = out.len();
        let mut own = ScratchBuffer::zeroed(limb_count);
        let own = &mut own[..limb_count];
        mark_leads(own)?;
        let required = self.clauses[..self.required].iter().skip(1).map(|clause| (clause, false));
        for (clause, is_excluded) in required.chain(self.excluded().iter().map(|clause| (clause, true))) {
            let mut marked;
            let (mask, first) = match clause.bitmap() {
                Some(bitmap) => (bitmap, rows.start as usize / 64),
                None => {
                    marked = ScratchBuffer::zeroed(limb_count);
                    clause.mark(context, rows.clone(), masks, &mut marked[..limb_count])?;
                    (RowMask::of(bytemuck::cast_slice(&marked[..limb_count])), 0)
                }
            };
            let mask = if is_excluded { mask.inverted() } else { mask };
            mask.zip(level, first, own, |own, limb| own & limb);
        }
        RowMask::of(bytemuck::cast_slice(own)).zip(level, 0, out, |marked, limb| marked | limb);
        Ok(())
    }
}

/// Sets the bits of the batch's rows in a bitmap that starts at row `first`. It spoils the batch's other arrays.
fn set_bits_of(level: Level, batch: &mut CandidateBatch, first: u32, bitmap: &mut [u64]) {
    let words: &mut [u32] = bytemuck::cast_slice_mut(bitmap);
    let (places, bits) = (&mut *batch.ordinals, &mut *batch.input_indexes);
    dispatch!(level, simd => for at in (0..batch.len).step_by(LANES) {
        let rows = load(simd, &batch.rows, at) - first;
        store(rows >> 5, places, at);
        store(u32x16::splat(simd, 1) << (rows & 31), bits, at);
    });
    // Neighbours often share a word, and would wait for each other. So four parts of the batch go in turn.
    let quarter = batch.len / 4;
    let [places, bits] = [&*places, &*bits].map(|all| [0, 1, 2, 3].map(|part| &all[part * quarter..][..quarter]));
    for at in 0..quarter {
        for part in 0..4 {
            words[places[part][at] as usize] |= bits[part][at];
        }
    }
    for at in 4 * quarter..batch.len {
        words[batch.ordinals[at] as usize] |= batch.input_indexes[at];
    }
}

fn windows(context: &MatchContext) -> impl Iterator<Item = Range<u32>> {
    let end = context.end;
    context.slice().step_by(WINDOW as usize).map(move |start| start..end.min(start.saturating_add(WINDOW)))
}
