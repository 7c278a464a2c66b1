//! Dynamic pruning: feeding a collector that wants only the best rows, and skipping what cannot reach its threshold.

use tatami_runtime::Result;

use super::matcher::{CandidateRequest, MAX_BATCH_ROWS, MatchContext, Matcher};
use super::preference::update_among;
use crate::simd::{CandidateBatch, MATCHED, RowMask};

/// Takes scored rows from [`SegmentMatches::for_each_competitive`](super::SegmentMatches::for_each_competitive), and
/// says which scores are still of use.
pub trait HitSink {
    /// Takes some rows of the segment and their scores. Some may be below the threshold.
    fn accept(&mut self, rows: &[u32], scores: &[f32]) -> Result<()>;

    /// A row that scores less than this may be skipped. It must never fall. Zero asks for every row.
    fn threshold(&self) -> f32;

    /// Offers a threshold before any row is scored: at least `n` matching rows score `score_reached_by(n)` or more.
    /// That helps a sink for which any `n` rows will do, and not one that keeps, say, one row for each site.
    fn seed_threshold(&mut self, _score_reached_by: impl Fn(usize) -> f32) {}

    /// About how many rows to look at before the threshold is asked for again.
    fn batch_rows(&self) -> usize {
        MAX_BATCH_ROWS
    }
}

/// A sink, while one segment is searched.
pub(super) struct Pruner<'a, S> {
    sink: &'a mut S,
    /// How far rounding can move a score or an upper bound in this segment.
    slack: f32,
    /// The ascending rows that the sink has been given ahead of their turn.
    given: Vec<u32>,
}

impl<'a, S: HitSink> Pruner<'a, S> {
    pub(super) fn new(sink: &'a mut S, slack: f32) -> Self {
        Self { sink, slack, given: Vec::new() }
    }

    /// A row is of no use if its upper bound is less than this.
    pub(super) fn min_score(&self) -> f32 {
        self.sink.threshold() - self.slack
    }

    /// Gives the sink the batches that `scan` finds, until the slice ends or the threshold passes `max_score`, which
    /// is the most that any of their rows can score.
    pub(super) fn drain(
        &mut self,
        context: &MatchContext,
        masks: &[RowMask],
        max_score: f32,
        mut scan: impl FnMut(&CandidateRequest, &mut CandidateBatch) -> Result<u32>,
    ) -> Result<()> {
        let mut batch = None;
        let mut from = context.start;
        while from < context.end && max_score >= self.min_score() {
            context.cancel.check()?;
            let request = CandidateRequest {
                rows: from..context.end,
                min_score: self.min_score(),
                limit: self.sink.batch_rows().clamp(1, MAX_BATCH_ROWS),
                masks,
                later_terms: &[],
            };
            let batch = batch.get_or_insert_with(CandidateBatch::new);
            from = scan(&request, batch)?;
            self.give(context, batch)?;
        }
        Ok(())
    }

    /// Gives the sink the rows of `batch` that it has not had yet.
    #[inline]
    pub(super) fn give(&mut self, context: &MatchContext, batch: &mut CandidateBatch) -> Result<()> {
        if !self.given.is_empty() {
            update_among(&self.given, batch, |_| 0.0);
            batch.keep_at_least(context.level, MATCHED);
        }
        self.sink.accept(batch.rows(), &batch.scores[..batch.len])
    }

    /// Keeps these ascending rows from the sink from now on.
    pub(super) fn pass_over(&mut self, rows: &[u32]) {
        self.given.extend_from_slice(rows);
        self.given.sort();
    }
}

impl Matcher<'_> {
    /// Gives `pruner` every row that passes `masks` and may be among the best, by the strategy that suits the query.
    pub(super) fn collect(
        self,
        context: &MatchContext,
        masks: &[RowMask],
        pruner: &mut Pruner<impl HitSink>,
    ) -> Result<()> {
        if let Self::Preference(preference) = self {
            return preference.collect(context, masks, pruner);
        }
        if self.term_to_take_first(context).is_some() {
            return self.collect_rarest_first(context, masks, pruner);
        }
        self.collect_directly(context, masks, pruner)
    }

    /// [`Matcher::collect`], without taking a rare term first.
    pub(super) fn collect_directly(
        &self,
        context: &MatchContext,
        masks: &[RowMask],
        pruner: &mut Pruner<impl HitSink>,
    ) -> Result<()> {
        match self {
            Self::Boolean(boolean) if boolean.required == 0 => boolean.collect_union(context, masks, pruner),
            _ => pruner.drain(context, masks, self.max_score(), |request, out| self.scan(context, request, out)),
        }
    }
}
