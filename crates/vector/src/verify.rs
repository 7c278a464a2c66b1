//! Checks an index against the rows that it was built from.

use fearless_simd::Level;
use tatami_runtime::{Error, Place, Resources, Result};

use crate::Index;
use crate::build::Space;
use crate::codes::signs::{BATCH, read_lane};
use crate::layout::{NO_POSITION, damaged};

/// Rows are checked in parallel once this many numbers have come.
const WAITING_VALUES: usize = 1 << 20;
/// How many rows one task checks.
const TASK_ROWS: usize = 128;

/// Takes the rows of an index in order, and checks that each has a place of its own, with the code that it should have.
///
/// Which list a vector is in decides how soon it is found and not its score, so any list is accepted.
pub struct Verifier<'a> {
    index: &'a Index,
    resources: &'a Resources,
    waiting: Vec<(u32, Option<Vec<f32>>)>,
    rows: u32,
    vectors: u32,
}

impl<'a> Verifier<'a> {
    /// A verifier that has seen no row.
    pub fn new(index: &'a Index, resources: &'a Resources) -> Self {
        Self { index, resources, waiting: Vec::new(), rows: 0, vectors: 0 }
    }

    /// Takes the next row. The error may be about an earlier one.
    pub fn push(&mut self, vector: Option<&[f32]>) -> Result<()> {
        if self.rows == self.index.rows() {
            return Err(damaged("it has fewer rows than its column"));
        }
        self.waiting.push((self.rows, vector.map(Vec::from)));
        self.rows += 1;
        self.vectors += u32::from(vector.is_some());
        if self.waiting.len() * self.index.dimensions().max(16) >= WAITING_VALUES {
            self.check_waiting()?;
        }
        Ok(())
    }

    /// Checks what is left.
    pub fn finish(mut self) -> Result<()> {
        self.check_waiting()?;
        let shape = self.index.head.shape;
        if (self.rows, self.vectors) != (shape.rows, shape.vectors) {
            return Err(damaged("it has more rows or vectors than its column"));
        }
        self.check_centroids()
    }

    fn check_centroids(&self) -> Result<()> {
        let view = self.index.paged.view();
        let directory = self.index.directory(&view)?;
        let centroids = directory.centroids;
        for list in 0..directory.lists() {
            let square: f32 = centroids.get(list).iter().map(|value| value * value).sum();
            let is_close = (square - centroids.squared_lengths[list]).abs() <= square * 1e-2 + f32::MIN_POSITIVE;
            if !(is_close && centroids.stretches[list].is_finite() && centroids.own_terms[list].is_finite()) {
                return Err(damaged("a centroid does not match its factors"));
            }
        }
        Ok(())
    }

    fn check_waiting(&mut self) -> Result<()> {
        self.resources.map(self.waiting.chunks(TASK_ROWS), |rows| check_rows(self.index, rows))?;
        self.waiting.clear();
        Ok(())
    }
}

fn check_rows(index: &Index, rows: &[(u32, Option<Vec<f32>>)]) -> Result<()> {
    let view = index.paged.view();
    let directory = index.directory(&view)?;
    let shape = index.head.shape;
    let level = Level::new();
    let space = Space { level, metric: index.spec().metric, rotation: index.rotation(), centre: directory.centre };
    let mut prepared = vec![0.0; shape.dimensions];
    for (row, vector) in rows {
        let at_row = |error: Error| error.at(Place::Row((*row).into()));
        let position = index.position_of(&view, *row as usize)?;
        let Some(vector) = vector else {
            if position != NO_POSITION {
                return Err(at_row(damaged("it has a vector for a null")));
            }
            continue;
        };
        if position >= shape.vectors || index.row_at(&view, position as usize)? != *row {
            return Err(at_row(damaged("the row is not in its place")));
        }
        space.metric.prepare(level, vector, &mut prepared).map_err(at_row)?;
        let centroid = directory.centroids.get(directory.list_of(position));
        let code = space.encode(&space.transform(&prepared), &centroid, shape.extra_bits);
        let position = position as usize;
        let signs = read_lane(view.get(index.regions.batches.item(position / BATCH))?, position % BATCH);
        let refinement = view.get(index.regions.refinements.item(position))?;
        if signs != (code.signs, code.sign_factors) || refinement != code.refinement {
            return Err(at_row(damaged("the row's code is not that of its vector")));
        }
    }
    Ok(())
}
