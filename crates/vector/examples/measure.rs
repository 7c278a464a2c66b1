//! Builds an index of some vectors, and prints its build time, its size, and the recall and time of its searches.
//!
//! usage: measure VECTORS.f32 QUERIES.f32 DIMENSIONS [avx2]
//!
//! Both files are raw little-endian `f32`, as NumPy's `tofile` writes them. The metric is cosine.
#![expect(clippy::cast_possible_truncation, reason = "row numbers are small")]

use std::error::Error;
use std::time::Instant;

use fearless_simd::Level;
use tatami_runtime::Resources;
use tatami_storage::Paged;
use tatami_vector::{ExactSearch, Index, IndexBuilder, Metric, Neighbour, Plan, Query, Search, Segment, VectorSpec};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// How many true neighbours are kept for each query. They serve every filter that allows 1% of the rows or more.
const DEPTH: usize = 4000;

struct Bench {
    vectors: Vec<f32>,
    dimensions: usize,
    queries: Vec<Query>,
    truths: Vec<Vec<Neighbour>>,
    level: Level,
}

/// What is searched for, and among how many of the rows.
struct Case {
    k: usize,
    recall: f32,
    allowed_share: f64,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [vectors, queries, dimensions, rest @ ..] = &arguments[..] else {
        return Err("usage: measure VECTORS.f32 QUERIES.f32 DIMENSIONS [avx2]".into());
    };
    let level = if rest.is_empty() { Level::new() } else { avx2().ok_or("this CPU has no AVX2")? };
    let dimensions = dimensions.parse()?;
    let mut bench = Bench { vectors: read(vectors)?, dimensions, queries: Vec::new(), truths: Vec::new(), level };
    for query in read(queries)?.chunks(dimensions) {
        bench.queries.push(Query::new(query, Metric::Cosine)?.with_simd(level));
    }
    bench.truths = bench.exact(DEPTH, 0..bench.rows())?;

    let usual = Case { k: 10, recall: 0.95, allowed_share: 1.0 };
    let whole = bench.build(1)?;
    println!("{:?}", whole[0].describe());
    bench.search(&whole, &usual)?;
    for allowed_share in [0.99, 0.5, 0.1, 0.05, 0.04, 0.01, 0.0001] {
        bench.search(&whole, &Case { allowed_share, ..usual })?;
    }
    for k in [1, 100] {
        bench.search(&whole, &Case { k, ..usual })?;
    }
    for recall in [0.8, 0.9, 0.99] {
        bench.search(&whole, &Case { recall, ..usual })?;
    }
    bench.search(&bench.build(50)?, &usual)
}

fn avx2() -> Option<Level> {
    #[cfg(target_arch = "x86_64")]
    return Level::new().as_avx2().map(Level::Avx2);
    #[cfg(not(target_arch = "x86_64"))]
    None
}

fn read(path: &str) -> Result<Vec<f32>> {
    Ok(bytemuck::pod_collect_to_vec(&std::fs::read(path)?))
}

impl Bench {
    fn rows(&self) -> usize {
        self.vectors.len() / self.dimensions
    }

    fn vector(&self, row: usize) -> &[f32] {
        &self.vectors[row * self.dimensions..][..self.dimensions]
    }

    /// The true top k of some rows, for every query.
    fn exact(&self, k: usize, rows: impl Iterator<Item = usize>) -> Result<Vec<Vec<Neighbour>>> {
        let mut searches: Vec<_> = self.queries.iter().map(|query| ExactSearch::new(query, k)).collect();
        for row in rows {
            searches.iter_mut().try_for_each(|search| search.push(row as u64, self.vector(row)))?;
        }
        Ok(searches.into_iter().map(ExactSearch::finish).collect())
    }

    fn build(&self, segments: usize) -> Result<Vec<Index>> {
        let start = Instant::now();
        let mut indexes = Vec::new();
        for vectors in self.vectors.chunks(self.rows().div_ceil(segments) * self.dimensions) {
            let spec = VectorSpec::new("v", Metric::Cosine);
            let mut builder = IndexBuilder::new(spec, &Resources::default()).with_simd(self.level);
            vectors.chunks(self.dimensions).try_for_each(|vector| builder.push(Some(vector)))?;
            let mut body = Vec::new();
            let head = builder.finish(&mut body)?;
            indexes.push(Index::open(Paged::from_bytes(&body)?, &head)?);
        }
        let bytes = indexes.iter().map(Index::bytes).sum::<u64>() as f64;
        let share = bytes / (4 * self.vectors.len()) as f64;
        println!("{segments} segments: {:.2?}, {:.1} MB, {share:.4} of the vectors", start.elapsed(), bytes / 1e6);
        Ok(indexes)
    }

    fn search(&self, indexes: &[Index], &Case { k, recall, allowed_share }: &Case) -> Result<()> {
        let mut rng = fastrand::Rng::with_seed(1);
        let passes: Vec<bool> = (0..self.rows()).map(|_| rng.f64() < allowed_share).collect();
        let word = |passes: &[bool]| passes.iter().rev().fold(0, |word, &passes| word << 1 | u64::from(passes));
        let segment_rows = indexes[0].rows() as usize;
        let bitmaps: Vec<Vec<u64>> =
            passes.chunks(segment_rows).map(|rows| rows.chunks(64).map(word).collect()).collect();
        let segment = |number: usize| Segment {
            index: &indexes[number],
            first_row: (number * segment_rows) as u64,
            allowed: (allowed_share < 1.0).then_some(&bitmaps[number]),
        };
        let segments: Vec<Segment> = (0..indexes.len()).map(segment).collect();
        let resources = Resources::default();
        let search = |query| Search::new(query, &segments, k, &resources)?.with_recall(recall);
        let run_all =
            || self.queries.iter().map(|query| search(query)?.run()).collect::<tatami_runtime::Result<Vec<_>>>();

        let results = run_all()?;
        let mut seconds = f64::MAX;
        for _ in 0..5 {
            let start = Instant::now();
            run_all()?;
            seconds = seconds.min(start.elapsed().as_secs_f64());
        }

        // Rescoring keeps every true neighbour that is among the candidates.
        let narrow = (allowed_share < 0.01).then(|| self.exact(k, (0..self.rows()).filter(|&row| passes[row])));
        let narrow = narrow.transpose()?;
        let (mut met, mut wanted) = (0, 0);
        for (found, truth) in results.iter().zip(narrow.as_ref().unwrap_or(&self.truths)) {
            for hit in truth.iter().filter(|hit| passes[hit.row as usize]).take(k) {
                met += usize::from(found.neighbours.iter().any(|neighbour| neighbour.row == hit.row));
                wanted += 1;
            }
        }
        let count = results.len();
        let plan: Plan = search(&self.queries[0])?.plan();
        println!(
            "k {k:3}, asked {recall:.2}, allowed {allowed_share:6}: recall {:.4}, {:6.1} µs, {plan:?}, {} lists, {} scanned, {} refined",
            met as f64 / f64::from(wanted),
            seconds * 1e6 / count as f64,
            results.iter().map(|found| found.lists).sum::<usize>() / count,
            results.iter().map(|found| found.scanned).sum::<usize>() / count,
            results.iter().map(|found| found.refined).sum::<usize>() / count,
        );
        Ok(())
    }
}
