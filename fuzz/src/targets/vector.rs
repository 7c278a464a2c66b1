//! A vector index. An input is a byte for the action, the head and the body.

use fearless_simd::Level;
use tatami_runtime::Result;
use tatami_storage::Paged;
use tatami_vector::{Index, IndexBuilder, Metric, Query, Search, Segment, VectorSpec, Verifier};

use super::Target;
use crate::parts::{join, split};
use crate::samples::one_thread;

pub const TARGET: Target = Target { name: "vector", seeds, run, files: None };

const VERIFY: u8 = 255;

/// Every seventh row is null, and the others lie in three clusters.
fn vector(row: usize, dimensions: usize) -> Option<Vec<f32>> {
    let value = |at: usize| (4 * ((row + at) % 3) + row * (at + 1) % 5 + 1) as f32;
    (row % 7 != 6).then(|| (0..dimensions).map(value).collect())
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (metric, dimensions, rows) in [(Metric::Cosine, 3, 240), (Metric::Dot, 128, 20), (Metric::L2, 256, 9)] {
        let mut builder = IndexBuilder::new(VectorSpec::new("v", metric), &one_thread());
        (0..rows).for_each(|row| builder.push(vector(row, dimensions).as_deref()).unwrap());
        let mut body = Vec::new();
        let head = builder.finish(&mut body).unwrap();
        seeds.extend([0, 1, 2, 4, 9, 66, VERIFY].map(|action| [vec![action], join(&[&head, &body])].concat()));
    }
    seeds
}

fn run(input: &[u8]) -> Result<()> {
    let Some((&action, rest)) = input.split_first() else { return Ok(()) };
    let [head, body] = split(rest);
    let index = Index::open(Paged::from_bytes(body)?, head)?;
    let rows = index.describe().rows as usize;
    let resources = one_thread();
    if action == VERIFY {
        let mut verifier = Verifier::new(&index, &resources);
        (0..rows).try_for_each(|row| verifier.push(vector(row, index.dimensions()).as_deref()))?;
        return verifier.finish();
    }
    let level = if action & 4 == 0 { Level::new() } else { Level::baseline() };
    let query = Query::new(&vector(1, index.dimensions()).unwrap(), index.spec().metric)?.with_simd(level);
    let word = [None, Some(0xf0f3_3fff_0000_ffff), Some(0x100), Some(u64::MAX)][usize::from(action & 3)];
    let allowed = word.map(|word| vec![word; rows.div_ceil(64)]);
    let segments = [Segment { index: &index, first_row: 0, allowed: allowed.as_deref() }];
    let found = Search::new(&query, &segments, usize::from(action >> 3) + 1, &resources)?.run()?;
    assert!(found.neighbours.iter().all(|hit| hit.row < rows as u64 && hit.score.is_finite()));
    Ok(())
}
