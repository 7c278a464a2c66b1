//! Matches and scores one list: that of a term or a pair.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use tatami_runtime::Result;

use super::matcher::{Ask, Context};
use super::scoring::{Curve, FieldScoring, Scoring, add_shares};
use crate::layout::{BLOCK, Bound, Dense, LengthCodes, List, Rows, set_bits};
use crate::vector::{Batch, Buffer, LANES, MATCHED, Mask, low_bits, test_64};

#[derive(Clone)]
pub(super) struct Word<'a> {
    pub list: List<'a>,
    /// Those of the list's fields that count.
    pub fields: u64,
    pub curve: Curve,
    /// No row scores more.
    pub bound: f32,
    /// How many rows match, if the index says so.
    pub rows: Option<u32>,
}

impl<'a> Word<'a> {
    /// The word in `field`, or in any; unless the list has no row there.
    #[inline]
    pub(super) fn new(
        list: List<'a>,
        field: Option<usize>,
        idf: f32,
        scoring: Option<&Scoring>,
    ) -> Result<Option<Self>> {
        let (fields, rows, list) = match field {
            None => (list.fields, Some(list.entry.rows), list),
            Some(field) if list.fields >> field & 1 == 0 => return Ok(None),
            Some(field) => list.in_field(field).map(|(list, rows)| (1 << field, rows, list))?,
        };
        let curve = scoring.map_or(Curve::UNSCORED, |scoring| scoring.curve(idf, fields));
        Ok(Some(Self { bound: curve.at_most(list.summary.best()), list, fields, curve, rows }))
    }

    /// Whether every row of the list matches.
    pub(super) fn is_whole(&self) -> bool {
        self.fields == self.list.fields
    }

    pub(super) fn dense(&self) -> Option<&Dense<'a>> {
        match &self.list.rows {
            Rows::Dense(dense) => Some(dense),
            Rows::Sparse(_) => None,
        }
    }

    pub(super) fn reached_by(&self, rows: usize) -> f32 {
        if self.is_whole() { self.curve.at_least(self.list.summary.reached_by(rows)) } else { 0.0 }
    }

    pub(super) fn scan(&self, context: &Context, ask: &Ask, out: &mut Batch) -> Result<u32> {
        let next = self.scan_places(context, ask, out)?;
        self.score(context, out);
        if ask.floor > 0.0 || !self.is_whole() {
            out.keep_at_least(context.level, ask.floor.max(MATCHED));
        }
        Ok(next)
    }

    /// The first half of a scan: rows and places, of all the blocks whose bounds reach the floor.
    pub(super) fn scan_places(&self, context: &Context, ask: &Ask, out: &mut Batch) -> Result<u32> {
        let (level, rows, least) = (context.level, ask.rows.clone(), self.curve.least_bound(ask.floor));
        out.reserve(ask.limit + BLOCK);
        Ok(match &self.list.rows {
            Rows::Sparse(sparse) => {
                let next = dispatch!(level, simd => sparse.scan(simd, rows, least, ask.limit, out))?;
                ask.masks.iter().for_each(|&mask| out.keep_passing(level, mask));
                next
            }
            Rows::Dense(dense) => dispatch!(level, simd => self.scan_dense(simd, dense, ask, least, out)),
        })
    }

    /// If the list is a bitmap, one with at least the rows where the word scores `floor` or more.
    pub(super) fn mask_reaching(&self, floor: f32) -> Option<Mask<'a>> {
        self.dense().map(|dense| dense.mask_reaching(self.curve.least_bound(floor)))
    }

    #[inline(always)]
    fn scan_dense<S: Simd>(&self, simd: S, dense: &Dense, ask: &Ask, least: Bound, out: &mut Batch) -> u32 {
        let floor = ask.floor + ask.helpers.iter().map(|helper| helper.bound).sum::<f32>();
        let helpers = if floor > 0.0 { ask.helpers } else { &[] };
        dense.scan(
            simd,
            ask.rows.clone(),
            (dense.mask_reaching(least), ask.masks),
            ask.limit,
            out,
            #[inline(always)]
            |word| {
                let tfs = dense.bounds(simd, word);
                let promising = tfs.simd_ge(least.tf()).to_bitmask();
                if promising == 0 || helpers.is_empty() {
                    return promising;
                }
                let mut most = self.curve.each_at_most(tfs);
                for helper in helpers {
                    if let Some(dense) = helper.dense() {
                        most += helper.curve.each_at_most(dense.bounds(simd, word));
                    }
                }
                most.simd_ge(floor).to_bitmask()
            },
        )
    }

    pub(super) fn probe(&self, context: &Context, rows: &[u32], out: &mut Batch) -> Result<()> {
        self.list.locate(context.level, rows, out)?;
        self.score(context, out);
        if !self.is_whole() {
            out.keep_at_least(context.level, MATCHED);
        }
        Ok(())
    }

    /// Scores the rows of `batch`, given their places. A row that has the word only in other fields scores 0.
    pub(super) fn score(&self, context: &Context, batch: &mut Batch) {
        let (level, len) = (context.level, batch.len);
        if len == 0 || context.scoring.is_none() && self.is_whole() {
            return batch.scores[..len].fill(1.0);
        }
        batch.scores[..len].fill(0.0);
        let (mut counts, mut lengths) = (Buffer::new(len), Buffer::<f32>::new(len));
        set_bits(self.fields).for_each(|field| self.list.prefetch_counts(field, batch));
        for field in set_bits(self.fields) {
            let Some(FieldScoring { norm, lengths: codes, .. }) = context.scoring.map(|scoring| &scoring.fields[field])
            else {
                self.list.counts(level, field, batch, &mut counts);
                batch.scores[..len].iter_mut().zip(&*counts).for_each(|(tf, &count)| *tf += count as f32);
                continue;
            };
            if self.list.fields.is_power_of_two() {
                codes.gather(batch.rows(), &mut lengths);
                self.list.counts(level, field, batch, &mut counts);
            } else {
                self.list.counts(level, field, batch, &mut counts);
                dispatch!(level, simd => gather_counted(simd, codes, batch.rows(), &counts, &mut lengths));
            }
            add_shares(level, norm, &counts, &lengths, &mut batch.scores[..len.next_multiple_of(LANES)]);
        }
        self.curve.apply(level, batch);
    }
}

/// Gathers the lengths of `rows`, perhaps but for those whose count is zero, as most are in a short field.
#[inline(always)]
fn gather_counted<S: Simd>(simd: S, codes: &LengthCodes, rows: &[u32], counts: &[u32], lengths: &mut [f32]) {
    for (at, rows) in (0..).step_by(64).zip(rows.chunks(64)) {
        let counted = test_64(
            simd,
            &counts[at..],
            #[inline(always)]
            |counts| counts.simd_ne(0),
        ) & low_bits(rows.len());
        let lengths = &mut lengths[at..at + 64];
        if counted.count_ones() > 16 {
            codes.gather(rows, lengths);
        } else {
            lengths.fill(1.0);
            set_bits(counted).for_each(|at| codes.gather(&rows[at..=at], &mut lengths[at..]));
        }
    }
}
