//! Measures an index while it is written: sample queries, their true neighbours, and what it takes to find them.
//!
//! Rows make flattering queries. Each lies in the middle of a list, and has close relatives there, where a question
//! about it does not. So a trial query is a row plus noise, and that row does not count as its neighbour.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use tatami_runtime::{Resources, Result};

use super::{Space, StoredVectors};
use crate::Metric;
use crate::calibration::{Calibration, DEPTHS, RECALLS, RESCORED_PER_HIT, USUAL_K};
use crate::centroids::{Centroids, Point};
use crate::codes::signs::{batch_bytes, write_lane};
use crate::codes::{Code, CodedQuery, ListTerms};
use crate::layout::Directory;
use crate::random::Random;
use crate::simd::{LANES, dot, ratio_or_zero, squared_distance};
use crate::top_k::{Entry, TopK};

const QUERIES: usize = 256;
/// The length of the noise, over the row's distance from its centroid.
const NOISE: f32 = 1.25;
/// How many neighbours are kept for each query.
const DEPTH: usize = DEPTHS[DEPTHS.len() - 1];
/// How many vectors are multiplied with 16 queries at a time.
const TILE: usize = 4;
const SEED: u64 = 2;

pub(super) struct Trial<'a> {
    space: Space<'a>,
    typical_length: f32,
    /// Rotated, but not centred.
    queries: Vec<Vec<f32>>,
    /// The vector that each was made from.
    sources: Vec<usize>,
    /// The centred queries in groups of 16, with a lane for each.
    transposed: Vec<Vec<[f32; LANES]>>,
}

/// For each query, the best vectors so far: their numbers, and their lists.
pub(super) struct TrueNeighbours(Vec<TopK<u32>>);

/// A vector that may be among a query's neighbours.
pub(super) struct Contender {
    query: usize,
    entry: Entry<u32>,
}

impl TrueNeighbours {
    /// For each query, the score that a contender must reach.
    pub fn thresholds(&self) -> Vec<f32> {
        self.0.iter().map(TopK::threshold).collect()
    }

    pub fn extend(&mut self, contenders: Vec<Contender>) {
        for Contender { query, entry } in contenders {
            self.0[query].push(entry.score, entry.id, entry.value);
        }
    }
}

/// What one query showed.
struct Outcome {
    /// For each true neighbour, best first, the share of the vectors that a search scans before it comes to its list.
    shares: Vec<f32>,
    /// How many of the true top 10 the codes find, without rescoring and with it.
    found: [usize; 2],
}

impl<'a> Trial<'a> {
    pub fn new(vectors: &StoredVectors, space: Space<'a>, centroids: Centroids, typical_length: f32) -> Result<Self> {
        let level = space.level;
        let random = &mut Random::new(SEED);
        let count = if vectors.len() > DEPTH { QUERIES.min(vectors.len()) } else { 0 };
        let sources = random.sample(count, vectors.len());
        let mut queries = Vec::new();
        let mut transposed = vec![vec![[0.0; LANES]; space.centre.len()]; count.div_ceil(LANES)];
        for (number, &source) in sources.iter().enumerate() {
            let mut vector = vectors.get(source)?;
            let transformed = space.transform(&vector);
            let centroid = centroids.get(centroids.nearest(level, &[Point::new(level, &transformed)])[0] as usize);
            let square = dispatch!(level, simd => squared_distance(simd, &transformed, &centroid));
            let noise = NOISE * (square / vector.len() as f32).sqrt();
            vector.iter_mut().for_each(|value| *value += noise * random.sign());
            if space.metric != Metric::L2 {
                let resize =
                    ratio_or_zero(typical_length, dispatch!(level, simd => dot(simd, &vector, &vector)).sqrt());
                vector.iter_mut().for_each(|value| *value *= resize);
            }
            for (lanes, value) in transposed[number / LANES].iter_mut().zip(space.transform(&vector)) {
                lanes[number % LANES] = value;
            }
            queries.push(space.rotation.apply(level, &vector));
        }
        Ok(Self { space, typical_length, queries, sources, transposed })
    }

    pub fn no_neighbours(&self) -> TrueNeighbours {
        TrueNeighbours(vec![TopK::new(DEPTH); self.queries.len()])
    }

    /// Scores transformed vectors, numbered from `first` on, against every query, and keeps what reaches its threshold.
    pub fn contenders(&self, first: usize, vectors: &[Vec<f32>], lists: &[u32], thresholds: &[f32]) -> Vec<Contender> {
        let own_terms: Vec<f32> = vectors.iter().map(|vector| self.space.own_term(vector)).collect();
        let mut contenders = Vec::new();
        let mut products = Vec::new();
        for (queries, first_query) in self.transposed.iter().zip((0..).step_by(LANES)) {
            dispatch!(self.space.level, simd => multiply(simd, queries, vectors, &mut products));
            for query in first_query..self.queries.len().min(first_query + LANES) {
                let mut best = TopK::new(DEPTH);
                for (at, (products, own_term)) in products.iter().zip(&own_terms).enumerate() {
                    let score = products[query % LANES] + own_term;
                    if score >= thresholds[query] && first + at != self.sources[query] {
                        best.push(score, (first + at) as u64, lists[at]);
                    }
                }
                contenders.extend(best.entries().iter().map(|&entry| Contender { query, entry }));
            }
        }
        contenders
    }

