//! A backfill's work on one file: which rows are left, calling the function on them, and writing what it gives.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema};
use roaring::RoaringBitmap;
use tatami_expr::schema::{common_type, type_name};
use tatami_runtime::{Error, ErrorKind, Place, Result, Unit};

use crate::change::delete::is_positional;
use crate::columns::backfill::{Backfill, BatchFunction, INPUT, StageOutcome, StagedValues, progress_of};
use crate::columns::spool::Spool;
use crate::columns::update::{READER_SHARE, SPOOL_SHARE};
use crate::commit::edit::Edit;
use crate::format::bitmap::span;
use crate::format::data_file::DataFile;
use crate::format::progress::{BackfillId, Progress};
use crate::read::snapshot::Snapshot;
use crate::rewrite::new_parts::NewParts;
use crate::rewrite::part_writer::PartWriter;

/// Each step writes the file's whole column again. A step adds at least one row for so many that are done, so all the
/// steps together write the column about five times.
const DONE_PER_NEW_ROW: u64 = 4;

/// Positions in one file.
pub(super) struct BackfillRows {
    done: RoaringBitmap,
    /// The live rows that pass the filter, and are not done.
    pub to_do: RoaringBitmap,
}

/// The function's values for the first of the rows to do.
struct Computed {
    values: Spool,
    rows: u64,
    /// The type that holds them all.
    data_type: DataType,
}

impl Snapshot {
    /// Some of its files, as the filter of a backfill of `column` sees them. Before the first commit the table lacks that
    /// column, which a filter such as `vector IS NULL` may name all the same.
    pub(super) fn with_column(&self, column: &str, files: Vec<Arc<DataFile>>) -> Result<Self> {
        let mut state = self.state().clone();
        if self.schema().index_of(column).is_err() {
            state.columns.widen_some(&Schema::new(vec![Field::new(column, DataType::Null, true)]), INPUT)?;
        }
        Ok(self.variant(state, files))
    }
}

impl Backfill {
    pub(super) fn rows_to_do(&self, table: &Snapshot, file: &Arc<DataFile>, id: &BackfillId) -> Result<BackfillRows> {
        let collection = table.collection();
        let done = progress_of(file, id).map(|done| done.load(collection, file.rows)).transpose()?.unwrap_or_default();
        let passing = match &self.filter {
            _ if done.len() == u64::from(file.rows) => RoaringBitmap::new(),
            Some(filter) => {
                let table = table.with_column(&self.column, vec![file.clone()])?;
                let scan = table.dataset(&collection.resources.share(READER_SHARE)).scan().filter(filter.clone());
                let passing = scan.passing_positions()?.pop().unwrap_or_default();
                if is_positional(filter, &table) {
                    return Err(Error::usage(
                        "a backfill cannot use _row or _file, which name other rows in each version",
                    ));
                }
                passing
            }
            None => span(0..file.rows) - file.load_deleted(collection)?,
        };
        Ok(BackfillRows { to_do: passing - &done, done })
    }

    pub(super) fn write(
        &self,
        base: &Snapshot,
        file: &Arc<DataFile>,
        function: &mut BatchFunction<'_>,
    ) -> Result<StageOutcome> {
        let rows = self.rows_to_do(base, file, &self.id(base)?)?;
        if rows.to_do.is_empty() {
            return Ok(StageOutcome::default());
        }
        let spool = base.collection().to_the_end(|collection| Spool::new(collection.resources.share(SPOOL_SHARE)));
        let mut computed = Computed { values: spool, rows: 0, data_type: DataType::Null };
        let failure = match self.compute(base, file, &rows, function, &mut computed) {
            Ok(None) => None,
            Ok(Some(failure)) if computed.rows > 0 => Some(failure),
            Err(error) if computed.rows > 0 && error.kind() == ErrorKind::Cancelled => Some(error),
            Ok(Some(error)) | Err(error) => return Err(error),
        };
        if failure.as_ref().is_some_and(|failure| failure.kind() == ErrorKind::Cancelled) {
            base.collection().resources.note("stopping, once the values so far are committed");
        }
        let stored =
            base.collection().to_the_end(|collection| self.store(&base.under(collection), file, &rows, computed));
        // The first error is the one to report, whether or not the earlier values can be kept.
        let values = if failure.is_some() { stored.ok() } else { Some(stored?) };
        Ok(StageOutcome { values, failure })
    }

