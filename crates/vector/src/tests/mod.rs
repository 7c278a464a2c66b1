//! Whole indexes, compared with brute force on seeded data.
#![expect(clippy::cast_possible_truncation, reason = "test data is small")]

mod building;
mod damage;
mod remote;
mod searching;

use fastrand::Rng;
use tatami_runtime::Resources;
use tatami_storage::Paged;

use crate::{ExactSearch, Index, IndexBuilder, Metric, Neighbour, Plan, Query, Search, Segment, VectorSpec};

type Rows = Vec<Option<Vec<f32>>>;

/// Close to normal values, with a variance of 1.
pub(crate) fn gaussian(rng: &mut Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| (0..12).map(|_| rng.f32()).sum::<f32>() - 6.0).collect()
}

pub(crate) fn naive_dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(&left, &right)| f64::from(left) * f64::from(right)).sum::<f64>() as f32
}

fn naive_score(metric: Metric, query: &[f32], vector: &[f32]) -> f32 {
    match metric {
        Metric::Cosine => naive_dot(query, vector) / (naive_dot(query, query) * naive_dot(vector, vector)).sqrt(),
        Metric::Dot => naive_dot(query, vector),
        Metric::L2 => -query.iter().zip(vector).map(|(left, right)| (left - right).powi(2)).sum::<f32>().sqrt(),
    }
}

/// All the rows that are not null, nearest first.
fn true_ranking(metric: Metric, query: &[f32], rows: &Rows) -> Vec<Neighbour> {
    let scored = |(vector, row): (&Option<Vec<f32>>, u64)| {
        Some(Neighbour { row, score: naive_score(metric, query, vector.as_ref()?) })
    };
    let mut hits: Vec<Neighbour> = rows.iter().zip(0..).filter_map(scored).collect();
    hits.sort_by(Neighbour::best_first);
    hits
}

/// Makes vectors as embeddings are: a common part, a mix of two topics, and a part of their own.
struct Topics {
    rng: Rng,
    common: Vec<f32>,
    topics: Vec<Vec<f32>>,
}

impl Topics {
    fn new(dimensions: usize) -> Self {
        let mut rng = Rng::with_seed(dimensions as u64);
        let topics = (0..60).map(|_| gaussian(&mut rng, dimensions)).collect();
        Self { common: gaussian(&mut rng, dimensions), topics, rng }
    }

    fn vector(&mut self) -> Vec<f32> {
        let [first, second] = [(); 2].map(|()| &self.topics[self.rng.usize(..self.topics.len())]);
        let (mix, size) = (self.rng.f32(), 0.8 + 0.4 * self.rng.f32());
        let own = gaussian(&mut self.rng, self.common.len());
        (0..own.len()).map(|at| size * (self.common[at] + first[at] + mix * second[at] + 0.7 * own[at])).collect()
    }

    /// Every eleventh row is null.
    fn rows(&mut self, count: usize) -> Rows {
        (0..count).map(|row| (row % 11 != 3).then(|| self.vector())).collect()
    }

    fn queries(&mut self, count: usize) -> Vec<Vec<f32>> {
        (0..count).map(|_| self.vector()).collect()
    }
}

fn builder(metric: Metric) -> IndexBuilder {
    IndexBuilder::new(VectorSpec::new("v", metric), &Resources::default())
}

/// The head and the body.
fn write(mut builder: IndexBuilder, rows: &[Option<Vec<f32>>]) -> (Vec<u8>, Vec<u8>) {
    rows.iter().for_each(|row| builder.push(row.as_deref()).unwrap());
    let mut body = Vec::new();
    (builder.finish(&mut body).unwrap(), body)
}

fn build(metric: Metric, rows: &[Option<Vec<f32>>]) -> Index {
    let (head, body) = write(builder(metric), rows);
    Index::open(Paged::from_bytes(&body).unwrap(), &head).unwrap()
}

fn whole(index: &Index) -> [Segment<'_>; 1] {
    [Segment { index, first_row: 0, allowed: None }]
}

fn bitmap(rows: usize, passes: impl Fn(usize) -> bool) -> Vec<u64> {
    let mut words = vec![0; rows.div_ceil(64)];
    (0..rows).filter(|&row| passes(row)).for_each(|row| words[row / 64] |= 1 << (row % 64));
    words
}

/// Searches as a caller should: by the plan, reading `rows` where it says to.
fn follow_plan(
    search: &Search,
    query: &Query,
    rows: &Rows,
    k: usize,
    passes: impl Fn(usize) -> bool,
) -> Vec<Neighbour> {
    let candidates: Vec<usize> = match search.plan() {
        Plan::Codes => return search.run().unwrap().neighbours,
        Plan::Rescore => search.run().unwrap().neighbours.iter().map(|hit| hit.row as usize).collect(),
        Plan::Exact => (0..rows.len()).filter(|&row| passes(row) && rows[row].is_some()).collect(),
    };
    let mut exact = ExactSearch::new(query, k);
    candidates.into_iter().for_each(|row| exact.push(row as u64, rows[row].as_ref().unwrap()).unwrap());
    exact.finish()
}
