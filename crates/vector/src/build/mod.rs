//! From rows to an index.
//!
//! 1. The vectors are kept as they come, in memory or in a scratch file (`vectors`).
//! 2. A sample of them gives the centre and the centroids (`kmeans`).
//! 3. One pass assigns and codes every vector, and finds the true neighbours of some sample queries (`trial`).
//! 4. The codes are sorted by list and written (`lists`).
//!
//! Every choice follows from the vectors alone, so threads, memory and the instruction set change no byte.

mod kmeans;
mod lists;
mod sorter;
mod space;
mod spool;
mod trial;
mod vectors;

use std::io::Write;
use std::ops::Range;

use fearless_simd::Level;
use tatami_runtime::fork::Mutex;
use tatami_runtime::{Error, Place, Resources, Result, Unit};

use lists::ListWriter;
pub(crate) use space::Space;
use trial::{Trial, TrueNeighbours};
use vectors::StoredVectors;

use crate::centroids::{Centroids, Point};
use crate::layout::{Directory, Head, MAX_EXTRA_BITS, Shape};
use crate::random::Random;
use crate::rotation::Rotation;
use crate::spec::check_dimensions;
use crate::{Metric, VectorSpec};

/// The percentages of the memory for the vectors, for the sample and later the codes, and for the tasks that are under
/// way. The rest is for the centroids.
const VECTORS_SHARE: usize = 40;
const CODES_SHARE: usize = 35;
const TASKS_SHARE: usize = 15;

/// About how many numbers one task takes, and the bytes that it and its waiting results hold.
const TASK_VALUES: usize = 128 << 10;
const BYTES_PER_THREAD: usize = 6 << 20;
const TASKS_PER_THREAD: usize = 8;

/// Shorter lists would cost more in centroids than they save in codes.
const MIN_LIST_LENGTH: usize = 96;
const MAX_LISTS: usize = 16_384;
/// With fewer extra bits, even rescoring would miss too much.
const MIN_EXTRA_BITS: u32 = 3;
/// How many vectors the centre is the mean of.
const CENTRE_SAMPLE: usize = 4096;

/// Builds the index of one column from its rows, in order.
pub struct IndexBuilder {
    spec: VectorSpec,
    resources: Resources,
    level: Level,
    rows: u32,
    vectors: StoredVectors,
    /// Room for one vector. It is empty until the dimensions are known.
    prepared: Vec<f32>,
}

impl IndexBuilder {
    /// A builder with no rows. The first vector decides how many dimensions all must have.
    pub fn new(spec: VectorSpec, resources: &Resources) -> Self {
        let vectors = StoredVectors::new(0, resources.clone());
        Self { spec, resources: resources.clone(), level: Level::new(), rows: 0, vectors, prepared: Vec::new() }
    }

