//! The centroids of the lists, and their products with queries and with vectors.
//!
//! A centroid is stored as 7-bit values and a step. What those give back *is* the centroid: residuals are taken from
//! it, so the rounding costs no accuracy. Sixteen centroids make a *block*, which holds four dimensions of each in turn.
//!
//! A mean is shorter than the vectors that it is of, the more so the wider they are spread. Ranking lists by their
//! centroids would thus misjudge the wide ones, so both assigning and searching *stretch* a centroid to their length.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i8x64, i32x16, u8x64, u32x16};

use crate::codes::CodedQuery;
use crate::simd::{LANES, WIDTH, add_byte_products, dot, largest_magnitude, ratio_or_zero, round_to_bytes};

/// The number of centroids is padded to a multiple of this: two blocks.
pub(crate) const CENTROID_GROUP: usize = 2 * LANES;
/// The stored value that stands for zero.
const ZERO: u8 = 64;
/// How many points are compared with a block before the next is loaded. They and the block fit the first cache.
const POINTS_AT_ONCE: usize = 64;

/// The centroids of an index. Each slice has an item for every centroid, padding included.
#[derive(Clone, Copy)]
pub(crate) struct Centroids<'a> {
    pub steps: &'a [f32],
    pub squared_lengths: &'a [f32],
    pub stretches: &'a [f32],
    /// The part of a list's typical score that does not depend on the query.
    pub own_terms: &'a [f32],
    pub blocks: &'a [u8],
}

/// Centroids that are being trained or written.
pub(crate) struct OwnedCentroids {
    steps: Vec<f32>,
    squared_lengths: Vec<f32>,
    stretches: Vec<f32>,
    pub own_terms: Vec<f32>,
    blocks: Vec<u8>,
}

/// A vector that is rounded to bytes, which is close enough to choose its list.
#[derive(Clone)]
pub(crate) struct Point {
    pub values: Vec<i8>,
    pub step: f32,
}

impl Point {
    pub fn new(level: Level, vector: &[f32]) -> Self {
        Self::with_limit(level, vector, 127.0)
    }

    fn with_limit(level: Level, vector: &[f32], limit: f32) -> Self {
        let mut values = vec![0; vector.len()];
        let step = dispatch!(level, simd => largest_magnitude(simd, vector)) / limit;
        dispatch!(level, simd => round_to_bytes(simd, vector, ratio_or_zero(1.0, step), &mut values));
        Self { values, step }
    }
}

/// Where a centroid's first four values are. The next four are [`WIDTH`] bytes on.
fn first_byte(list: usize, padded: usize) -> usize {
    list / LANES * LANES * padded + list % LANES * 4
}

impl OwnedCentroids {
    /// Room for `lists` centroids. No point is nearest to one that has not been set.
    pub fn new(lists: usize, padded: usize) -> Self {
        let count = lists.next_multiple_of(CENTROID_GROUP);
        Self {
            steps: vec![0.0; count],
            squared_lengths: vec![0.0; count],
            stretches: vec![0.0; count],
            own_terms: vec![f32::MIN; count],
            blocks: vec![ZERO; count * padded],
        }
    }

    /// Sets a centroid from the mean of its vectors, and the mean of their squared lengths. Its own term is that of L2.
    pub fn set(&mut self, level: Level, list: usize, mean: &[f32], mean_square: f32) {
        let Point { values, step } = Point::with_limit(level, mean, f32::from(ZERO - 1));
        let stored = self.blocks[first_byte(list, mean.len())..].chunks_mut(WIDTH);
        for (stored, values) in stored.zip(values.as_chunks::<4>().0) {
            stored[..4].copy_from_slice(&values.map(|value| ZERO.wrapping_add_signed(value)));
        }
        self.steps[list] = step;
        let centroid = self.borrow().get(list);
        self.squared_lengths[list] = dispatch!(level, simd => dot(simd, &centroid, &centroid));
        self.stretches[list] = ratio_or_zero(mean_square, self.squared_lengths[list]).sqrt();
        self.own_terms[list] = -mean_square / 2.0;
    }

    pub fn borrow(&self) -> Centroids<'_> {
        let Self { steps, squared_lengths, stretches, own_terms, blocks } = self;
        Centroids { steps, squared_lengths, stretches, own_terms, blocks }
    }
}

