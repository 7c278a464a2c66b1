//! The vectors that a builder has been given. It can code none until it has seen them all.

use std::ops::Range;

use tatami_runtime::{Resources, Result};

use super::spool::Spool;

/// Prepared vectors, numbered from 0 with no gaps for nulls. Each is stored after its row.
pub(super) struct StoredVectors {
    spool: Spool,
    dimensions: usize,
}

impl StoredVectors {
    pub fn new(dimensions: usize, resources: Resources) -> Self {
        Self { spool: Spool::new(resources), dimensions }
    }

    fn record_bytes(&self) -> usize {
        4 * (1 + self.dimensions)
    }

    pub fn len(&self) -> usize {
        self.spool.len() / self.record_bytes()
    }

    pub fn push(&mut self, row: u32, vector: &[f32]) -> Result<()> {
        self.spool.append(&row.to_le_bytes())?;
        self.spool.append(bytemuck::cast_slice(vector))
    }

    pub fn get(&self, number: usize) -> Result<Vec<f32>> {
        let mut vector = vec![0.0; self.dimensions];
        self.spool.read(number * self.record_bytes() + 4, bytemuck::cast_slice_mut(&mut vector))?;
        Ok(vector)
    }

    /// Shows some vectors in order, each with its row.
    pub fn for_each(&self, numbers: Range<usize>, mut visit: impl FnMut(u32, &[f32])) -> Result<()> {
        let mut records = vec![0u32; numbers.len() * (1 + self.dimensions)];
        self.spool.read(numbers.start * self.record_bytes(), bytemuck::cast_slice_mut(&mut records))?;
        for record in records.chunks_exact(1 + self.dimensions) {
            visit(record[0], bytemuck::cast_slice(&record[1..]));
        }
        Ok(())
    }
}
