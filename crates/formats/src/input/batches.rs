//! The rows of an input, in its one schema.

use std::iter;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use foldhash::HashSet;
use tatami_expr::schema::conform;
use tatami_runtime::{Place, Result};

use super::schedule::FilePieces;
use super::schema::with_types_hint;
use super::types::retype;
use super::{InputFile, Rejects, hive};
use crate::batch::{self, BATCH_BYTES, BATCH_ROWS};

/// Some rows of one file.
#[derive(Clone, Debug)]
pub struct InputBatch {
    /// The rows; never none.
    pub batch: RecordBatch,
    /// The file's place in [`Input::files`](super::Input::files).
    pub file: usize,
}

/// An input's rows, in order. It ends after the first error.
pub struct InputBatches {
    pub(super) pieces: FilePieces<RecordBatch>,
    pub(super) files: Arc<[InputFile]>,
    /// For each of `files`, the place of the input that it is, or lies in.
    pub(super) owners: Arc<[usize]>,
    /// For each of `files`, how many more rows to leave out.
    pub(super) to_skip: Vec<u64>,
    pub(super) rejects: Option<Rejects>,
    pub(super) schema: SchemaRef,
}

impl InputBatches {
    /// The schema of every batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Joins the batches of small files, for a caller that need not know which file a row is from.
    pub fn merged(self) -> impl Iterator<Item = Result<RecordBatch>> + Send + 'static {
        let schema = self.schema.clone();
        // Joined dictionaries may outgrow their keys.
        let is_joinable = !schema.flattened_fields().iter().any(|f| matches!(f.data_type(), DataType::Dictionary(..)));
        let is_small = move |rows, bytes| is_joinable && rows < BATCH_ROWS / 16 && bytes < BATCH_BYTES / 4;
        let mut batches = self.map(|item| item.map(|item| (batch::size(&item.batch), item.batch))).peekable();
        iter::from_fn(move || {
            let (mut bytes, first) = match batches.next()? {
                Ok(first) => first,
                Err(error) => return Some(Err(error)),
            };
            let mut rows = first.num_rows();
            let mut parts = vec![first];
            while is_small(rows, bytes)
                && let Some(Ok((size, part))) =
                    batches.next_if(|next| next.as_ref().is_ok_and(|(size, part)| is_small(part.num_rows(), *size)))
            {
                rows += part.num_rows();
                bytes += size;
                parts.push(part);
            }
            if parts.len() == 1 {
                parts.pop().map(Ok)
            } else {
                Some(concat_batches(&schema, &parts).map_err(Into::into))
            }
        })
    }

    fn try_next(&mut self) -> Result<Option<InputBatch>> {
        while let Some((file, piece)) = self.pieces.next().transpose()? {
            if let Some(rejects) = &self.rejects {
                piece.rejected.iter().try_for_each(|record| rejects.add(&self.files[file].entry.location, record))?;
            }
            let rows = piece.value.num_rows();
            let skipped = usize::try_from(self.to_skip[file]).map_or(rows, |wanted| wanted.min(rows));
            self.to_skip[file] -= skipped as u64;
            if skipped < rows {
                let batch = if skipped == 0 { piece.value } else { piece.value.slice(skipped, rows - skipped) };
                return Ok(Some(InputBatch { batch, file: self.owners[file] }));
            }
        }
        Ok(None)
    }
}

impl Iterator for InputBatches {
    type Item = Result<InputBatch>;

    fn next(&mut self) -> Option<Result<InputBatch>> {
        self.try_next().inspect_err(|_| self.pieces = Box::new(iter::empty())).transpose()
    }
}

/// Turns a file's own columns into the ones that were asked for.
pub(super) struct InputProjection {
    /// Every column that bears a wanted name, since files are matched by name and a name may repeat.
    pub named: SchemaRef,
    /// Places in `named`.
    order: Vec<usize>,
    declared: HashSet<String>,
}

impl InputProjection {
    pub fn new(schema: &Schema, columns: Option<&[usize]>, declared: &[(String, DataType)]) -> Result<Self> {
        let columns = columns.map_or_else(|| (0..schema.fields().len()).collect(), <[usize]>::to_vec);
        let wanted = schema.project(&columns)?;
        let names: HashSet<&String> = wanted.fields().iter().map(|field| field.name()).collect();
        let named: Vec<usize> =
            (0..schema.fields().len()).filter(|&at| names.contains(schema.field(at).name())).collect();
        let order = columns.iter().map(|column| named.partition_point(|other| other < column)).collect();
        let declared = declared.iter().map(|(name, _)| name.clone()).collect();
        Ok(Self { named: Arc::new(schema.project(&named)?), order, declared })
    }

    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(Arc::new(self.named.project(&self.order)?))
    }

    pub fn apply(&self, mut batch: RecordBatch, file: &InputFile) -> Result<RecordBatch> {
        if !self.declared.is_empty() || !file.partition.is_empty() {
            batch = self.with_types_and_partition(batch, file)?;
        }
        if batch.schema_ref() != &self.named {
            batch = conform(&batch, &self.named).map_err(with_types_hint)?;
        }
        let is_whole = self.order.iter().copied().eq(0..batch.num_columns());
        if is_whole { Ok(batch) } else { Ok(batch.project(&self.order)?) }
    }

    fn with_types_and_partition(&self, batch: RecordBatch, file: &InputFile) -> Result<RecordBatch> {
        let (schema, mut columns, rows) = batch.into_parts();
        let mut fields = schema.fields().to_vec();
        for wanted in self.named.fields() {
            let name = wanted.name();
            let data_type = wanted.data_type();
            let at_column = |error: tatami_runtime::Error| error.at(Place::column(name));
            if self.declared.contains(name)
                && let Some((place, own)) = schema.column_with_name(name)
            {
                if own.data_type() != data_type {
                    columns[place] = retype(&columns[place], data_type).map_err(at_column)?;
                    fields[place] = Arc::new(Field::new(name, data_type.clone(), true));
                }
            } else if let Some(value) = file.partition.value(name)
                && schema.column_with_name(name).is_none()
            {
                columns.push(hive::column(value, data_type, rows).map_err(at_column)?);
                fields.push(wanted.clone());
            }
        }
        batch::assemble(Arc::new(Schema::new(fields)), columns, rows)
    }
}
