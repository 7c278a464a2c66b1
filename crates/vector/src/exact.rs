//! Queries, and their true scores against vectors that are at hand.

use fearless_simd::{Level, dispatch};
use tatami_runtime::{Error, Place, Result};

use crate::simd::{dot, squared_distance};
use crate::spec::check_dimensions;
use crate::top_k::TopK;
use crate::{Metric, Neighbour};

/// A vector to find the neighbours of.
#[derive(Clone, Debug)]
pub struct Query {
    /// Of length 1 under cosine.
    pub(crate) vector: Vec<f32>,
    pub(crate) metric: Metric,
    pub(crate) level: Level,
}

impl Query {
    /// Fails for a vector that an index would refuse too: one with a NaN, or all zeros under cosine.
    pub fn new(vector: &[f32], metric: Metric) -> Result<Self> {
        let level = Level::new();
        let mut prepared = vec![0.0; vector.len()];
        let checked = check_dimensions(vector.len()).and_then(|()| metric.prepare(level, vector, &mut prepared));
        checked.map_err(|error| Error::usage(error.cause().clone()).at(Place::other("the query")))?;
        Ok(Self { vector: prepared, metric, level })
    }

    /// Runs it with another instruction set, which changes no result.
    #[must_use]
    pub fn with_simd(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// How many numbers it has.
    pub fn dimensions(&self) -> usize {
        self.vector.len()
    }
}

/// Finds the true top k of the vectors that it is shown: all of a small file, or the candidates that an index found.
pub struct ExactSearch<'a> {
    query: &'a Query,
    best: TopK,
    prepared: Vec<f32>,
}

impl<'a> ExactSearch<'a> {
    /// A search that has seen nothing.
    pub fn new(query: &'a Query, k: usize) -> Self {
        Self { query, best: TopK::new(k), prepared: vec![0.0; query.dimensions()] }
    }

    /// Scores one row. It fails for a vector that an index would refuse.
    pub fn push(&mut self, row: u64, vector: &[f32]) -> Result<()> {
        let Query { vector: query, metric, level } = self.query;
        metric.prepare(*level, vector, &mut self.prepared).map_err(|error| error.at(Place::Row(row)))?;
        let score = match metric {
            Metric::Cosine | Metric::Dot => dispatch!(*level, simd => dot(simd, query, &self.prepared)),
            Metric::L2 => -dispatch!(*level, simd => squared_distance(simd, query, &self.prepared)),
        };
        self.best.push(metric.final_score(score), row, ());
        Ok(())
    }

    /// The hits, best first.
    pub fn finish(self) -> Vec<Neighbour> {
        self.best.into_sorted().into_iter().map(|entry| Neighbour { row: entry.id, score: entry.score }).collect()
    }
}
