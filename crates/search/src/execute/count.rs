//! Finds every matching row without scoring: as bitmaps where many match, and by scanning where few can.

use std::ops::Range;

use fearless_simd::dispatch;
use tatami_runtime::Result;

use super::group::Group;
use super::matcher::{Ask, Context, Matcher};
use crate::vector::{Batch, Buffer, Mask, low_bits, scatter};

/// How many rows' bits are combined at a time. They fit the CPU's first cache.
const WINDOW: u32 = 1 << 17;
/// A clause that may have more than one row in this many leads faster as a bitmap.
const CROWDED: u64 = 16;

impl Matcher<'_> {
    /// How many rows match and are `allowed`.
    pub(super) fn count(&self, context: &Context, allowed: Option<Mask>) -> Result<u64> {
        let mut count = 0;
        if allowed.is_none()
            && let Some(count) = self.count_from_sizes(context)?
        {
            return Ok(count);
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

    /// The count of a whole list, or of two from their sizes and what they share.
    fn count_from_sizes(&self, context: &Context) -> Result<Option<u64>> {
        let is_list = |matcher: &Self| matches!(matcher, Self::Word(word) if word.is_whole());
        let Self::Group(Group { clauses, required, scoring, .. }) = self else {
            return Ok(is_list(self).then(|| self.most_rows()));
        };
        let [a, b] = clauses.as_slice() else { return Ok(None) };
        let (short, long) = if a.most_rows() <= b.most_rows() { (a, b) } else { (b, a) };
        if !is_list(a) || !is_list(b) || short.bitmap().is_some() {
            return Ok(None);
        }
        let either = match (required, scoring) {
            (0, 2) => a.most_rows() + b.most_rows(),
            (_, 1) => a.most_rows(),
            _ => return Ok(None),
        };
        let (bitmap, mut found, mut shared) = (long.bitmap(), Batch::new(), 0);
        short.for_each(context, Ask::all(0..context.rows, bitmap.as_slice()), |batch| {
            if bitmap.is_none() {
                long.probe(context, batch.rows(), &mut found)?;
            }
            shared += if bitmap.is_none() { found.len } else { batch.len } as u64;
            Ok(())
        })?;
        Ok(Some(either.saturating_sub(shared)))
    }

    /// The bitmap of the rows that match and are `allowed`.
    pub(super) fn matches(&self, context: &Context, allowed: Option<Mask>, out: &mut [u64]) -> Result<()> {
        let windows = windows(context.rows).zip(out.chunks_mut(WINDOW as usize / 64));
        windows.into_iter().try_for_each(|(rows, words)| self.mark_allowed(context, rows, allowed, words))
    }

    fn is_scanned(&self, context: &Context) -> bool {
        match self {
            Self::Word(_) | Self::Phrase(_) => self.bitmap().is_none(),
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
