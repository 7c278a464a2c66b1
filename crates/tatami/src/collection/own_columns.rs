//! Tells the columns that one of several inputs lacks from those in which it has nulls.
//!
//! Inputs that are read together get one schema, but an upsert must know which columns each of them really had.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tatami_formats::{Input, InputBatch, ReadOptions};

use crate::{ErrorKind, Resources, Result};

pub(super) struct OwnColumns<'a> {
    input: &'a Input,
    read: ReadOptions,
    resources: Resources,
    /// The file that was last opened alone, and its columns, if it can be read alone.
    last: Option<(usize, Option<SchemaRef>)>,
}

impl<'a> OwnColumns<'a> {
    pub fn new(input: &'a Input, read: &ReadOptions, resources: &Resources) -> Self {
        // These would give the file columns that it lacks, or fail if it lacks them.
        let read = ReadOptions { types: Vec::new(), expected: None, chunk: None, ..read.clone() };
        Self { input, read, resources: Resources { progress: None, ..resources.clone() }, last: None }
    }

    /// The batch, less the columns that only the other inputs have.
    pub fn of(&mut self, InputBatch { batch, file }: &InputBatch) -> Result<RecordBatch> {
        let is_empty = |index: usize| batch.column(index).logical_null_count() == batch.num_rows();
        if self.input.files().len() == 1 || !(0..batch.num_columns()).any(is_empty) {
            return Ok(batch.clone());
        }
        let own = self.schema_of(*file)?;
        let is_own = |index: usize| own.is_some_and(|own| own.index_of(batch.schema_ref().field(index).name()).is_ok());
        let kept: Vec<usize> = (0..batch.num_columns()).filter(|&index| !is_empty(index) || is_own(index)).collect();
        Ok(batch.project(&kept)?)
    }

    fn schema_of(&mut self, file: usize) -> Result<Option<&SchemaRef>> {
        if self.last.as_ref().is_none_or(|(last, _)| *last != file) {
            let schema = match Input::from_files(vec![self.input.files()[file].clone()], &self.read, &self.resources) {
                Ok(alone) => Some(alone.schema()),
                // Its dates, say, may be clear only beside the others'. Taking its empty columns as lacking loses nothing.
                Err(error) if error.kind() == ErrorKind::Input => None,
                Err(error) => return Err(error),
            };
            self.last = Some((file, schema));
        }
        Ok(self.last.as_ref().and_then(|(_, schema)| schema.as_ref()))
    }
}
