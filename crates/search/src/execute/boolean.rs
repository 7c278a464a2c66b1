//! Matches required, optional and excluded clauses together.
//!
//! One clause is the *lead*: it is scanned for candidates, and the others are probed for those in turn. After each, the
//! rows are dropped that cannot reach the minimum score even with the best scores of the remaining clauses.

use std::ops::Range;

use smallvec::SmallVec;
use tatami_runtime::Result;

use super::matcher::{CandidateRequest, MatchContext, Matcher};
use super::term::TermMatcher;
use crate::simd::{CandidateBatch, MATCHED, RowMask};

/// Two sparse terms are intersected before either is scored, unless the lead must score this share of its best. Beyond
/// that, its scores rule out more rows than the second list would. A rule of thumb.
const INTERSECT_FIRST_BELOW: f32 = 0.5;

pub(super) struct BooleanMatcher<'a> {
    /// The required ones, then the optional ones, then the excluded ones. At least one is not excluded.
    pub clauses: Vec<Matcher<'a>>,
    /// How many are required.
    pub required: usize,
    /// How many are not excluded, and so add to the score.
    pub scored: usize,
    /// At index `i`, the most that the scored clauses from `i` on can add together. The last item is 0.
    pub max_score_from: SmallVec<[f32; 8]>,
    /// An upper bound on how many rows match.
    pub max_rows: u64,
}

impl<'a> BooleanMatcher<'a> {
    /// The matcher of these clauses, of which the first `required` are required and the first `scored` are not
    /// excluded. `None` if no row can match.
    pub(super) fn of(mut clauses: Vec<Matcher<'a>>, required: usize, scored: usize) -> Option<Matcher<'a>> {
        if scored == 0 {
            return None;
        }
        if clauses.len() == 1 {
            return clauses.pop();
        }
        // One optional clause is as good as required, and leads faster.
        let required = if scored == 1 { 1 } else { required };
        let mut max_score_from = SmallVec::from_elem(0.0, scored + 1);
        for at in (0..scored).rev() {
            max_score_from[at] = max_score_from[at + 1] + clauses[at].max_score();
        }
        let leads = if required > 0 { 1 } else { scored };
        let max_rows = clauses[..leads].iter().map(Matcher::max_rows).sum();
        Some(Matcher::Boolean(Self { clauses, required, scored, max_score_from, max_rows }))
    }

    pub(super) fn excluded(&self) -> &[Matcher<'a>] {
        &self.clauses[self.scored..]
    }

    pub(super) fn score_reached_by(&self, rows: usize) -> f32 {
        // Only a clause whose every row matches the whole can vouch for a score.
        let enough = match self.required {
            _ if !self.excluded().is_empty() => 0,
            0 => self.scored,
            required => usize::from(required == 1),
        };
        self.clauses[..enough].iter().map(|clause| clause.score_reached_by(rows)).fold(0.0, f32::max)
    }

    pub(super) fn scan(
        &self,
        context: &MatchContext,
        request: &CandidateRequest,
        out: &mut CandidateBatch,
    ) -> Result<u32> {
        if self.required > 0 {
            self.scan_led_by(0, context, request, out)
        } else {
            self.scan_union(0, context, request, out)
        }
    }

    /// Scans the matching rows that have clause `lead` and none before it.
    pub(super) fn scan_led_by(
        &self,
        lead: usize,
        context: &MatchContext,
        request: &CandidateRequest,
        out: &mut CandidateBatch,
    ) -> Result<u32> {
        // What a clause must score for a row to reach the minimum, if all the others score their best.
        let needed_from = |at: usize| request.min_score - (self.max_score_from[lead] - self.clauses[at].max_score());
        // An optional clause is as good as required once the others cannot reach the minimum without it.
        let is_required = |at: usize| at < self.required || needed_from(at) > 0.0;
        // Later clauses that have bitmaps rule rows out while the lead is scanned, before anything is scored.
        let mut masks = self.exclusion_masks(lead, request);
        let mut later_terms = SmallVec::<[&TermMatcher; 8]>::new();
        for (at, clause) in self.clauses[..self.scored].iter().enumerate().skip(lead + 1) {
            if let Matcher::Term(term) = clause
                && let Some(mask) = term.mask_reaching(needed_from(at))
            {
                if is_required(at) {
                    masks.push(mask);
                }
                if context.scoring.is_some() {
                    later_terms.push(term);
                }
            } else if let Matcher::Prefix(prefix) = clause
                && is_required(at)
            {
                masks.extend(prefix.bitmap());
            }
        }
        let own = CandidateRequest {
            min_score: request.min_score - self.max_score_from[lead + 1],
            masks: &masks,
            later_terms: &later_terms,
            ..request.clone()
        };
        match &self.clauses[lead..self.scored] {
            // Two sparse lists share few rows, and finding those costs less than scoring all of the lead's.
            [Matcher::Term(first), Matcher::Term(second), ..]
                if context.scoring.is_some()
                    && first.matches_whole_list()
                    && second.dense().is_none()
                    && is_required(lead + 1)
                    && own.min_score < first.max_score * INTERSECT_FIRST_BELOW =>
            {
                let next = first.scan_ordinals(context, &own, out)?;
                let mut found = CandidateBatch::new();
                second.probe(context, out.rows(), &mut found)?;
                out.keep_found_ordinals(&found);
                first.score(context, out);
                out.scores[..out.len].iter_mut().zip(&*found.scores).for_each(|(sum, score)| *sum += score);
                out.keep_at_least(context.level, request.min_score - self.max_score_from[lead + 2]);
                self.apply_other_clauses(lead..lead + 2, context, request.min_score, out)?;
                Ok(next)
            }
            _ => {
                let next = self.clauses[lead].scan(context, &own, out)?;
                self.apply_other_clauses(lead..lead + 1, context, request.min_score, out)?;
                Ok(next)
            }
        }
    }

    /// The clauses that a row must lack: the excluded ones, and the earlier leads, which have given their rows already.
    fn exclusions(&self, lead: usize) -> impl Iterator<Item = &Matcher<'a>> {
        self.excluded().iter().chain(&self.clauses[..lead])
    }

