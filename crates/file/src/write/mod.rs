//! Writes a file as its rows stream in.

mod choices;
mod chunk;
mod closing;
mod grouping;
mod options;
mod schedule;
mod sink;
mod tiles;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
pub use closing::Closing;
use grouping::PendingGroup;
use options::ResolvedOptions;
pub use options::{MAX_GROUP_BYTES, WriteOptions};
use schedule::Schedule;
use sink::ChunkSink;
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::Output;
pub(crate) use tiles::Tiles;

use crate::layout::{MAX_ROWS, SectionId};
use crate::zones::Ascent;

/// Streams record batches into a file, encoding on all threads. The bytes depend neither on the number of threads nor
/// on how the rows are cut into batches. Dropping it leaves nothing behind.
pub struct Writer {
    schema: SchemaRef,
    layout: Arc<ResolvedOptions>,
    group: PendingGroup,
    rows: u64,
    ascent: Ascent,
    schedule: Schedule,
    /// Rows may have been lost with it, so every later call repeats it.
    failure: Option<Error>,
}

impl Writer {
    /// Starts a file.
    pub fn new(output: Output, schema: SchemaRef, options: &WriteOptions, resources: &Resources) -> Result<Self> {
        let layout = Arc::new(ResolvedOptions::new(&schema, options, resources)?);
        let sink = ChunkSink::new(output, &schema, options, &layout, resources)?;
        let schedule = Schedule::new(sink, schema.clone(), layout.clone(), resources);
        Ok(Self {
            schema,
            layout,
            group: PendingGroup::default(),
            rows: 0,
            ascent: Ascent::default(),
            schedule,
            failure: None,
        })
    }

    /// Says, before any row is written, which sections will follow the rows.
    #[must_use]
    pub fn with_sections(mut self, sections: Vec<SectionId>) -> Self {
        self.schedule.sink.sections = sections;
        self
    }

    /// Appends rows. A batch that does not fit the schema, or breaks the sort key's order, is refused whole.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.check_not_failed()?;
        self.check(batch)?;
        self.append(batch.clone()).inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Writes the last rows. Sections may follow.
    pub fn end_rows(mut self) -> Result<Closing> {
        self.check_not_failed()?;
        if self.group.rows > 0 {
            self.schedule.submit(self.group)?;
        }
        self.schedule.finish()?.close()
    }

    fn check_not_failed(&self) -> Result<()> {
        match &self.failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(()),
        }
    }

    fn check(&mut self, batch: &RecordBatch) -> Result<()> {
        let found = batch.num_columns();
        let expected = self.schema.fields().len();
        if found != expected {
            return Err(Error::input(format_args!("a batch has {found} columns, and the file {expected}")));
        }
        for ((column, given), field) in
            batch.columns().iter().zip(batch.schema_ref().fields()).zip(self.schema.fields())
        {
            if given.name() != field.name() || given.data_type() != field.data_type() {
                let [given, field] = [given, field].map(|field| format!("{:?} ({})", field.name(), field.data_type()));
                return Err(Error::input(format_args!("a batch has the column {given} where the file has {field}")));
            }
            if !field.is_nullable() && column.null_count() > 0 {
                return Err(Error::input(format_args!("column {:?} has nulls, and may not", field.name())));
            }
        }
        if self.rows + batch.num_rows() as u64 > MAX_ROWS {
            return Err(Error::limit(format_args!("a file holds at most {MAX_ROWS} rows"))
                .with_hint("a collection holds any number"));
        }
        if let Some(key) = self.layout.sort_key
            && let Some(row) = self.ascent.first_descent(batch.column(key))?
        {
            let row = self.rows + row as u64;
            let name = self.schema.field(key).name();
            return Err(Error::input(format_args!("row {row} is out of order for the sort key {name:?}"))
                .with_hint("sort the rows first: ascending, with nulls last"));
        }
        Ok(())
    }

    fn append(&mut self, mut batch: RecordBatch) -> Result<()> {
        while batch.num_rows() > 0 {
            let taken = self.group.take_from(&batch, self.layout.group_rows, self.layout.group_bytes)?;
            self.rows += taken as u64;
            batch = batch.slice(taken, batch.num_rows() - taken);
            if taken == 0 || self.group.rows == self.layout.group_rows {
                self.schedule.submit(std::mem::take(&mut self.group))?;
            }
        }
        Ok(())
    }
}
