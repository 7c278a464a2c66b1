//! What a search makes of the rows that match: the trait that the top k, the count and any other result implement.

use tatami_runtime::Result;

use super::{ParallelCollector, SegmentMatches};

/// Turns the matches of a query into a result. [`Search::collect`](super::Search::collect) shows it one segment after
/// another, and it asks each for as little as it needs: a count, the rows, their scores, or only the best rows.
///
/// Rows arrive in batches and calls are dispatched statically, so a collector adds nothing to the cost of a row.
///
/// This one counts the matches for each value of a column, as a facet does:
///
/// ```
/// use tatami_runtime::Result;
/// use tatami_search::{Collector, Needs, SegmentMatches};
///
/// struct Facet {
///     /// For each segment, the value of each of its rows.
///     values: Vec<Vec<usize>>,
///     counts: Vec<u64>,
/// }
///
/// impl Collector for Facet {
///     type Output = Vec<u64>;
///
///     fn needs(&self) -> Needs {
///         Needs::Rows
///     }
///
///     fn collect_segment(&mut self, matches: &SegmentMatches) -> Result<()> {
///         let values = &self.values[matches.segment_index()];
///         matches.for_each(|rows| {
///             for &row in rows {
///                 self.counts[values[row as usize]] += 1;
///             }
///             Ok(())
///         })
///     }
///
///     fn finish(self) -> Vec<u64> {
///         self.counts
///     }
/// }
/// ```
pub trait Collector {
    /// The result.
    type Output;

    /// The most that it will ask of a segment. For remote files, that much is fetched beforehand in one round trip.
    /// Asking for more still gives the right answer, in more round trips.
    fn needs(&self) -> Needs;

    /// Takes in the matches of one segment. Segments come in order. One in which nothing can match may be left out.
    fn collect_segment(&mut self, matches: &SegmentMatches) -> Result<()>;

    /// Gives the result, after the last segment.
    fn finish(self) -> Self::Output;
}

/// How much a [`Collector`] wants to know. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    /// How many rows match. For a query of one term, the term dictionary says.
    Count,
    /// Which rows match, which takes the posting lists.
    Rows,
    /// What they score, which takes the norms too.
    Scores,
}

/// Counts the rows that match.
#[derive(Default)]
pub struct MatchCount(u64);

impl Collector for MatchCount {
    type Output = u64;

    fn needs(&self) -> Needs {
        Needs::Count
    }

    fn collect_segment(&mut self, matches: &SegmentMatches) -> Result<()> {
        self.0 += matches.count()?;
        Ok(())
    }

    fn finish(self) -> u64 {
        self.0
    }
}

impl ParallelCollector for MatchCount {
    fn split(&mut self) -> Self {
        Self(0)
    }

    fn merge(&mut self, other: Self) {
        self.0 += other.0;
    }
}

/// Two collectors in one search. Each makes its own pass over a segment, so a count does not keep a top k from pruning.
impl<A: Collector, B: Collector> Collector for (A, B) {
    type Output = (A::Output, B::Output);

    fn needs(&self) -> Needs {
        self.0.needs().max(self.1.needs())
    }

    fn collect_segment(&mut self, matches: &SegmentMatches) -> Result<()> {
        self.0.collect_segment(matches)?;
        self.1.collect_segment(matches)
    }

    fn finish(self) -> Self::Output {
        (self.0.finish(), self.1.finish())
    }
}