impl Centroids<'_> {
    fn padded(&self) -> usize {
        self.blocks.len() / self.steps.len()
    }

    /// One centroid.
    pub fn get(&self, list: usize) -> Vec<f32> {
        let mut centroid = vec![0.0; self.padded()];
        let stored = self.blocks[first_byte(list, self.padded())..].chunks(WIDTH);
        for (values, stored) in centroid.as_chunks_mut::<4>().0.iter_mut().zip(stored) {
            for (value, &stored) in values.iter_mut().zip(&stored[..4]) {
                *value = (f32::from(stored) - f32::from(ZERO)) * self.steps[list];
            }
        }
        centroid
    }

    /// The query's product with each centroid, and each list's *priority*: the score of its stretched centroid.
    pub fn score(&self, level: Level, query: &CodedQuery) -> (Vec<f32>, Vec<f32>) {
        let mut products = vec![0.0; self.steps.len()];
        let mut priorities = vec![0.0; self.steps.len()];
        if !products.is_empty() {
            dispatch!(level, simd => self.score_with(simd, query, &mut products, &mut priorities));
        }
        (products, priorities)
    }

    #[inline(always)]
    fn score_with<S: Simd>(&self, simd: S, query: &CodedQuery, products: &mut [f32], priorities: &mut [f32]) {
        let values = query.values.as_chunks::<16>().0;
        for (block, first) in self.blocks.chunks_exact(LANES * self.padded()).zip((0..).step_by(LANES)) {
            // Four sums, so that no instruction waits for the one before.
            let mut sums = [i32x16::splat(simd, 0); 4];
            for (stored, values) in block.as_chunks::<WIDTH>().0.as_chunks::<4>().0.iter().zip(values) {
                for ((sum, stored), &values) in sums.iter_mut().zip(stored).zip(values.as_chunks().0) {
                    *sum = add_byte_products(simd, *sum, u8x64::load_array_ref(simd, stored), repeat(simd, values));
                }
            }
            let sum = sums[0] + sums[1] + sums[2] + sums[3] - i32::from(ZERO) * query.sum;
            let product = sum.to_float::<f32x16<S>>() * load(simd, self.steps, first) * query.step;
            let stretched = product * load(simd, self.stretches, first) + load(simd, self.own_terms, first);
            product.store_slice(&mut products[first..first + LANES]);
            (stretched * query.gain + query.constant).store_slice(&mut priorities[first..first + LANES]);
        }
    }

    /// For each point, the list with the best priority. On a tie it is the first.
    pub fn nearest(&self, level: Level, points: &[Point]) -> Vec<u32> {
        let mut lists = Vec::with_capacity(points.len());
        for points in points.chunks(POINTS_AT_ONCE) {
            dispatch!(level, simd => self.nearest_with(simd, points, &mut lists));
        }
        lists
    }

    #[inline(always)]
    fn nearest_with<S: Simd>(&self, simd: S, points: &[Point], lists: &mut Vec<u32>) {
        // As many sums as stay in registers.
        if S::u8s::LEN == WIDTH {
            self.nearest_in_tiles::<S, 8, 2>(simd, points, lists);
        } else {
            self.nearest_in_tiles::<S, 4, 1>(simd, points, lists);
        }
    }

    /// A matrix product in tiles of `POINTS` points and `BLOCKS` blocks, which keeps only the best of each row.
    #[inline(always)]
    fn nearest_in_tiles<S: Simd, const POINTS: usize, const BLOCKS: usize>(
        &self,
        simd: S,
        points: &[Point],
        lists: &mut Vec<u32>,
    ) {
        let quads = self.padded() / 4;
        let tiles: Vec<PointTile<POINTS>> = points.chunks(POINTS).map(PointTile::new).collect();
        let nothing = (f32x16::splat(simd, f32::NEG_INFINITY), u32x16::splat(simd, 0));
        // For each point and lane, the best priority so far and its list.
        let mut best = vec![[nothing; POINTS]; tiles.len()];
        let lanes = u32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
        let groups = self.blocks.as_chunks::<WIDTH>().0.chunks_exact(BLOCKS * quads);
        for (group, first_list) in groups.zip((0u32..).step_by(BLOCKS * LANES)) {
            for (tile, best) in tiles.iter().zip(&mut best) {
                let sums = tile.products::<S, BLOCKS>(simd, group);
                for (sums, first) in sums.into_iter().zip((first_list..).step_by(LANES)) {
                    let scales = load(simd, self.steps, first as usize) * load(simd, self.stretches, first as usize);
                    let own_terms = load(simd, self.own_terms, first as usize);
                    for ((sum, (priority, list)), step) in sums.into_iter().zip(best.iter_mut()).zip(tile.steps) {
                        let tried = sum.to_float::<f32x16<S>>() * scales * step + own_terms;
                        let is_better = tried.simd_gt(*priority);
                        *priority = is_better.select(tried, *priority);
                        *list = is_better.select(lanes + first, *list);
                    }
                }
            }
        }
        for &(priorities, candidates) in &best.as_flattened()[..points.len()] {
            let is_best = priorities.simd_eq(priorities.reduce_max());
            lists.push(is_best.select(candidates, u32x16::splat(simd, u32::MAX)).reduce_min());
        }
    }
}

