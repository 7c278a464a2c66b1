//! Writes a column part: new values for some rows of a file, and the earlier values for the others.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tatami_dataset::{Batches, Dataset, FileWriter, Layout};
use tatami_expr::schema::conform;
use tatami_file::{Reader, interleave};
use tatami_runtime::{Error, Result};

use crate::format::bounds::pack_bounds;
use crate::format::data_file::DataFile;
use crate::format::parts::ColumnPart;
use crate::read::snapshot::Snapshot;
use crate::rewrite::row_cursor::STEP_ROWS;
use crate::store::draft::{Draft, Receipt};
use crate::store::object::ObjectKind;

// Percentages of the memory budget. The new values, which wait in a spool or a sorter, have the rest.
const WRITER_SHARE: usize = 40;
const READER_SHARE: usize = 10;

pub(crate) struct PartWriter<'a> {
    table: &'a Snapshot,
    writer: FileWriter,
    receipt: Receipt,
    earlier: EarlierValues,
    /// The position of the next row to write.
    next: u32,
    rows: u32,
}

impl<'a> PartWriter<'a> {
    /// `schema` has the part's columns, as `table` has them.
    pub fn new(table: &'a Snapshot, file: &DataFile, schema: &SchemaRef, draft: &Draft) -> Result<Self> {
        let resources = &table.collection().resources;
        let mut columns = table.settings().map(|settings| settings.layout.columns.clone()).unwrap_or_default();
        columns.sort_key = None;
        columns.bloom.retain(|name| schema.index_of(name).is_ok());
        columns.blob.retain(|name| schema.index_of(name).is_ok());
        let layout = Layout { columns, ..Layout::default() };
        let (output, receipt) = draft.create(ObjectKind::Rows)?;
        let writer = FileWriter::new(output, schema.clone(), &layout, &resources.share(WRITER_SHARE))?;
        let dataset = table.dataset_of(&[file.whole()], &resources.share(READER_SHARE));
        let earlier = EarlierValues { dataset, schema: schema.clone(), batches: None, batch: None, start: 0 };
        Ok(Self { table, writer, receipt, earlier, next: 0, rows: file.rows })
    }

    /// Gives the rows at `positions` the `values`. Positions ascend, from one call to the next too.
    pub fn write(&mut self, mut positions: &[u32], values: &RecordBatch) -> Result<()> {
        let values = conform(values, self.writer.schema())?;
        while let Some(&last) = positions.last() {
            let given = values.num_rows() - positions.len();
            let remaining = (last + 1 - self.next) as usize;
            if remaining == positions.len() {
                return self.append(&values.slice(given, remaining));
            }
            let earlier = self.earlier.starting_at(self.next, remaining)?;
            let count = positions.partition_point(|&position| ((position - self.next) as usize) < earlier.num_rows());
            let mut picks: Vec<(usize, usize)> = (0..earlier.num_rows()).map(|row| (0, row)).collect();
            for (index, position) in positions[..count].iter().enumerate() {
                picks[(position - self.next) as usize] = (1, given + index);
            }
            positions = &positions[count..];
            let both = earlier.columns().iter().zip(values.columns());
            let mixed = both.map(|(earlier, new)| interleave(&[earlier.clone(), new.clone()], &picks));
            self.append(&RecordBatch::try_new(values.schema(), mixed.collect::<Result<_>>()?)?)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<ColumnPart> {
        while self.next < self.rows {
            let earlier = self.earlier.starting_at(self.next, (self.rows - self.next) as usize)?;
            self.append(&earlier)?;
        }
        let names = self.writer.schema().fields().iter().map(|field| field.name().clone()).collect();
        self.writer.commit()?;
        let stored = self.receipt.finish()?;
        let bounds = pack_bounds(&Reader::open(self.table.collection().open_whole(&stored)?)?, None)?;
        Ok(ColumnPart { stored, epoch: self.table.history().epoch(), names, bounds })
    }

    fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        self.next += batch.num_rows() as u32;
        self.writer.write(batch)
    }
}

/// The values that a file has now. Nothing is read if every row gets a new one.
struct EarlierValues {
    /// The file, with its deleted rows.
    dataset: Dataset,
    schema: SchemaRef,
    batches: Option<Batches>,
    /// The latest of them, and the position at which it starts.
    batch: Option<RecordBatch>,
    start: usize,
}

impl EarlierValues {
    /// At least one row from `position` on, and at most `limit`.
    fn starting_at(&mut self, position: u32, limit: usize) -> Result<RecordBatch> {
        let position = position as usize;
        if self.batches.is_none() {
            self.start = position;
            self.batches = Some(self.scan(position as u64)?);
        }
        loop {
            if let Some(batch) = &self.batch {
                let end = self.start + batch.num_rows();
                if position < end {
                    let rows = batch.slice(position - self.start, (end - position).min(limit).min(STEP_ROWS));
                    return conform(&rows, &self.schema);
                }
                self.start = end;
            }
            let next = self.batches.as_mut().and_then(Iterator::next);
            self.batch = Some(next.ok_or_else(|| Error::internal("a file ended before its last row"))??);
        }
    }

    /// Leaves out the columns that the file lacks, whose nulls are made a few rows at a time.
    fn scan(&self, position: u64) -> Result<Batches> {
        let mut columns = Vec::new();
        for field in self.schema.fields() {
            let column = self.dataset.schema().index_of(field.name())?;
            if self.dataset.fragments()[0].stores(column)? {
                columns.push(column);
            }
        }
        self.dataset.scan().columns_at(&columns).rows(position..u64::MAX).batches()
    }
}
