//! Ranks queries such as `+the rare` and `+(a rare) +(the odd)`, whose best rows no one required clause points to.
//!
//! Led by its required clause, `+the rare` would go through nearly every row. Instead, the rows of the rarest term are
//! scored first. All other rows lack that term, so they are searched by the query without it, whose upper bound is
//! lower. After a few terms, that bound is usually below the threshold, and the search ends.

use std::cell::Cell;

use tatami_runtime::Result;

use super::boolean::BooleanMatcher;
use super::matcher::{MatchContext, Matcher};
use super::pruning::{HitSink, Pruner};
use super::term::TermMatcher;
use crate::simd::{CandidateBatch, RowMask, scatter};

// These four are rules of thumb. They weigh the rows that are spared against probing every clause for the term's rows,
// clearing a bitmap of the segment's rows, and building the matcher again.

/// A term is taken first only if the query would otherwise list this many times its rows.
const MIN_SAVING: u64 = 3;
/// A query that lists fewer rows than this is quick as it is.
const MIN_LISTED_ROWS: u64 = 512;
/// Nor does the bitmap pay if the query lists fewer than one row in this many.
const MIN_LISTED_ONE_IN: u64 = 512;
/// The most terms that are taken first, so that a query of thousands does not build its matcher thousands of times.
const MAX_TERMS_TAKEN: usize = 32;

/// A larger bitmap is freed, not kept: 4 MiB.
const MAX_KEPT_LIMBS: usize = 1 << 19;

thread_local! {
    static SPARE_BITMAP: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

/// A bitmap of a segment's rows, which starts empty within one slice and holds anything elsewhere. A thread reuses it, so
/// that a slice clears only its own part.
struct SliceBitmap(Vec<u64>);

impl SliceBitmap {
    fn new(context: &MatchContext) -> Self {
        let mut limbs = SPARE_BITMAP.take();
        limbs.resize(limbs.len().max(context.rows.div_ceil(64) as usize), 0);
        limbs[context.start as usize / 64..context.end.div_ceil(64) as usize].fill(0);
        Self(limbs)
    }
}

impl Drop for SliceBitmap {
    fn drop(&mut self) {
        if self.0.len() <= MAX_KEPT_LIMBS {
            SPARE_BITMAP.set(std::mem::take(&mut self.0));
        }
    }
}

impl<'a> Matcher<'a> {
    /// The rarest term, if scoring its rows first is likely to pay.
    pub(super) fn term_to_take_first(&self, context: &MatchContext) -> Option<&TermMatcher<'a>> {
        let Self::Boolean(boolean) = self else { return None };
        let min_rows = MIN_LISTED_ROWS.max(u64::from(context.rows) / MIN_LISTED_ONE_IN);
        // A union is led by its rarest terms anyway.
        if boolean.required == 0 || boolean.max_rows < min_rows {
            return None;
        }
        self.rarest_term().filter(|term| u64::from(term.list.info.doc_freq) * MIN_SAVING <= boolean.max_rows)
    }

    fn rarest_term(&self) -> Option<&TermMatcher<'a>> {
        match self {
            Self::Term(term) if term.matches_whole_list() => Some(term),
            Self::Boolean(boolean) => boolean.clauses[..boolean.scored]
                .iter()
                .filter_map(Self::rarest_term)
                .min_by_key(|term| term.list.info.doc_freq),
            Self::Term(_) | Self::Phrase(_) | Self::Prefix(_) | Self::Preference(_) => None,
        }
    }

    pub(super) fn collect_rarest_first(
        mut self,
        context: &MatchContext,
        masks: &[RowMask],
        pruner: &mut Pruner<impl HitSink>,
    ) -> Result<()> {
        let limbs = context.rows.div_ceil(64) as usize;
        // The rows that have been scored, which must not be given again.
        let mut seen = SliceBitmap::new(context);
        let seen = &mut seen.0;
        let mut taken_rows = 0;
        for _ in 0..MAX_TERMS_TAKEN {
            let Some(term) = self.term_to_take_first(context) else { break };
            taken_rows += u64::from(term.list.info.doc_freq);
            // Where the bound does not fall far enough, this must not cost more than the search that it would spare.
            if self.max_score() < pruner.min_score() || taken_rows > self.max_rows() {
                break;
            }
            let mut listed = CandidateBatch::new();
            pruner.drain(context, masks, self.max_score(), |request, out| {
                let next = term.list.scan(context.level, request.rows.clone(), request.limit, &mut listed)?;
                listed.keep_passing(context.level, RowMask::of(bytemuck::cast_slice(&seen[..limbs])).inverted());
                for &mask in masks {
                    listed.keep_passing(context.level, mask);
                }
                scatter(listed.rows(), |row, _| seen[row / 64] |= 1 << (row % 64));
                self.probe_reaching(context, listed.rows(), request.min_score, out)?;
                Ok(next)
            })?;
            let list = term.list.identity();
            let Some(rest) = self.without(list) else { return Ok(()) };
            self = rest;
        }
        let unseen = RowMask::of(bytemuck::cast_slice(&seen[..limbs])).inverted();
        self.collect_directly(context, &[masks, &[unseen]].concat(), pruner)
    }

    /// Like [`Matcher::probe`], but a row that scores less than `min_score` may be left out.
    fn probe_reaching(
        &self,
        context: &MatchContext,
        rows: &[u32],
        min_score: f32,
        out: &mut CandidateBatch,
    ) -> Result<()> {
        match self {
            Self::Boolean(boolean) => boolean.probe(context, rows, min_score, out),
            _ => self.probe(context, rows, out),
        }
    }

    /// The matcher for rows that are not in `list`, or `None` if no such row matches. It gives them the same scores.
    fn without(self, list: (u64, u64)) -> Option<Self> {
        let boolean = match self {
            Self::Term(term) if term.list.identity() == list => return None,
            Self::Boolean(boolean) => boolean,
            other => return Some(other),
        };
        let mut clauses = Vec::with_capacity(boolean.clauses.len());
        let mut scored = 0;
        for (at, clause) in boolean.clauses.into_iter().enumerate() {
            match clause.without(list) {
                Some(clause) => clauses.push(clause),
                None if at < boolean.required => return None,
                None => continue,
            }
            scored += usize::from(at < boolean.scored);
        }
        BooleanMatcher::of(clauses, boolean.required, scored)
    }
}
