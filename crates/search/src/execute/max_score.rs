//! Ranks a union, a group that requires nothing, by MaxScore (Turtle and Flood, 1995).
//!
//! Each clause in turn leads the rows that no earlier one has. The rarest come first and hold most of the best rows, so
//! the threshold rises early, and the search ends when the remaining clauses cannot reach it together. The clauses
//! before that point are the *essential* ones.
//!
//! Each lead probes all the later clauses, which is quadratic. So where many are essential, their scores are instead
//! added up in an array, a window of rows at a time, and only the others are probed.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use tatami_runtime::Result;

use super::boolean::BooleanMatcher;
use super::matcher::{CandidateRequest, MatchContext};
use super::pruning::{HitSink, Pruner};
use crate::simd::{CandidateBatch, MATCHED, RowMask, ScratchBuffer, compact, scatter, test_64, write_set_bits};

/// How many rows are summed at a time. Their scores take 128 KiB, which fits the CPU's second cache.
const WINDOW: u32 = 1 << 15;

// The next four are rules of thumb.

/// Up to this many essential clauses lead one at a time. More are summed in windows.
const MAX_LEADS: usize = 8;
/// Summing with a low threshold scores nearly every row. So up to this many clauses lead first to raise it, as long as
/// there is no threshold at all (as under a filter), or they are short.
const MAX_SEED_CLAUSES: usize = 16;
/// Clauses are short if they have at most this many rows together.
const MAX_SEED_ROWS: u64 = 256;
/// A window sums the clauses that would be essential at this share of the minimum score, which is a few more than
/// are. With none to spare, nearly every summed row would go on to be probed for in the other clauses.
const ESSENTIAL_MARGIN: f32 = 0.85;

impl BooleanMatcher<'_> {
    /// Gives `pruner` every row of the union that passes `masks` and may be among the best.
    pub(super) fn collect_union(
        &self,
        context: &MatchContext,
        masks: &[RowMask],
        pruner: &mut Pruner<impl HitSink>,
    ) -> Result<()> {
        let mut led_rows = 0;
        for lead in 0..self.scored {
            led_rows += self.clauses[lead].max_rows();
            let max_score = self.max_score_from[lead];
            let is_seed = lead < MAX_SEED_CLAUSES && (led_rows <= MAX_SEED_ROWS || pruner.min_score() <= 0.0);
            if !is_seed && self.end_of_essential(lead, pruner.min_score()) - lead > MAX_LEADS {
                return pruner
                    .drain(context, masks, max_score, |request, out| self.scan_union(lead, context, request, out));
            }
            pruner.drain(context, masks, max_score, |request, out| self.scan_led_by(lead, context, request, out))?;
        }
        Ok(())
    }

    /// The first clause from `first` on that cannot reach `min_score` with all those after it.
    fn end_of_essential(&self, first: usize, min_score: f32) -> usize {
        first + self.max_score_from[first..self.scored].partition_point(|&max_score| max_score >= min_score)
    }

    /// Scans one window for the matching rows that have no clause before `first`.
    pub(super) fn scan_union(
        &self,
        first: usize,
        context: &MatchContext,
        request: &CandidateRequest,
        out: &mut CandidateBatch,
    ) -> Result<u32> {
        let rows = request.rows.start..request.rows.end.min(request.rows.start.saturating_add(WINDOW));
        let leads = first..self.end_of_essential(first, request.min_score * ESSENTIAL_MARGIN);
        let mut sums = ScratchBuffer::<f32>::zeroed(rows.len().next_multiple_of(64));
        let masks = self.exclusion_masks(first, request);
        for clause in &self.clauses[leads.clone()] {
            clause.for_each(context, CandidateRequest::all(rows.clone(), request.masks), |batch| {
                let sums = &mut *sums;
                let scores = &batch.scores[..batch.len];
                let first = rows.start as usize;
                scatter(batch.rows(), |row, at| sums[row - first] += scores[at]);
                Ok(())
            })?;
        }
        let min_score = (request.min_score - self.max_score_from[leads.end]).max(MATCHED);
        let sums = &sums[..rows.len().next_multiple_of(64)];
        dispatch!(context.level, simd => list_at_least(simd, sums, rows.start, min_score, out));
        // The request's own masks were applied when the leads were scanned.
        masks[request.masks.len()..].iter().for_each(|&mask| out.keep_passing_scored(context.level, mask));
        self.apply_other_clauses(leads, context, request.min_score, out)?;
        Ok(rows.end)
    }
}

/// Puts the rows whose sums reach `min_score` in `out`, with those sums as their scores.
#[inline(always)]
fn list_at_least<S: Simd>(simd: S, sums: &[f32], first_row: u32, min_score: f32, out: &mut CandidateBatch) {
    out.reserve(sums.len());
    let rows = &mut *out.rows;
    let scores = bytemuck::cast_slice_mut(&mut out.scores);
    let mut len = 0;
    for (at, sums) in (0..).step_by(64).zip(bytemuck::cast_slice::<f32, u32>(sums).as_chunks::<64>().0) {
        let passed = test_64(
            simd,
            sums,
            #[inline(always)]
            |sums| sums.bitcast::<f32x16<S>>().simd_ge(min_score),
        );
        if passed != 0 {
            write_set_bits(simd, first_row + at, passed, &mut rows[len..]);
            scores[len..len + 64].copy_from_slice(sums);
            compact(simd, scores, len, passed, len);
            len += passed.count_ones() as usize;
        }
    }
    out.len = len;
}