    fn store(
        &self,
        base: &Snapshot,
        file: &Arc<DataFile>,
        rows: &BackfillRows,
        computed: Computed,
    ) -> Result<StagedValues> {
        let mut edit = Edit::new(base);
        // The commit checks the other files.
        edit.files = vec![file.clone()];
        let schema =
            edit.make_room_for(&Schema::new(vec![Field::new(&self.column, computed.data_type, true)]), INPUT, 0..0)?;
        // With every file, so that an error can give a row's number.
        let table = base.variant(edit.state.clone(), base.data_files().to_vec());
        let mut reads = self.columns_read(base)?;
        reads.extend(self.filter.iter().flat_map(|filter| table.columns_read_by(filter)));
        let mut parts = NewParts::new(&table, file, &schema, &reads);
        let mut writer = PartWriter::new(&table, file, &schema, &edit.draft)?;
        let mut positions = rows.to_do.iter();
        for batch in Arc::new(computed.values).batches() {
            let batch = batch?;
            writer.write(&positions.by_ref().take(batch.num_rows()).collect::<Vec<_>>(), &batch)?;
        }
        parts.rows = computed.rows;
        parts.complete(&table, writer.finish()?, &edit.draft)?;

        let mut some_rows = None;
        if let Some(first_left) = positions.next() {
            let done = &rows.done | (&rows.to_do & span(0..first_left));
            some_rows = Progress::write(&edit.draft, self.id(base)?, done, file.rows)?.some_rows;
        }
        edit.draft.release();
        Ok(StagedValues { parts, some_rows, is_signed: base.collection().is_signed })
    }

    /// Calls the function until the rows end, a commit is due, or it fails with the error that is returned.
    fn compute(
        &self,
        base: &Snapshot,
        file: &Arc<DataFile>,
        BackfillRows { done, to_do }: &BackfillRows,
        function: &mut BatchFunction<'_>,
        computed: &mut Computed,
    ) -> Result<Option<Error>> {
        let resources = &base.collection().resources;
        // The filter is not run again: with `random()` or `now()` it would choose other rows than those that get the values.
        let is_to_do = BooleanBuffer::collect_bool(file.rows as usize, |position| to_do.contains(position as u32));
        let dataset = base.dataset_of(&[file.whole()], &resources.share(READER_SHARE));
        let scan = dataset.scan().columns(&self.columns).among(0, is_to_do);
        resources.begin(&format!("computing {} of {}", self.column, file.id()), Some(to_do.len()), Unit::Items);
        let started = Instant::now();
        let step = self.batch_rows.max(1);
        for batch in scan.batches()? {
            let batch = batch?;
            for start in (0..batch.num_rows()).step_by(step) {
                let rows = batch.slice(start, step.min(batch.num_rows() - start));
                resources.cancel.check()?;
                let values = match function(&rows) {
                    Ok(values) => values,
                    Err(failure) => return Ok(Some(failure)),
                };
                computed.data_type = self.check_values(&values, rows.num_rows(), &computed.data_type)?;
                computed.values.push(RecordBatch::try_from_iter([(&self.column, values)])?)?;
                computed.rows += rows.num_rows() as u64;
                resources.advance(rows.num_rows() as u64);
                if started.elapsed() >= self.commit_after && computed.rows * DONE_PER_NEW_ROW >= done.len() {
                    return Ok(None);
                }
            }
        }
        Ok(None)
    }

    /// Gives the type that holds both `values` and the `earlier` ones.
    fn check_values(&self, values: &ArrayRef, rows: usize, earlier: &DataType) -> Result<DataType> {
        let place = Place::column(&self.column);
        if values.len() != rows {
            return Err(
                Error::input(format_args!("the function gave {} values for {rows} rows", values.len())).at(place)
            );
        }
        common_type(earlier, values.data_type()).ok_or_else(|| {
            let [earlier, later] = [earlier, values.data_type()].map(type_name);
            Error::input(format_args!("the function gave {earlier} for some rows, and {later} for others")).at(place)
        })
    }
}