    /// Builds with another instruction set, which changes no byte.
    #[must_use]
    pub fn with_simd(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Takes the next row. A null is never a hit. A vector of another length, one with a NaN or an infinity, and all
    /// zeros under cosine are errors that name the row, counted from 0.
    pub fn push(&mut self, vector: Option<&[f32]>) -> Result<()> {
        let row = self.rows;
        if row == u32::MAX {
            return Err(Error::limit(format!("a vector index holds at most {row} rows")));
        }
        if let Some(vector) = vector {
            // The check leaves the vector in `prepared`.
            self.check(row.into(), vector)?;
            self.vectors.push(row, &self.prepared)?;
        }
        self.rows += 1;
        Ok(())
    }

    /// Fails as [`IndexBuilder::push`] would, and calls the vector's row `row`. It adds nothing to the index.
    pub fn check(&mut self, row: u64, vector: &[f32]) -> Result<()> {
        self.prepare(vector).map_err(|error| error.at_all([Place::Row(row), Place::column(&self.spec.column)]))
    }

    fn prepare(&mut self, vector: &[f32]) -> Result<()> {
        if self.prepared.is_empty() {
            check_dimensions(vector.len())?;
            self.prepared = vec![0.0; vector.len()];
            self.vectors = StoredVectors::new(vector.len(), self.resources.share(VECTORS_SHARE));
        }
        self.spec.metric.prepare(self.level, vector, &mut self.prepared)
    }

    /// Writes the body of the index, and returns its head.
    pub fn finish(self, body: &mut dyn Write) -> Result<Vec<u8>> {
        let Self { spec, resources, level, rows, vectors, prepared } = self;
        let threads = resources.share(TASKS_SHARE).at_bytes_per_thread(BYTES_PER_THREAD).threads;
        let resources = Resources { threads, ..resources.share(CODES_SHARE) };
        let shape = choose_shape(prepared.len(), rows, vectors.len());
        let rotation = Rotation::new(shape.dimensions);
        let (mean, typical_length) = mean_and_length(&vectors, shape.dimensions)?;
        let centre = rotation.apply(level, &mean);
        let space = Space { level, metric: spec.metric, rotation: &rotation, centre: &centre };

        let mut centroids = kmeans::train(&vectors, space, shape.lists, &resources)?;
        let trial = Trial::new(&vectors, space, centroids.borrow(), typical_length)?;
        let (lists, neighbours) = encode_all(&vectors, space, centroids.borrow(), shape, &trial, &resources)?;
        // Vectors go to the nearest list whatever the metric, since that makes residuals short. Queries go by the metric.
        if spec.metric != Metric::L2 {
            for list in 0..shape.lists {
                centroids.own_terms[list] = space.own_term(&centroids.borrow().get(list));
            }
        }
        let directory = Directory { centre: &centre, centroids: centroids.borrow(), starts: &lists.starts() };
        let calibration = trial.calibrate(neighbours, &vectors, directory, shape.extra_bits, &resources)?;
        drop(vectors);

        directory.write(body)?;
        lists.finish(body)?;
        Ok(Head { spec, shape, typical_length, calibration }.to_bytes())
    }
}

/// The number of lists, and the most bits that keep the index within a quarter of the vectors as `f32`.
fn choose_shape(dimensions: usize, rows: u32, vectors: usize) -> Shape {
    // The centroids that a query scores and the codes that it scans balance at some multiple of the root.
    let lists = (vectors / MIN_LIST_LENGTH).min(vectors.isqrt() * 13 / 2).clamp(vectors.min(1), MAX_LISTS);
    let vectors = u32::try_from(vectors).unwrap_or(rows);
    let with_bits = |extra_bits| Shape { dimensions, extra_bits, rows, vectors, lists };
    // Nulls, and the padding of a tiny index, are no reason to make its codes worse.
    let fits = |&extra_bits: &u32| {
        let counted = vectors.max(1 << 16);
        let lists = if counted == vectors { lists } else { counted as usize / MIN_LIST_LENGTH };
        let shape = Shape { rows: counted, vectors: counted, lists, ..with_bits(extra_bits) };
        shape.regions().positions.end() <= u64::from(counted) * dimensions as u64
    };
    with_bits((MIN_EXTRA_BITS..=MAX_EXTRA_BITS).rev().find(fits).unwrap_or(MIN_EXTRA_BITS))
}

/// The mean of a sample of the vectors, and the root of their mean squared length.
#[expect(clippy::cast_possible_truncation, reason = "means of f32 values")]
fn mean_and_length(vectors: &StoredVectors, dimensions: usize) -> Result<(Vec<f32>, f32)> {
    let sample = Random::new(0).sample(CENTRE_SAMPLE.min(vectors.len()), vectors.len());
    let mut sums = vec![0.0; dimensions];
    let mut squares = 0.0;
    for &number in &sample {
        for (sum, value) in sums.iter_mut().zip(vectors.get(number)?) {
            *sum += f64::from(value);
            squares += f64::from(value) * f64::from(value);
        }
    }
    let count = sample.len().max(1) as f64;
    Ok((sums.iter().map(|sum| (sum / count) as f32).collect(), (squares / count).sqrt() as f32))
}

/// Assigns and codes every vector, and shows it to the trial's queries.
fn encode_all(
    vectors: &StoredVectors,
    space: Space,
    centroids: Centroids,
    shape: Shape,
    trial: &Trial,
    resources: &Resources,
) -> Result<(ListWriter, TrueNeighbours)> {
    let mut writer = ListWriter::new(shape, resources.clone());
    // The best of all the contenders are the same in whatever order tasks add theirs.
    let neighbours = Mutex::new(trial.no_neighbours());
    let encode_some = |numbers: Range<usize>| {
        let mut rows = Vec::new();
        let mut transformed = Vec::new();
        vectors.for_each(numbers.clone(), |row, vector| {
            rows.push(row);
            transformed.push(space.transform(vector));
        })?;
        let points: Vec<Point> = transformed.iter().map(|vector| Point::new(space.level, vector)).collect();
        let lists = centroids.nearest(space.level, &points);
        let thresholds = neighbours.lock().thresholds();
        let contenders = trial.contenders(numbers.start, &transformed, &lists, &thresholds);
        neighbours.lock().extend(contenders);
        let encode = |at: usize| space.encode(&transformed[at], &centroids.get(lists[at] as usize), shape.extra_bits);
        Ok((0..rows.len()).map(|at| (rows[at], lists[at], encode(at))).collect::<Vec<_>>())
    };
    resources.begin("coding vectors", Some(vectors.len() as u64), Unit::Items);
    in_waves(vectors.len(), shape.padded(), resources, encode_some, |codes| {
        resources.advance(codes.len() as u64);
        codes.iter().try_for_each(|(row, list, code)| writer.push(*row, *list, code))
    })?;
    Ok((writer, neighbours.into_inner()))
}

/// Runs `work` on ranges of `count` vectors in parallel, and hands the results to `take` in order, a few at a time.
fn in_waves<T: Send>(
    count: usize,
    padded: usize,
    resources: &Resources,
    work: impl Fn(Range<usize>) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let task_length = TASK_VALUES / padded.max(1);
    let tasks: Vec<_> = (0..count).step_by(task_length).map(|start| start..count.min(start + task_length)).collect();
    for wave in tasks.chunks(resources.threads.max(1) * TASKS_PER_THREAD) {
        resources.map(wave.iter().cloned(), &work)?.into_iter().try_for_each(&mut take)?;
    }
    Ok(())
}