    /// The request's masks, followed by one for each of the [exclusions](Self::exclusions) that has a bitmap.
    pub(super) fn exclusion_masks<'m>(
        &'m self,
        lead: usize,
        request: &CandidateRequest<'m>,
    ) -> SmallVec<[RowMask<'m>; 8]> {
        let mut masks = SmallVec::from_slice(request.masks);
        masks.extend(self.exclusions(lead).filter_map(Matcher::bitmap).map(RowMask::inverted));
        masks
    }

    /// Applies the other clauses to rows that were listed by `leads`, and that have passed every bitmap already.
    pub(super) fn apply_other_clauses(
        &self,
        leads: Range<usize>,
        context: &MatchContext,
        min_score: f32,
        batch: &mut CandidateBatch,
    ) -> Result<()> {
        let is_needed =
            |&at: &usize| context.scoring.is_some() || at < self.required && self.clauses[at].bitmap().is_none();
        self.add_scores((leads.end..self.scored).filter(is_needed), context, min_score, batch)?;
        drop_matching(self.exclusions(leads.start).filter(|clause| clause.bitmap().is_none()), context, batch)
    }

    /// Like [`Matcher::probe`], but a row that scores less than `min_score` may be left out.
    pub(super) fn probe(
        &self,
        context: &MatchContext,
        rows: &[u32],
        min_score: f32,
        out: &mut CandidateBatch,
    ) -> Result<()> {
        out.start_from(rows);
        let needed = if context.scoring.is_some() || self.required == 0 { self.scored } else { self.required };
        self.add_scores(0..needed, context, min_score, out)?;
        out.keep_at_least(context.level, MATCHED);
        drop_matching(self.exclusions(0), context, out)
    }

    /// Probes these clauses in turn and adds their scores to `batch`, dropping rows as soon as they cannot reach
    /// `min_score`.
    fn add_scores(
        &self,
        clauses: impl Iterator<Item = usize>,
        context: &MatchContext,
        min_score: f32,
        batch: &mut CandidateBatch,
    ) -> Result<()> {
        let mut found = None;
        for at in clauses {
            if batch.len == 0 {
                break;
            }
            context.cancel.check()?;
            let found = found.get_or_insert_with(CandidateBatch::new);
            self.clauses[at].probe(context, batch.rows(), found)?;
            if at < self.required {
                batch.keep_found(found, |sum, score| sum + score);
            } else {
                batch.update_found(found, |sum, score| sum + score);
            }
            if min_score > self.max_score_from[at + 1] {
                batch.keep_at_least(context.level, min_score - self.max_score_from[at + 1]);
            }
        }
        Ok(())
    }
}

/// Drops the rows that any of `clauses` has.
pub(super) fn drop_matching<'a>(
    clauses: impl Iterator<Item = &'a Matcher<'a>>,
    context: &MatchContext,
    batch: &mut CandidateBatch,
) -> Result<()> {
    let mut found = None;
    for clause in clauses {
        if batch.len == 0 {
            break;
        }
        let found = found.get_or_insert_with(CandidateBatch::new);
        clause.probe(&context.unscored(), batch.rows(), found)?;
        if found.len > 0 {
            batch.update_found(found, |_, _| 0.0);
            batch.keep_at_least(context.level, MATCHED);
        }
    }
    Ok(())
}