/// A few points, with four dimensions of each in turn.
struct PointTile<const POINTS: usize> {
    quads: Vec<[[i8; 4]; POINTS]>,
    steps: [f32; POINTS],
    /// What takes the centroids' [`ZERO`] out of a product.
    corrections: [i32; POINTS],
}

impl<const POINTS: usize> PointTile<POINTS> {
    fn new(points: &[Point]) -> Self {
        let quads = vec![[[0; 4]; POINTS]; points[0].values.len() / 4];
        let mut tile = Self { quads, steps: [0.0; POINTS], corrections: [0; POINTS] };
        for (at, point) in points.iter().enumerate() {
            for (quads, &quad) in tile.quads.iter_mut().zip(point.values.as_chunks().0) {
                quads[at] = quad;
            }
            tile.steps[at] = point.step;
            tile.corrections[at] = -i32::from(ZERO) * point.values.iter().map(|&value| i32::from(value)).sum::<i32>();
        }
        tile
    }

    /// The products of each point with the centroids of each block in `group`.
    #[inline(always)]
    fn products<S: Simd, const BLOCKS: usize>(&self, simd: S, group: &[[u8; WIDTH]]) -> [[i32x16<S>; POINTS]; BLOCKS] {
        let mut sums = [[i32x16::splat(simd, 0); POINTS]; BLOCKS];
        for sums in &mut sums {
            for (sum, &correction) in sums.iter_mut().zip(&self.corrections) {
                *sum = i32x16::splat(simd, correction);
            }
        }
        for (at, quads) in self.quads.iter().enumerate() {
            for (block, sums) in sums.iter_mut().enumerate() {
                let stored = u8x64::load_array_ref(simd, &group[block * self.quads.len() + at]);
                for (sum, &quad) in sums.iter_mut().zip(quads) {
                    *sum = add_byte_products(simd, *sum, stored, repeat(simd, quad));
                }
            }
        }
        sums
    }
}

/// Four bytes, in every lane.
#[inline(always)]
fn repeat<S: Simd>(simd: S, quad: [i8; 4]) -> i8x64<S> {
    i32x16::splat(simd, bytemuck::cast(quad)).bitcast()
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], first: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[first..first + LANES])
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::Metric;
    use crate::simd::levels;
    use crate::tests::{gaussian, naive_dot};

    const LISTS: usize = 70;

    fn random_centroids(rng: &mut Rng) -> OwnedCentroids {
        let mut centroids = OwnedCentroids::new(LISTS, 128);
        for list in 0..LISTS {
            let mean = gaussian(rng, 128);
            centroids.set(Level::new(), list, &mean, 150.0 + rng.f32() * 20.0);
            assert!(centroids.borrow().get(list).iter().zip(mean).all(|(kept, exact)| (kept - exact).abs() < 0.04));
        }
        centroids
    }

    /// The product with one centroid, and its priority.
    fn naive_score(centroids: Centroids, list: usize, values: &[i8], step: f32) -> (f32, f32) {
        let vector: Vec<f32> = values.iter().map(|&value| f32::from(value) * step).collect();
        let product = naive_dot(&vector, &centroids.get(list));
        (product, product * centroids.stretches[list] + centroids.own_terms[list])
    }

    #[test]
    fn scores_match_a_plain_loop() {
        let rng = &mut Rng::with_seed(1);
        let centroids = random_centroids(rng);
        let query = CodedQuery::new(Level::new(), &gaussian(rng, 128), Metric::Cosine, &[0.0; 128], 1.0);
        let scores = centroids.borrow().score(Level::new(), &query);
        assert!(levels().into_iter().all(|level| centroids.borrow().score(level, &query) == scores));
        for list in 0..LISTS {
            let (product, priority) = naive_score(centroids.borrow(), list, &query.values, query.step);
            assert!((scores.0[list] - product).abs() < 1e-3 && (scores.1[list] - priority).abs() < 1e-3);
        }
    }

    #[test]
    fn the_nearest_list_matches_a_plain_loop() {
        let rng = &mut Rng::with_seed(2);
        let centroids = random_centroids(rng);
        let points: Vec<Point> = (0..141).map(|_| Point::new(Level::new(), &gaussian(rng, 128))).collect();
        let naive_nearest = |point: &Point| {
            let priority = |list: u32| naive_score(centroids.borrow(), list as usize, &point.values, point.step).1;
            (0u32..).take(LISTS).max_by(|&left, &right| priority(left).total_cmp(&priority(right))).unwrap()
        };
        let expected: Vec<u32> = points.iter().map(naive_nearest).collect();
        for level in levels() {
            assert_eq!(centroids.borrow().nearest(level, &points), expected, "{level:?}");
        }
    }
}
