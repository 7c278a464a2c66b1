//! Steps that read all of a stream before they give its first row.

use std::io::{BufWriter, Seek};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use tatami_expr::schema::{RowChange, restate};
use tatami_file::Shuffler;
use tatami_formats::Categories;

use crate::{Error, Resources, Result, Rows};

impl Rows {
    /// Reads all the rows, and gives them back in a uniformly random order, or the first `limit` of that order.
    ///
    /// The order depends only on `seed` and on the number of rows. What does not fit in memory waits in a scratch file.
    pub fn shuffled(&mut self, seed: u64, limit: Option<u64>, resources: &Resources) -> Result<Self> {
        let schema = SchemaRef::new(restate(self.schema(), self.schema().fields().clone(), RowChange::Changed));
        let mut shuffler = Shuffler::new(&schema, seed, limit, resources);
        let mut categories = CategoryKeeper::new(&schema);
        for batch in self {
            let batch = batch?;
            categories.add(&batch)?;
            shuffler.push(&batch)?;
        }
        let total = shuffler.rows();
        let rows = categories.restore(Self::new(schema, shuffler.finish()?))?;
        Ok(rows.with_total(total).reporting("writing shuffled rows", Some(total), resources))
    }

    /// The same rows, once they have been counted on their way into a scratch file.
    pub(crate) fn counted(&mut self, resources: &Resources) -> Result<Self> {
        let schema = self.schema().clone();
        let mut file = resources.spill_file()?;
        let mut writer = StreamWriter::try_new(BufWriter::new(&mut file), &schema).map_err(Error::scratch)?;
        let mut total = 0;
        for batch in self {
            resources.cancel.check()?;
            let batch = batch?;
            total += batch.num_rows() as u64;
            writer.write(&batch).map_err(Error::scratch)?;
        }
        writer.finish().map_err(Error::scratch)?;
        drop(writer);
        file.rewind()?;
        let batches = StreamReader::try_new_buffered(file, None).map_err(Error::scratch)?;
        let rows = Self::new(schema, batches.map(|batch| batch.map_err(Error::scratch)));
        Ok(rows.with_total(total).reporting("writing shards", Some(total), resources))
    }
}

/// Carries the order of ordered categories past a step that takes their dictionaries apart.
pub(crate) struct CategoryKeeper(Categories);

impl CategoryKeeper {
    pub fn new(schema: &SchemaRef) -> Self {
        Self(Categories::ordered(schema))
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.add(&batch.project(self.0.columns())?)
    }

    pub fn restore(self, rows: Rows) -> Result<Rows> {
        if self.0.columns().is_empty() { Ok(rows) } else { Ok(rows.with_categories(self.0.finish()?)) }
    }
}
