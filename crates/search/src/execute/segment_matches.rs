//! The ways in which a collector can ask for the matches of one segment.

use std::ops::Range;

use tatami_runtime::Result;

use super::matcher::MatchContext;
use super::pruning::{HitSink, Pruner};
use super::reader::SegmentReader;
use super::scoring::Scoring;
use super::{Ranking, Search, Segment};

/// The rows of one segment that match a query and are [allowed](Segment::allowed). On several threads, they are those of
/// a slice of it.
///
/// Rows are numbered within the segment; add [`Segment::first_row`] for their number in the source. Nothing is worked
/// out until a method is called, and each call runs the query anew.
pub struct SegmentMatches<'a> {
    pub(super) search: &'a Search<'a>,
    pub(super) reader: &'a SegmentReader<'a>,
    pub(super) segment_index: usize,
    pub(super) rows: Range<u32>,
}

impl<'a> SegmentMatches<'a> {
    /// Those of a whole segment.
    pub(super) fn new(search: &'a Search<'a>, segment_index: usize) -> Self {
        let reader = &search.readers[segment_index];
        Self { search, reader, segment_index, rows: 0..reader.segment.index.rows() }
    }

    fn context<'c>(&'c self, scoring: Option<&'c Scoring<'c>>) -> MatchContext<'c> {
        MatchContext { start: self.rows.start, end: self.rows.end, ..self.search.context(self.reader, scoring) }
    }

    /// The segment.
    pub fn segment(&self) -> &Segment<'_> {
        self.reader.segment
    }

    /// Its index among the search's segments.
    pub fn segment_index(&self) -> usize {
        self.segment_index
    }

    /// How many rows match.
    pub fn count(&self) -> Result<u64> {
        if let Some(count) = self.reader.count_from_dictionary(&self.search.plan) {
            // The first slice gives the count of all.
            return Ok(if self.rows.start == 0 { count } else { 0 });
        }
        let context = self.context(None);
        match self.reader.compile(&self.search.plan, &context)? {
            Some(matcher) => matcher.count(&context, self.reader.allowed()),
            None => Ok(0),
        }
    }

    /// The matching rows as a bitmap: row `i` is bit `i % 64` of item `i / 64`. This is the quickest way to many rows.
    pub fn bitmap(&self) -> Result<Vec<u64>> {
        let mut bitmap = vec![0; self.segment().index.rows().div_ceil(64) as usize];
        let context = self.context(None);
        if self.reader.may_match()
            && let Some(matcher) = self.reader.compile(&self.search.plan, &context)?
        {
            matcher.matches(&context, self.reader.allowed(), &mut bitmap)?;
        }
        Ok(bitmap)
    }

    /// Shows `visit` every matching row, in ascending order, a batch at a time.
    pub fn for_each(&self, mut visit: impl FnMut(&[u32]) -> Result<()>) -> Result<()> {
        let context = self.context(None);
        let Some(matcher) = self.reader.compile(&self.search.plan, &context)? else { return Ok(()) };
        matcher.for_each_row(&context, self.reader.allowed(), &mut visit)
    }

    /// Gives `sink` every matching row that reaches its threshold, with its score by the `k1` and `b` of `ranking`.
    /// Each row comes once, in no particular order. Rows below the threshold are mostly skipped without being scored.
    pub fn for_each_competitive(&self, ranking: &Ranking, sink: &mut impl HitSink) -> Result<()> {
        ranking.validate()?;
        let scoring = self.search.scoring(self.reader, ranking)?;
        let context = self.context(Some(&scoring));
        let Some(matcher) = self.reader.compile(&self.search.plan, &context)? else { return Ok(()) };
        let slack = matcher.max_score() * self.search.roundings * f32::EPSILON;
        let allowed = self.reader.allowed();
        // The index knows the scores of a list's best rows, but not whether a filter lets those rows through.
        if allowed.is_none() {
            sink.seed_threshold(|rows| matcher.score_reached_by(rows) - slack);
        }
        matcher.collect(&context, allowed.as_slice(), &mut Pruner::new(sink, slack))
    }
}
