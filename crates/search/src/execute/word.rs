//! Matches and scores one list: that of a term, a pair or a prefix.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use tatami_runtime::Result;

use super::matcher::{Ask, Context};
use super::scoring::{Curve, Scoring};
use crate::layout::{BLOCK, Bound, Dense, List, Rows, set_bits};
use crate::vector::{Batch, Buffer, LANES, MATCHED, load, low_bits};

#[derive(Clone)]
pub(super) struct Word<'a> {
    pub list: List<'a>,
    /// Those of the list's fields that count.
    pub fields: u64,
    pub curve: Curve,
    /// No row scores more.
    pub bound: f32,
}

impl<'a> Word<'a> {
    /// The word in `fields`, unless it is in none of them.
    #[inline]
    pub(super) fn new(list: List<'a>, fields: u64, idf: f32, scoring: Option<&Scoring>) -> Option<Self> {
        let fields = fields & list.fields;
        let curve = scoring.map_or(Curve::UNSCORED, |scoring| scoring.curve(idf, fields));
        (fields != 0).then(|| Self { bound: curve.at_most(list.summary.best()), list, fields, curve })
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
        let (level, rows, least) = (context.level, ask.rows.clone(), self.curve.least_bound(ask.floor));
        out.reserve(ask.limit + BLOCK);
        let next = match &self.list.rows {
            Rows::Sparse(sparse) => {
                let next = dispatch!(level, simd => sparse.scan(simd, rows, least, ask.limit, out))?;
                ask.masks.iter().for_each(|&mask| out.keep_passing(level, mask));
                next
            }
            Rows::Dense(dense) => dispatch!(level, simd => self.scan_dense(simd, dense, ask, least, out)),
        };
        self.score(context, out);
        if ask.floor > 0.0 || !self.is_whole() {
            out.keep_at_least(level, ask.floor.max(MATCHED));
        }
        Ok(next)
    }

    #[inline(always)]
    fn scan_dense<S: Simd>(&self, simd: S, dense: &Dense, ask: &Ask, least: Bound, out: &mut Batch) -> u32 {
        let floor = ask.floor + ask.helpers.iter().map(|helper| helper.bound).sum::<f32>();
        let helpers = if floor > 0.0 { ask.helpers } else { &[] };
        dense.scan(
            simd,
            ask.rows.clone(),
            ask.masks,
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
    fn score(&self, context: &Context, batch: &mut Batch) {
        let (level, len) = (context.level, batch.len);
        if len == 0 || context.scoring.is_none() && self.is_whole() {
            return batch.scores[..len].fill(1.0);
        }
        batch.scores[..len].fill(0.0);
        let (mut counts, mut lengths) = (Buffer::new(len), Buffer::<f32>::new(len));
        for field in set_bits(self.fields) {
            self.list.counts(level, field, batch, &mut counts);
            match context.scoring {
                Some(scoring) => dispatch!(level, simd => add_tfs(simd, scoring, field, &counts, &mut lengths, batch)),
                None => batch.scores[..len].iter_mut().zip(&*counts).for_each(|(tf, &count)| *tf += count as f32),
            }
        }
        self.curve.apply(level, batch);
    }
}

/// Adds one field's share of `tf` to the batch's scores.
#[inline(always)]
fn add_tfs<S: Simd>(simd: S, scoring: &Scoring, field: usize, counts: &[u32], lengths: &mut [f32], batch: &mut Batch) {
    let (field, rows, tfs) = (&scoring.fields[field], &batch.rows[..batch.len], &mut *batch.scores);
    // Lengths are far apart in memory. They get a loop of their own so that many loads are under way at once.
    for at in (0..rows.len()).step_by(LANES) {
        if load(simd, counts, at).simd_ne(0).to_bitmask() & low_bits(rows.len() - at) != 0 {
            field.lengths.gather(&rows[at..rows.len().min(at + LANES)], &mut lengths[at..]);
        } else {
            lengths[at..at + LANES].fill(1.0);
        }
    }
    for at in (0..rows.len()).step_by(LANES) {
        let (tfs, counts) = (&mut tfs[at..at + LANES], load(simd, counts, at).to_float::<f32x16<S>>());
        let divisors = f32x16::from_slice(simd, &lengths[at..at + LANES]) * field.norm.slope + field.norm.base;
        (f32x16::from_slice(simd, tfs) + counts * field.norm.weight / divisors).store_slice(tfs);
    }
}
