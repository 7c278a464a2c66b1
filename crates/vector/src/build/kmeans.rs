//! Lloyd's k-means on a sample of the vectors.
//!
//! Threads only assign points, by integer products. One thread adds the points up, in order. So the centroids have the
//! same bits for any number of threads.

use std::cmp::Reverse;

use fearless_simd::Level;
use tatami_runtime::{Resources, Result, Unit};

use super::spool::Spool;
use super::{Space, StoredVectors, in_waves};
use crate::centroids::{OwnedCentroids, Point};
use crate::random::Random;

const POINTS_PER_LIST: usize = 40;
const ITERATIONS: usize = 6;
/// A list with fewer points than the mean over this is given up, to split a large one.
const STARVED: usize = 6;
const SEED: u64 = 1;

/// Finds `lists` centroids. There are at least as many vectors.
pub(super) fn train(
    vectors: &StoredVectors,
    space: Space,
    lists: usize,
    resources: &Resources,
) -> Result<OwnedCentroids> {
    if lists == 0 {
        return Ok(OwnedCentroids::new(0, 0));
    }
    let level = space.level;
    let random = &mut Random::new(SEED);
    let sample = Sample::take(vectors, space, lists * POINTS_PER_LIST, random, resources)?;
    let mut centroids = OwnedCentroids::new(lists, sample.padded);
    let mut sums = Sums::new(lists, sample.padded);
    for (list, point) in random.sample(lists, sample.count).into_iter().enumerate() {
        sums.add(list, &sample.point(point)?);
    }
    sums.move_to(level, &mut centroids);

    resources.begin("clustering vectors", Some((ITERATIONS * sample.count) as u64), Unit::Items);
    for iteration in 1..=ITERATIONS {
        let mut assigned = Vec::with_capacity(sample.count);
        in_waves(
            sample.count,
            sample.padded,
            resources,
            |range| {
                Ok(centroids.borrow().nearest(level, &range.map(|at| sample.point(at)).collect::<Result<Vec<_>>>()?))
            },
            |lists| {
                resources.advance(lists.len() as u64);
                assigned.extend(lists.into_iter().map(Some));
                Ok(())
            },
        )?;
        // The halves of a list need a few rounds to move apart.
        if iteration + 2 <= ITERATIONS {
            split_large_lists(&mut assigned, lists);
        }
        for (point, list) in assigned.into_iter().enumerate() {
            if let Some(list) = list {
                sums.add(list as usize, &sample.point(point)?);
            }
        }
        sums.move_to(level, &mut centroids);
    }
    Ok(centroids)
}

/// Gives each starved list every second point of a large one. Its own points sit this round out.
///
/// A list that starts at an outlier keeps only that point, and would cost every query a product for nothing.
fn split_large_lists(assigned: &mut [Option<u32>], lists: usize) {
    let mut sizes = vec![0; lists];
    assigned.iter().flatten().for_each(|&list| sizes[list as usize] += 1);
    let mean = assigned.len() / lists;
    let is_starved = |list: u32| sizes[list as usize] * STARVED < mean;
    let mut by_size: Vec<u32> = (0..).take(lists).collect();
    by_size.sort_by_key(|&list| Reverse(sizes[list as usize]));

    // Where each list's next point goes, and where the one after it does.
    let mut targets: Vec<[Option<u32>; 2]> = (0..).take(lists).map(|list| [Some(list); 2]).collect();
    for (&large, &small) in by_size.iter().zip(by_size.iter().rev()) {
        if !is_starved(small) || sizes[large as usize] <= mean {
            break;
        }
        targets[large as usize][1] = Some(small);
        targets[small as usize] = [None; 2];
    }
    for slot in assigned {
        if let Some(list) = *slot {
            *slot = targets[list as usize][0];
            targets[list as usize].reverse();
        }
    }
}

/// The points that are clustered. Each is stored as its values and then its step.
struct Sample {
    spool: Spool,
    count: usize,
    padded: usize,
}

impl Sample {
    fn take(
        vectors: &StoredVectors,
        space: Space,
        count: usize,
        random: &mut Random,
        resources: &Resources,
    ) -> Result<Self> {
        let chosen = random.sample(count.min(vectors.len()), vectors.len());
        let padded = space.rotation.padded();
        let mut spool = Spool::new(resources.clone());
        let round = |&vector: &usize| Ok(Point::new(space.level, &space.transform(&vectors.get(vector)?)));
        in_waves(
            chosen.len(),
            padded,
            resources,
            |range| chosen[range].iter().map(round).collect::<Result<Vec<_>>>(),
            |points| {
                for Point { values, step } in points {
                    spool.append(bytemuck::cast_slice(&values))?;
                    spool.append(&step.to_le_bytes())?;
                }
                Ok(())
            },
        )?;
        Ok(Self { spool, count: chosen.len(), padded })
    }

    fn point(&self, number: usize) -> Result<Point> {
        let mut values = vec![0i8; self.padded + 4];
        self.spool.read(number * values.len(), bytemuck::cast_slice_mut(&mut values))?;
        let step = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[self.padded..]));
        values.truncate(self.padded);
        Ok(Point { values, step })
    }
}

/// The totals of each list's points.
struct Sums {
    values: Vec<f32>,
    squares: Vec<f32>,
    counts: Vec<u32>,
    padded: usize,
}

impl Sums {
    fn new(lists: usize, padded: usize) -> Self {
        Self { values: vec![0.0; lists * padded], squares: vec![0.0; lists], counts: vec![0; lists], padded }
    }

    fn add(&mut self, list: usize, point: &Point) {
        for (sum, &value) in self.values[list * self.padded..].iter_mut().zip(&point.values) {
            *sum += f32::from(value) * point.step;
        }
        let square: i32 = point.values.iter().map(|&value| i32::from(value).pow(2)).sum();
        self.squares[list] += square as f32 * point.step * point.step;
        self.counts[list] += 1;
    }

    /// Makes the means the centroids, and starts again. A list with no point keeps its centroid.
    fn move_to(&mut self, level: Level, centroids: &mut OwnedCentroids) {
        for (list, values) in self.values.chunks_exact_mut(self.padded).enumerate() {
            let count = self.counts[list] as f32;
            if count > 0.0 {
                values.iter_mut().for_each(|value| *value /= count);
                centroids.set(level, list, values, self.squares[list] / count);
            }
        }
        self.values.fill(0.0);
        self.squares.fill(0.0);
        self.counts.fill(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_starved_list_takes_half_of_the_largest() {
        let mut assigned = [vec![Some(0); 40], vec![Some(1); 19], vec![Some(2)]].concat();
        split_large_lists(&mut assigned, 3);
        let size = |list| assigned.iter().filter(|&&assigned| assigned == list).count();
        assert_eq!([Some(0), Some(1), Some(2), None].map(size), [20, 19, 20, 1]);
    }
}
