//! Ranks some rows of a clause before all its others: those whose title is the query, or that have a word as it was typed.
//!
//! They are listed when the clause is compiled. Mostly there are none, and the clause then runs as if nothing were preferred.

use tatami_runtime::Result;

use super::matcher::{CandidateRequest, MAX_BATCH_ROWS, MatchContext, Matcher};
use super::pruning::{HitSink, Pruner};
use crate::simd::{CandidateBatch, RowMask};

pub(super) struct PreferenceMatcher<'a> {
    /// The preferred rows of the slice, ascending. Not all need match.
    rows: Vec<u32>,
    /// What they gain.
    pub bonus: f32,
    pub rest: Matcher<'a>,
}

impl<'a> PreferenceMatcher<'a> {
    /// The matcher of `rest`, in which the rows of `first` gain `bonus`.
    pub(super) fn of(first: &Matcher, rest: Matcher<'a>, bonus: f32, context: &MatchContext) -> Result<Matcher<'a>> {
        let mut rows = Vec::new();
        first.for_each_row(&context.unscored(), None, &mut |batch| {
            rows.extend_from_slice(batch);
            Ok(())
        })?;
        Ok(if rows.is_empty() { rest } else { Matcher::Preference(Box::new(Self { rows, bonus, rest })) })
    }

    pub(super) fn scan(
        &self,
        context: &MatchContext,
        request: &CandidateRequest,
        out: &mut CandidateBatch,
    ) -> Result<u32> {
        let own = CandidateRequest { min_score: request.min_score - self.bonus, ..request.clone() };
        let next = self.rest.scan(context, &own, out)?;
        update_among(&self.rows, out, |score| score + self.bonus);
        out.keep_at_least(context.level, request.min_score);
        Ok(next)
    }

    pub(super) fn probe(&self, context: &MatchContext, rows: &[u32], out: &mut CandidateBatch) -> Result<()> {
        self.rest.probe(context, rows, out)?;
        update_among(&self.rows, out, |score| score + self.bonus);
        Ok(())
    }

    /// Scores the preferred rows first. The others are then searched without the bonus in their upper bounds.
    pub(super) fn collect(
        self,
        context: &MatchContext,
        masks: &[RowMask],
        pruner: &mut Pruner<impl HitSink>,
    ) -> Result<()> {
        let mut batch = CandidateBatch::new();
        for rows in self.rows.chunks(MAX_BATCH_ROWS) {
            context.cancel.check()?;
            self.rest.probe(context, rows, &mut batch)?;
            batch.scores[..batch.len].iter_mut().for_each(|score| *score += self.bonus);
            masks.iter().for_each(|&mask| batch.keep_passing_scored(context.level, mask));
            batch.keep_at_least(context.level, pruner.min_score());
            pruner.give(context, &mut batch)?;
        }
        if self.rest.max_score() < pruner.min_score() {
            return Ok(());
        }
        pruner.pass_over(&self.rows);
        self.rest.collect(context, masks, pruner)
    }
}

/// Changes the score of each row of `batch` that is among the ascending `rows`.
pub(super) fn update_among(rows: &[u32], batch: &mut CandidateBatch, update: impl Fn(f32) -> f32) {
    let own = &batch.rows[..batch.len];
    let (Some(first), Some(last)) = (own.first(), own.last()) else { return };
    let rows = &rows[rows.partition_point(|row| row < first)..rows.partition_point(|row| row <= last)];
    // The shorter of the two is looked up in the longer.
    if rows.len() < own.len() {
        for at in rows.chunk_by(|a, b| a == b).filter_map(|same| own.binary_search(&same[0]).ok()) {
            batch.scores[at] = update(batch.scores[at]);
        }
    } else {
        for (_, score) in own.iter().zip(&mut *batch.scores).filter(|(row, _)| rows.binary_search(row).is_ok()) {
            *score = update(*score);
        }
    }
}
