//! A union-find over rows, whose roots are the first rows of their clusters.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use tatami_runtime::{Resources, Result};

use crate::scan::unset_bits;
use crate::scratch::PagedArray;

pub(super) struct Forest {
    /// How far before each row its parent is: 0 for a root.
    distances: PagedArray,
    /// The rows that are in a cluster with any other. The rest never touch the array.
    clustered: BooleanBufferBuilder,
}

impl Forest {
    pub fn new(rows: u64, resources: &Resources) -> Self {
        Self { distances: PagedArray::new(resources), clustered: unset_bits(rows) }
    }

    /// The first row of the cluster. Each step halves the path for later calls.
    pub fn root(&mut self, mut row: u64) -> Result<u64> {
        if !self.clustered.get_bit(row as usize) {
            return Ok(row);
        }
        loop {
            let parent = row - self.distances.get(row)?;
            let grandparent = parent - self.distances.get(parent)?;
            if grandparent == parent {
                return Ok(parent);
            }
            self.distances.set(row, row - grandparent)?;
            row = grandparent;
        }
    }

    pub fn join(&mut self, left: u64, right: u64) -> Result<()> {
        let left = self.root(left)?;
        let right = self.root(right)?;
        if left != right {
            self.clustered.set_bit(left as usize, true);
            self.clustered.set_bit(right as usize, true);
            self.distances.set(left.max(right), left.abs_diff(right))?;
        }
        Ok(())
    }

    pub fn clustered(&self) -> BooleanBuffer {
        self.clustered.finish_cloned()
    }
}
