//! Batches in memory as a table.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::datatypes::SchemaRef;
use tatami_sql::{BatchStream, Input};

use crate::{Location, Projection, Result};

pub(super) struct MemoryTable {
    /// What its `_file` is.
    pub location: Location,
    pub schema: SchemaRef,
    pub batches: Arc<[RecordBatch]>,
}

impl Input for MemoryTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn locations(&self) -> Vec<Location> {
        Vec::new()
    }

    fn size(&self) -> u64 {
        self.batches.iter().map(|batch| batch.get_array_memory_size() as u64).sum()
    }

    fn read(&self, columns: &[String]) -> Result<BatchStream> {
        let projection = Projection::new(&self.schema, Some(columns))?;
        let batches = self.batches.clone();
        let location = self.location.clone();
        let mut next_row = 0;
        Ok(Box::new((0..batches.len()).map(move |number| {
            let batch = &batches[number];
            let rows = next_row..next_row + batch.num_rows() as u64;
            next_row = rows.end;
            let numbers = || Ok(UInt64Array::from_iter_values(rows.clone()));
            projection.assemble(batch.num_rows(), |column| Some(batch.column(column).clone()), numbers, &location)
        })))
    }
}
