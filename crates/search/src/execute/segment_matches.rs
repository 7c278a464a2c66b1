//! The ways in which a collector can ask for the matches of one segment.

use tatami_runtime::Result;

use super::matcher::CandidateRequest;
use super::pruning::{HitSink, Pruner};
use super::reader::SegmentReader;
use super::{Ranking, Search, Segment};

/// The rows of one segment that match a query and are [allowed](Segment::allowed).
///
/// Rows are numbered within the segment; add [`Segment::first_row`] for their number in the source. Nothing is worked
/// out until a method is called, and each call runs the query anew.
pub struct SegmentMatches<'a> {
    pub(super) search: &'a Search<'a>,
    pub(super) reader: &'a SegmentReader<'a>,
    pub(super) segment_index: usize,
}

impl SegmentMatches<'_> {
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
            return Ok(count);
        }
        let context = self.search.context(self.reader, None);
        match self.reader.compile(&self.search.plan, &context)? {
            Some(matcher) => matcher.count(&context, self.reader.allowed()),
            None => Ok(0),
        }
    }

    /// The matching rows as a bitmap: row `i` is bit `i % 64` of item `i / 64`. This is the quickest way to many rows.
    pub fn bitmap(&self) -> Result<Vec<u64>> {
        let mut bitmap = vec![0; self.segment().index.rows().div_ceil(64) as usize];
        let context = self.search.context(self.reader, None);
        if self.reader.may_match()
            && let Some(matcher) = self.reader.compile(&self.search.plan, &context)?
        {
            matcher.matches(&context, self.reader.allowed(), &mut bitmap)?;
        }
        Ok(bitmap)
    }

    /// Shows `visit` every matching row, in ascending order, a batch at a time.
    pub fn for_each(&self, mut visit: impl FnMut(&[u32]) -> Result<()>) -> Result<()> {
        let context = self.search.context(self.reader, None);
        let Some(matcher) = self.reader.compile(&self.search.plan, &context)? else { return Ok(()) };
        let allowed = self.reader.allowed();
        matcher
            .for_each(&context, CandidateRequest::all(0..context.rows, allowed.as_slice()), |batch| visit(batch.rows()))
    }

    /// Gives `sink` every matching row that reaches its threshold, with its score by the `k1` and `b` of `ranking`.
    /// Each row comes once, in no particular order. Rows below the threshold are mostly skipped without being scored.
    pub fn for_each_competitive(&self, ranking: &Ranking, sink: &mut impl HitSink) -> Result<()> {
        ranking.validate()?;
        let scoring = self.search.scoring(self.reader, ranking)?;
        let context = self.search.context(self.reader, Some(&scoring));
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