    /// Works out what searches of the finished index would find.
    pub fn calibrate(
        &self,
        neighbours: TrueNeighbours,
        vectors: &StoredVectors,
        directory: Directory,
        extra_bits: u32,
        resources: &Resources,
    ) -> Result<Calibration> {
        if self.queries.is_empty() {
            return Ok(Calibration::UNMEASURED);
        }
        let outcomes = resources.map(self.queries.iter().zip(neighbours.0), |(query, neighbours)| {
            self.run_query(query, &neighbours.into_sorted(), vectors, directory, extra_bits)
        })?;
        let recall = |way: usize| {
            let found: usize = outcomes.iter().map(|outcome| outcome.found[way]).sum();
            found as f32 / (outcomes.len() * USUAL_K) as f32
        };
        let shares = DEPTHS.map(|depth| {
            let mut shares: Vec<f32> = outcomes.iter().flat_map(|outcome| &outcome.shares[..depth]).copied().collect();
            shares.sort_unstable_by(f32::total_cmp);
            RECALLS.map(|recall| quantile(&shares, recall))
        });
        let queries = outcomes.len().try_into().unwrap_or(u32::MAX);
        Ok(Calibration { queries, code_recall: recall(0), rescored_recall: recall(1), shares })
    }

    #[expect(clippy::cast_possible_truncation, reason = "the ids are numbers of vectors")]
    fn run_query(
        &self,
        query: &[f32],
        neighbours: &[Entry<u32>],
        vectors: &StoredVectors,
        directory: Directory,
        extra_bits: u32,
    ) -> Result<Outcome> {
        let Space { level, metric, centre, .. } = self.space;
        let query = CodedQuery::new(level, query, metric, centre, self.typical_length);
        let (products, priorities) = directory.centroids.score(level, &query);
        let mut order: Vec<usize> = (0..directory.lists()).collect();
        order.sort_by(|&left, &right| priorities[right].total_cmp(&priorities[left]));
        let mut scanned_before = vec![0; order.len()];
        let mut scanned = 0;
        for list in order {
            scanned_before[list] = scanned;
            scanned += directory.positions(list).len();
        }
        let share_for = |entry: &Entry<u32>| (scanned_before[entry.value as usize] + 1) as f32 / scanned as f32;

        // Rows outside the true top 100 are left out. If they could reach the top 10, those inside would be ranked badly too.
        let mut by_codes = Vec::new();
        for neighbour in neighbours {
            let list = neighbour.value as usize;
            let vector = self.space.transform(&vectors.get(neighbour.id as usize)?);
            let code = self.space.encode(&vector, &directory.centroids.get(list), extra_bits);
            let terms = query.list_terms(products[list], directory.centroids.squared_lengths[list]);
            let score = dispatch!(level, simd => rank_by_code(simd, &query, &code, extra_bits, terms));
            by_codes.push(Entry { score, id: neighbour.id, value: neighbour.score >= neighbours[USUAL_K - 1].score });
        }
        by_codes.sort_unstable();
        let found_in = |best: usize| by_codes[..best].iter().filter(|entry| entry.value).count().min(USUAL_K);
        // Rows from outside would push some candidates out, so only the better half are counted.
        let found = [USUAL_K, RESCORED_PER_HIT * USUAL_K / 2].map(found_in);
        Ok(Outcome { shares: neighbours.iter().map(share_for).collect(), found })
    }
}

/// What a search ranks a code by: its refined score, unless the bound from its signs is lower.
#[inline(always)]
fn rank_by_code<S: Simd>(simd: S, query: &CodedQuery, code: &Code, extra_bits: u32, terms: ListTerms) -> f32 {
    let mut batch = vec![0; batch_bytes(query.values.len())];
    write_lane(&mut batch, 0, &code.signs, code.sign_factors);
    let estimates = query.estimate(simd, &batch, terms);
    let refined = query.refine(simd, &code.refinement, extra_bits, estimates.products[0], terms);
    refined.min(estimates.scores[0] + estimates.margins[0])
}

/// The least of some ascending values that `share` of them do not exceed.
#[expect(clippy::cast_possible_truncation, reason = "it is at most the length")]
fn quantile(ascending: &[f32], share: f32) -> f32 {
    ascending[((ascending.len() as f32 * share).ceil() as usize).clamp(1, ascending.len()) - 1]
}

/// Replaces `products` with those of each vector and 16 transposed queries.
#[inline(always)]
fn multiply<S: Simd>(simd: S, queries: &[[f32; LANES]], vectors: &[Vec<f32>], products: &mut Vec<[f32; LANES]>) {
    products.clear();
    for tile in vectors.chunks(TILE) {
        // A short tile repeats its last vector.
        let rows: [&[f32]; TILE] = std::array::from_fn(|at| &tile[at.min(tile.len() - 1)][..queries.len()]);
        let mut sums = [f32x16::splat(simd, 0.0); TILE];
        for (dimension, queries) in queries.iter().enumerate() {
            let queries = f32x16::load_array_ref(simd, queries);
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum += queries * row[dimension];
            }
        }
        for sum in sums {
            products.push(*sum);
        }
    }
    products.truncate(vectors.len());
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::simd::levels;
    use crate::tests::gaussian;

    #[test]
    fn the_matrix_product_matches_a_plain_loop() {
        let rng = &mut Rng::with_seed(1);
        let queries = gaussian(rng, 64 * LANES);
        let queries = queries.as_chunks::<LANES>().0;
        let vectors: Vec<Vec<f32>> = (0..7).map(|_| gaussian(rng, 64)).collect();
        let naive = |vector: &Vec<f32>| -> [f32; LANES] {
            std::array::from_fn(|lane| queries.iter().zip(vector).map(|(lanes, value)| lanes[lane] * value).sum())
        };
        for level in levels() {
            let mut products = Vec::new();
            dispatch!(level, simd => multiply(simd, queries, &vectors, &mut products));
            assert_eq!(products, vectors.iter().map(naive).collect::<Vec<_>>());
        }
    }
}
