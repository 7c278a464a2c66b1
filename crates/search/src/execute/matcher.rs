//! The two things that every clause of a query can do: *scan*, which lists its rows, and *probe*, which says which of
//! some given rows it has. A query runs by scanning its most selective clause and probing the others.
//!
//! Both work on whole batches of rows, where a classic engine calls `next` and `advance` for each document.

use std::ops::Range;

use fearless_simd::Level;
use tatami_runtime::{Cancel, Result};

use super::boolean::BooleanMatcher;
use super::phrase::PhraseMatcher;
use super::preference::PreferenceMatcher;
use super::prefix::PrefixMatcher;
use super::scoring::Scoring;
use super::term::TermMatcher;
use crate::simd::{CandidateBatch, RowMask};

/// The most rows that a scan is asked for at a time. At 16 bytes a row a batch is 64 KiB, which stays in the CPU's
/// first two caches.
pub(super) const MAX_BATCH_ROWS: usize = 4096;

/// What stays the same while one segment is searched.
#[derive(Clone, Copy)]
pub(super) struct MatchContext<'a> {
    /// The instruction set that kernels run with.
    pub level: Level,
    pub cancel: &'a Cancel,
    /// How many rows the segment has.
    pub rows: u32,
    /// The slice of them that is searched. It starts at a multiple of 64, and ends at one or with the segment.
    pub start: u32,
    pub end: u32,
    /// `None` if scores are not wanted. A row that matches then gets any positive score.
    pub scoring: Option<&'a Scoring<'a>>,
}

impl MatchContext<'_> {
    pub(super) fn slice(&self) -> Range<u32> {
        self.start..self.end
    }

    pub(super) fn unscored(&self) -> Self {
        Self { scoring: None, ..*self }
    }
}

/// Which rows a scan is for.
#[derive(Clone)]
pub(super) struct CandidateRequest<'a> {
    pub rows: Range<u32>,
    /// A row that scores less may be left out.
    pub min_score: f32,
    /// About how many rows to look at before returning.
    pub limit: usize,
    /// A row that fails one of these must be left out.
    pub masks: &'a [RowMask<'a>],
    /// Dense terms whose scores the caller will add later. `min_score` allows for the best score of each. Among rows
    /// where their impacts are lower, a scan may raise it accordingly.
    pub later_terms: &'a [&'a TermMatcher<'a>],
}

impl<'a> CandidateRequest<'a> {
    /// For all the rows that pass `masks`.
    pub(super) fn all(rows: Range<u32>, masks: &'a [RowMask<'a>]) -> Self {
        Self { rows, min_score: 0.0, limit: MAX_BATCH_ROWS, masks, later_terms: &[] }
    }
}

/// A clause of the query, compiled for one segment. It is an enum so that every call is direct.
pub(super) enum Matcher<'a> {
    Term(TermMatcher<'a>),
    Phrase(PhraseMatcher<'a>),
    Prefix(PrefixMatcher<'a>),
    Boolean(BooleanMatcher<'a>),
    /// Only where scores are wanted.
    Preference(Box<PreferenceMatcher<'a>>),
}

impl<'a> Matcher<'a> {
    /// An upper bound: no row scores more.
    pub(super) fn max_score(&self) -> f32 {
        match self {
            Self::Term(term) => term.max_score,
            Self::Phrase(phrase) => phrase.max_score,
            Self::Prefix(prefix) => prefix.max_score,
            Self::Boolean(boolean) => boolean.max_score_from[0],
            Self::Preference(preference) => preference.rest.max_score() + preference.bonus,
        }
    }

    /// At least `rows` rows score this much.
    pub(super) fn score_reached_by(&self, rows: usize) -> f32 {
        match self {
            Self::Term(term) => term.score_reached_by(rows),
            Self::Phrase(_) | Self::Prefix(_) => 0.0,
            Self::Boolean(boolean) => boolean.score_reached_by(rows),
            Self::Preference(preference) => preference.rest.score_reached_by(rows),
        }
    }

    /// An upper bound on how many rows match, which is also what a scan costs.
    pub(super) fn max_rows(&self) -> u64 {
        match self {
            Self::Term(term) => term.list.info.doc_freq.into(),
            Self::Phrase(phrase) => phrase.lead().list.info.doc_freq.into(),
            Self::Prefix(prefix) => prefix.max_rows(),
            Self::Boolean(boolean) => boolean.max_rows,
            Self::Preference(preference) => preference.rest.max_rows(),
        }
    }

    /// The bitmap of exactly the rows that match, if the index has one.
    pub(super) fn bitmap(&self) -> Option<RowMask<'a>> {
        match self {
            Self::Term(term) if term.matches_whole_list() => term.dense().map(|dense| dense.mask()),
            Self::Prefix(prefix) => prefix.bitmap(),
            _ => None,
        }
    }

    /// Puts the first matching rows of the request in `out`, ascending, with their scores. Returns the row to go on
    /// from.
    pub(super) fn scan(
        &self,
        context: &MatchContext,
        request: &CandidateRequest,
        out: &mut CandidateBatch,
    ) -> Result<u32> {
        match self {
            Self::Term(term) => term.scan(context, request, out),
            Self::Phrase(phrase) => phrase.scan(context, request, out),
            Self::Prefix(prefix) => Ok(prefix.scan(context, request, out)),
            Self::Boolean(boolean) => boolean.scan(context, request, out),
            Self::Preference(preference) => preference.scan(context, request, out),
        }
    }

    /// Puts those of the ascending `rows` that match in `out`, with their input indexes and scores.
    pub(super) fn probe(&self, context: &MatchContext, rows: &[u32], out: &mut CandidateBatch) -> Result<()> {
        match self {
            Self::Term(term) => term.probe(context, rows, out),
            Self::Phrase(phrase) => phrase.probe(context, rows, out),
            Self::Prefix(prefix) => prefix.probe(context, rows, out),
            Self::Boolean(boolean) => boolean.probe(context, rows, 0.0, out),
            Self::Preference(preference) => preference.probe(context, rows, out),
        }
    }

    /// Shows all the matching rows that were asked for to `visit`, a batch at a time.
    pub(super) fn for_each(
        &self,
        context: &MatchContext,
        mut request: CandidateRequest,
        mut visit: impl FnMut(&mut CandidateBatch) -> Result<()>,
    ) -> Result<()> {
        let mut batch = CandidateBatch::new();
        while !request.rows.is_empty() {
            context.cancel.check()?;
            request.rows.start = self.scan(context, &request, &mut batch)?;
            visit(&mut batch)?;
        }
        Ok(())
    }
}
