//! Finds every matching row without scoring: as bitmaps where many match, and by scanning where few can.

use std::ops::Range;

use fearless_simd::dispatch;
use smallvec::SmallVec;
use tatami_runtime::Result;

use super::group::{Group, remove};
use super::matcher::{Ask, Context, Matcher};
use crate::vector::{Buffer, Mask, has_wide_shuffle, low_bits, scatter};

/// How many rows' bits are combined at a time. They fit the CPU's first cache.
const WINDOW: u32 = 1 << 17;
/// A clause that may have more than one row in this many leads faster as a bitmap.
const CROWDED: u64 = 16;

/// Up to this many lists are counted by looking up each one's rows in the longer ones.
const MOST_COMPARED: usize = 4;

impl Matcher<'_> {
    /// How many rows match and are `allowed`.
    pub(super) fn count(&self, context: &Context, allowed: Option<Mask>) -> Result<u64> {
        let mut count = 0;
        if allowed.is_none()
            && let Some(count) = self.count_from_sizes(context)?
        {
            return Ok(count.min(context.rows.into()));
        } else if self.is_scanned(context) {
            self.for_each(context, Ask::all(0..context.rows, allowed.as_slice()), |batch| {
                count += batch.len as u64;
                Ok(())
            })?;
            return Ok(count);
        }
        for rows in windows(context.rows) {
            let mut words = Buffer::zeroed(rows.len().div_ceil(64));
            let words = &mut words[..rows.len().div_ceil(64)];
            self.mark_allowed(context, rows, allowed, words)?;
            count += dispatch!(context.level, _ => words.iter().map(|word| u64::from(word.count_ones())).sum::<u64>());
        }
        Ok(count)
    }

    /// The count of a few whole lists, from their sizes and what they share. The longest is never read through.
    fn count_from_sizes(&self, context: &Context) -> Result<Option<u64>> {
        let is_list = |matcher: &Self| matches!(matcher, Self::Word(word) if word.is_whole());
        let group = match self {
            Self::Group(group) => group,
            Self::Word(word) => return Ok(word.rows.map(u64::from)),
            _ => return Ok(None),
        };
        // Without a wide shuffle a look-up costs more than setting a bit, and pays only for two lists.
        let most = if dispatch!(context.level, simd => has_wide_shuffle(simd)) { MOST_COMPARED } else { 2 };
        if group.clauses.len() > most || !group.clauses.iter().all(is_list) {
            return Ok(None);
        }
        let mut lists: SmallVec<[&Self; MOST_COMPARED]> = group.clauses.iter().collect();
        lists.sort_unstable_by_key(|list| list.most_rows());
        if lists[lists.len() - 2].bitmap().is_some() {
            return Ok(None);
        }
        Ok(match (group.required, group.scoring, lists.len()) {
            (0, scoring, all) if scoring == all => {
                Some((0..all).map(|at| lists[at].count_outside(context, &lists[at + 1..])).sum::<Result<u64>>()?)
            }
            (_, 1, 2) => {
                let shared = lists[0].most_rows().saturating_sub(lists[0].count_outside(context, &lists[1..])?);
                Some(group.most_rows.saturating_sub(shared))
            }
            _ => None,
        })
    }

    /// How many rows of a whole list are in none of `others`.
    fn count_outside(&self, context: &Context, others: &[&Self]) -> Result<u64> {
        if others.is_empty() {
            return Ok(self.most_rows());
        }
        let masks: SmallVec<[Mask; 1]> = others.iter().filter_map(|other| other.bitmap()).map(Mask::inverted).collect();
        let mut count = 0;
        self.for_each(context, Ask::all(0..context.rows, &masks), |batch| {
            remove(others.iter().copied().filter(|other| other.bitmap().is_none()), context, batch)?;
            count += batch.len as u64;
            Ok(())
        })?;
        Ok(count)
    }

    /// The bitmap of the rows that match and are `allowed`.
    pub(super) fn matches(&self, context: &Context, allowed: Option<Mask>, out: &mut [u64]) -> Result<()> {
        let windows = windows(context.rows).zip(out.chunks_mut(WINDOW as usize / 64));
        windows.into_iter().try_for_each(|(rows, words)| self.mark_allowed(context, rows, allowed, words))
    }

    fn is_scanned(&self, context: &Context) -> bool {
        match self {
            Self::Word(_) | Self::Phrase(_) | Self::Prefix(_) => self.bitmap().is_none(),
            Self::Group(group) => group.required > 0 && group.most_rows * CROWDED < context.rows.into(),
        }
    }

    fn mark_allowed(&self, context: &Context, rows: Range<u32>, allowed: Option<Mask>, out: &mut [u64]) -> Result<()> {
        context.cancel.check()?;
        self.mark(context, rows.clone(), allowed.as_slice(), out)?;
        if let Some(allowed) = allowed {
            allowed.zip(context.level, rows.start as usize / 64, out, |marked, allowed| marked & allowed);
        }
        let full = out.len() - 1;
        out[full] &= low_bits(rows.len() - 64 * full);
        Ok(())
    }

    /// Sets the bits of the matching `rows`, which start at a word. Those of rows that fail `masks` may be anything.
    fn mark(&self, context: &Context, rows: Range<u32>, masks: &[Mask], out: &mut [u64]) -> Result<()> {
        if let Some(bitmap) = self.bitmap() {
            bitmap.zip(context.level, rows.start as usize / 64, out, |marked, word| marked | word);
            return Ok(());
        }
        match self {
            Self::Group(group) if !self.is_scanned(context) => group.mark(context, rows, masks, out),
            _ => self.for_each(context, Ask::all(rows.clone(), masks), |batch| {
                let first = rows.start as usize;
                scatter(batch.rows(), |row, _| out[(row - first) / 64] |= 1 << (row % 64));
                Ok(())
            }),
        }
    }
}

impl Group<'_> {
    fn mark(&self, context: &Context, rows: Range<u32>, masks: &[Mask], out: &mut [u64]) -> Result<()> {
        let leads = &self.clauses[..if self.required > 0 { 1 } else { self.scoring }];
        let mark_leads =
            |out: &mut [u64]| leads.iter().try_for_each(|lead| lead.mark(context, rows.clone(), masks, out));
        if self.required <= 1 && self.excluded().is_empty() {
            return mark_leads(out);
        }
        let (level, words) = (context.level, out.len());
        let mut own = Buffer::zeroed(words);
        let own = &mut own[..words];
        mark_leads(own)?;
        let required = self.clauses[..self.required].iter().skip(1).map(|clause| (clause, false));
        for (clause, is_excluded) in required.chain(self.excluded().iter().map(|clause| (clause, true))) {
            let mut marked;
            let (mask, first) = match clause.bitmap() {
                Some(bitmap) => (bitmap, rows.start as usize / 64),
                None => {
                    marked = Buffer::zeroed(words);
                    clause.mark(context, rows.clone(), masks, &mut marked[..words])?;
                    (Mask::of(bytemuck::cast_slice(&marked[..words])), 0)
                }
            };
            (if is_excluded { mask.inverted() } else { mask }).zip(level, first, own, |own, word| own & word);
        }
        Mask::of(bytemuck::cast_slice(own)).zip(level, 0, out, |marked, word| marked | word);
        Ok(())
    }
}

fn windows(rows: u32) -> impl Iterator<Item = Range<u32>> {
    (0..rows).step_by(WINDOW as usize).map(move |start| start..rows.min(start.saturating_add(WINDOW)))
}
