//! Writes one file: its columns, and the indexes over the same rows.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use tatami_expr::schema::{RowChange, restate};
use tatami_file::{Sorter, WriteOptions, Writer};
use tatami_runtime::{Error, Resources, Result, Unit};
use tatami_search::IndexSpec;
use tatami_storage::{Entry, Output};
use tatami_vector::VectorSpec;

use crate::Dataset;
use crate::index::{IndexKind, PendingIndexes};

// Percentages of the memory budget. What is left is for the input, and the allocator's slack.
const SORT_SHARE: usize = 45;
const COLUMNS_SHARE: usize = 70;
const COLUMNS_SHARE_BESIDE_INDEX: usize = 40;
const INDEX_SHARE: usize = 40;

/// How a file is laid out and indexed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Layout {
    /// The columns to search, if any.
    pub index: Option<IndexSpec>,
    /// The columns of vectors to index.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vectors: Vec<VectorSpec>,
    /// Compression, keys and sizes.
    pub columns: WriteOptions,
}

impl Layout {
    /// The indexes that it asks for, in the order of their sections.
    pub fn indexes(&self) -> Vec<&dyn IndexKind> {
        let mut kinds: Vec<&dyn IndexKind> = self.index.iter().map(|spec| spec as &dyn IndexKind).collect();
        kinds.extend(self.vectors.iter().map(|spec| spec as &dyn IndexKind));
        kinds.sort_by_key(|kind| kind.section());
        kinds
    }
}

/// Streams rows into a file. Dropping it before [`FileWriter::commit`] leaves nothing behind.
pub struct FileWriter {
    schema: SchemaRef,
    columns: Writer,
    indexes: PendingIndexes,
    sorter: Option<Sorter>,
    rows: u64,
    resources: Resources,
}

impl FileWriter {
    /// A writer that refuses rows out of the order of the layout's sort key.
    #[doc(hidden)]
    pub fn new(output: Output, schema: SchemaRef, layout: &Layout, resources: &Resources) -> Result<Self> {
        let kinds = layout.indexes();
        kinds.iter().try_for_each(|kind| kind.check(&schema))?;
        if kinds.windows(2).any(|pair| pair[0].section() == pair[1].section()) {
            return Err(Error::usage("a column can have only one vector index"));
        }
        let indexes = PendingIndexes::start(&kinds, &resources.share(INDEX_SHARE), |kind, share| {
            kind.build(layout.columns.compression, share)
        })?;
        let columns_share = if kinds.is_empty() { COLUMNS_SHARE } else { COLUMNS_SHARE_BESIDE_INDEX };
        Self::with_indexes(output, schema, layout, indexes, columns_share, resources)
    }

    /// A writer that must be given just the rows of `source`, in order. It merges the indexes that `source` has, which
    /// is quicker than building new ones.
    #[doc(hidden)]
    pub fn merging(output: Output, source: &Dataset, layout: &Layout, resources: &Resources) -> Result<Self> {
        // Indexes are merged after the last row, so they can have the memory that the columns had.
        let share = resources.share(COLUMNS_SHARE);
        let indexes = PendingIndexes::start(&layout.indexes(), &share, |kind, share| {
            kind.merge(source.fragments(), layout.columns.compression, share)
        })?;
        Self::with_indexes(output, source.schema().clone(), layout, indexes, COLUMNS_SHARE, resources)
    }

    fn with_indexes(
        output: Output,
        schema: SchemaRef,
        layout: &Layout,
        indexes: PendingIndexes,
        columns_share: usize,
        resources: &Resources,
    ) -> Result<Self> {
        let columns = Writer::new(output, schema.clone(), &layout.columns, &resources.share(columns_share))?;
        let columns = columns.with_sections(indexes.sections());
        Ok(Self { schema, columns, indexes, sorter: None, rows: 0, resources: resources.clone() })
    }

    /// A writer that sorts its rows by the layout's sort key, if there is one.
    #[doc(hidden)]
    pub fn sorting(output: Output, schema: SchemaRef, layout: &Layout, resources: &Resources) -> Result<Self> {
        let Some(key) = &layout.columns.sort_key else { return Self::new(output, schema, layout, resources) };
        let names = schema.fields().iter().map(|field| field.name().as_str());
        let column = schema.index_of(key).map_err(|_| Error::unknown_column(key, names))?;
        let schema = Arc::new(restate(&schema, schema.fields().clone(), RowChange::Changed));
        let sorter = Sorter::new(schema.clone(), column, &resources.share(SORT_SHARE))?;
        Ok(Self { sorter: Some(sorter), ..Self::new(output, schema, layout, &resources.share(100 - SORT_SHARE))? })
    }

    /// Appends rows. An error counts them from 0, in the order in which they were given.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.resources.cancel.check()?;
        let first_row = self.rows;
        self.rows += batch.num_rows() as u64;
        match &mut self.sorter {
            Some(sorter) => {
                // After the sort, nothing tells where a bad row came from.
                self.indexes.check(batch, first_row)?;
                sorter.push(batch.clone())
            }
            None => self.append(batch),
        }
    }

    /// The rows written so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The schema of the rows.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Ends the file and makes it appear, whole.
    pub fn commit(mut self) -> Result<Entry> {
        if let Some(sorter) = self.sorter.take() {
            self.resources.begin("writing sorted rows", Some(self.rows), Unit::Items);
            for batch in sorter.finish()? {
                let batch = batch?;
                self.append(&batch)?;
                self.resources.advance(batch.num_rows() as u64);
            }
        }
        let mut closing = self.columns.end_rows()?;
        self.indexes.finish(&mut closing)?;
        closing.commit()
    }

    fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        self.columns.write(batch)?;
        self.indexes.push(batch)
    }
}
