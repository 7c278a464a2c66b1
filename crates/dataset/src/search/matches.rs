//! The rows that a request is about, for the results that go through all of them.

use tatami_runtime::{Cancel, Result};
use tatami_search::{Collector, HitSink, Needs, Ranking, ScoredRow, Search, SegmentMatches};

use crate::live::RowSet;

/// As many as an index lists at a time.
const BATCH_ROWS: usize = 4096;
/// A sink's threshold rises fastest at the start, so its batches grow from this size.
const FIRST_BATCH_ROWS: usize = 256;

/// Rows have the numbers of the search: those of the searched files one after another, deleted rows too.
pub(super) enum Matches<'a> {
    /// Those that a query finds.
    Found(&'a Search<'a>),
    /// With no query, all that are live and pass the filter. They score 0. Each file's come with the number of its first row.
    All(Vec<(u64, RowSet)>, &'a Cancel),
    /// The best rows of a search by vector, ascending.
    Candidates(Vec<ScoredRow>),
}

/// Is shown ascending rows, which count from a first row.
type RowVisitor<'v> = &'v mut dyn FnMut(u64, &[u32]) -> Result<()>;

/// Takes scored rows, in any order of batches.
pub(super) trait RowSink {
    fn accept(&mut self, first_row: u64, rows: &[u32], scores: &[f32]);

    /// A row that scores less may be left out.
    fn threshold(&self) -> f32;
}

impl Matches<'_> {
    pub fn count(&self) -> Result<u64> {
        match self {
            Self::Found(search) => search.count(),
            Self::All(files, _) => Ok(files.iter().map(|(_, rows)| rows.bits().count_set_bits() as u64).sum()),
            Self::Candidates(candidates) => Ok(candidates.len() as u64),
        }
    }

    /// Shows `visit` every row, in ascending order.
    pub fn for_each(&self, visit: RowVisitor) -> Result<()> {
        match self {
            Self::Found(search) => search.collect(EachSegment(Needs::Rows, &mut |matches| {
                matches.for_each(|rows| visit(matches.segment().first_row, rows))
            })),
            Self::All(files, cancel) => files.iter().try_for_each(|(first_row, rows)| {
                let bits = rows.bits();
                let mut rows = bits.set_indices_u32().peekable();
                while rows.peek().is_some() {
                    cancel.check()?;
                    visit(*first_row, &Vec::from_iter(rows.by_ref().take(BATCH_ROWS)))?;
                }
                Ok(())
            }),
            Self::Candidates(candidates) => candidates.iter().try_for_each(|candidate| visit(candidate.row, &[0])),
        }
    }

    /// The scores of some of them, which ascend.
    pub fn score(&self, rows: &[u64], ranking: &Ranking) -> Result<Vec<ScoredRow>> {
        match self {
            Self::Found(search) => search.score(rows, ranking),
            Self::All(..) => Ok(rows.iter().map(|&row| ScoredRow { row, score: 0.0 }).collect()),
            Self::Candidates(candidates) => {
                Ok(candidates.iter().filter(|candidate| rows.binary_search(&candidate.row).is_ok()).copied().collect())
            }
        }
    }

    /// Gives `sink` every row that reaches its threshold.
    pub fn for_each_competitive(&self, ranking: &Ranking, sink: &mut dyn RowSink) -> Result<()> {
        match self {
            Self::Found(search) => search.collect(EachSegment(Needs::Scores, &mut |matches| {
                let first_row = matches.segment().first_row;
                matches
                    .for_each_competitive(ranking, &mut SegmentSink { sink, first_row, batch_rows: FIRST_BATCH_ROWS })
            })),
            Self::All(..) => self.for_each(&mut |first_row, rows| {
                sink.accept(first_row, rows, &[0.0; BATCH_ROWS]);
                Ok(())
            }),
            Self::Candidates(candidates) => {
                candidates.iter().for_each(|candidate| sink.accept(candidate.row, &[0], &[candidate.score]));
                Ok(())
            }
        }
    }
}

struct EachSegment<'a>(Needs, &'a mut dyn FnMut(&SegmentMatches) -> Result<()>);

impl Collector for EachSegment<'_> {
    type Output = ();

    fn needs(&self) -> Needs {
        self.0
    }

    fn collect_segment(&mut self, matches: &SegmentMatches) -> Result<()> {
        self.1(matches)
    }

    fn finish(self) {}
}

struct SegmentSink<'a> {
    sink: &'a mut dyn RowSink,
    first_row: u64,
    batch_rows: usize,
}

impl HitSink for SegmentSink<'_> {
    fn accept(&mut self, rows: &[u32], scores: &[f32]) -> Result<()> {
        self.sink.accept(self.first_row, rows, scores);
        self.batch_rows = BATCH_ROWS.min(2 * self.batch_rows);
        Ok(())
    }

    fn threshold(&self) -> f32 {
        self.sink.threshold()
    }

    fn batch_rows(&self) -> usize {
        self.batch_rows
    }
}
