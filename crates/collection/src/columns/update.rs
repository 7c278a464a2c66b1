//! Gives rows new values in some columns, as one commit.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use tatami_dataset::Dataset;
use tatami_file::Sorter;
use tatami_runtime::{Error, Resources, Result, Unit};

use crate::columns::spool::Spool;
use crate::commit::protocol::settle;
use crate::format::bitmap::span;
use crate::format::columns::describe_widenings;
use crate::format::data_file::DataFile;
use crate::format::log::Operation;
use crate::read::snapshot::Snapshot;
use crate::rewrite::new_parts::{NewParts, note_stale_vectors};
use crate::rewrite::part_writer::PartWriter;
use crate::rewrite::row_cursor::{BatchStream, RowCursor, numbers};
use crate::store::collection::Collection;
use crate::store::draft::Draft;
use crate::store::object::ObjectId;

// Percentages of the memory budget. A part's writer, or an index's, has most of the rest.
pub(crate) const SPOOL_SHARE: usize = 20;
pub(crate) const SORT_SHARE: usize = 20;
/// For reading the rows that the values are made from.
pub(crate) const READER_SHARE: usize = 30;

/// What a merge, a set or a backfill did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Updated {
    /// The latest version.
    pub version: u64,
    /// The rows that got new values.
    pub rows: u64,
    /// The keys of a merge's input that no row has.
    pub unmatched_keys: u64,
}

/// Batches with a row's `_row` first, and then its new values. A row comes at most once.
pub(crate) struct NewValues {
    pub schema: SchemaRef,
    pub batches: BatchStream,
    /// Whether `_row` ascends.
    pub is_in_order: bool,
}

/// A change to the values of some columns.
pub(crate) struct Update<'a> {
    pub operation: Operation,
    /// What the new values are called in errors.
    pub input: &'a str,
    /// The columns that they depend on; `None` for all.
    pub reads: Option<Vec<String>>,
    /// Whether a row's new values depend on that row alone. If so, a lost race repeats only the files that changed.
    pub is_row_by_row: bool,
    pub values_of: &'a mut dyn FnMut(&Dataset) -> Result<NewValues>,
}

/// The schema and the batches of a query's result.
#[doc(hidden)]
pub type QueryResult = (SchemaRef, Box<dyn Iterator<Item = Result<RecordBatch>>>);

impl Collection {
    /// Sets columns to the result of `query`, whose first column is the `_row` of the dataset that it is given. If it
    /// `is_row_by_row`, that dataset may be just some of the files.
    #[doc(hidden)]
    pub fn set_from(&self, query: &dyn Fn(&Dataset) -> Result<QueryResult>, is_row_by_row: bool) -> Result<Updated> {
        let mut values_of = |rows: &Dataset| {
            let (schema, batches) = query(rows)?;
            if schema.fields().first().is_none_or(|field| *field.data_type() != DataType::UInt64) {
                return Err(Error::internal("new values do not start with their rows"));
            }
            let mut spool = Spool::new(self.resources.share(SPOOL_SHARE));
            let mut order = OrderCheck::default();
            self.resources.begin("computing", Some(rows.rows()), Unit::Items);
            for batch in batches {
                let batch = batch?;
                order.see(numbers(&batch));
                self.resources.advance(batch.num_rows() as u64);
                spool.push(batch)?;
            }
            Ok(NewValues { schema, batches: Box::new(Arc::new(spool).batches()), is_in_order: order.is_in_order() })
        };
        let input = "the expression";
        let update = Update { operation: Operation::Set, input, reads: None, is_row_by_row, values_of: &mut values_of };
        self.snapshot(None)?.update(update)
    }
}

/// Finds out whether numbers ascend.
#[derive(Default)]
pub(crate) struct OrderCheck {
    last: Option<u64>,
    has_descended: bool,
}

impl OrderCheck {
    pub fn see(&mut self, numbers: &[u64]) {
        for &number in numbers {
            self.has_descended |= self.last >= Some(number);
            self.last = Some(number);
        }
    }

    pub fn is_in_order(&self) -> bool {
        !self.has_descended
    }
}

impl NewValues {
    fn in_order(self, resources: &Resources) -> Result<RowCursor> {
        if self.is_in_order {
            return Ok(RowCursor::new(self.batches));
        }
        let mut sorter = Sorter::new(self.schema, 0, &resources.share(SORT_SHARE))?;
        for batch in self.batches {
            sorter.push(batch?)?;
        }
        Ok(RowCursor::new(Box::new(sorter.finish()?)))
    }
}

impl Snapshot {
    /// Whether it starts with the rows of `earlier`, under the same numbers and with the same values in `columns`.
    #[doc(hidden)]
    pub fn starts_with(&self, earlier: &Self, columns: &[String]) -> bool {
        let history = self.history();
        let is_same = |(now, then): (&Arc<DataFile>, &Arc<DataFile>)| {
            let has_same_values = |column: &String| now.holder_of(column, history) == then.holder_of(column, history);
            now.id() == then.id() && now.deleted == then.deleted && columns.iter().all(has_same_values)
        };
        history.changes == earlier.history().changes
            && self.data_files().len() >= earlier.data_files().len()
            && self.data_files().iter().zip(earlier.data_files()).all(is_same)
    }

    /// Fails if `column` could not be given values, so that a long job can learn that before it starts.
    #[doc(hidden)]
    pub fn check_may_set(&self, column: &str) -> Result<()> {
        self.check_values_may_change(column, "overwritten")?;
        if self.schema().index_of(column).is_ok() { Ok(()) } else { self.check_name(column) }
    }

    pub(crate) fn update(&self, update: Update<'_>) -> Result<Updated> {
        let resources = &self.collection().resources;
        let draft = self.draft();
        let mut written = HashMap::<ObjectId, NewParts>::new();
        let mut widenings = Vec::new();
        let outcome = self.transact(update.operation, |edit| {
            let base = edit.base;
            base.check_has_named_columns()?;
            let mut stale = Vec::new();
            for file in base.data_files() {
                match written.get(&file.id()) {
                    Some(parts) if update.is_row_by_row && parts.fit(base, file)? => {}
                    _ => stale.push(file.clone()),
                }
            }
            let rows = base.variant(base.state().clone(), stale.clone()).dataset(&resources.share(READER_SHARE));
            let values = (update.values_of)(&rows)?;
            let given = Schema::new(values.schema.fields()[1..].to_vec());
            let schema = edit.make_room_for(&given, update.input, 0..0)?;

            let all_columns = || base.schema().fields().iter().map(|field| field.name().clone()).collect();
            let reads = update.reads.clone().unwrap_or_else(all_columns);
            let table = edit.table();
            let mut cursor = values.in_order(resources)?;
            for (index, file) in stale.iter().enumerate() {
                let mut parts = NewParts::new(&table, file, &schema, &reads);
                table.write_values(&mut parts, &mut cursor, rows.first_row(index).0, &draft)?;
                written.insert(file.id(), parts);
            }

            let mut updated_rows = 0;
            for (index, file) in base.data_files().iter().enumerate() {
                written[&file.id()].attach(edit, index, update.input)?;
                updated_rows += written[&file.id()].rows;
            }
            let schema = &edit.state.columns.schema;
            let new_columns = schema.fields()[base.schema().fields().len()..].iter();
            let has_changed = updated_rows > 0 || new_columns.len() > 0;
            widenings = describe_widenings(base.schema(), schema);
            edit.state.extensions.history.unstable.extend(given.fields().iter().map(|field| field.name().clone()));
            Ok(has_changed.then_some(updated_rows))
        });
        let (latest, rows) = settle(draft, outcome)?;
        if rows.is_some() {
            widenings.iter().for_each(|widening| resources.note(widening));
            let committed = latest.data_files().iter().map(|file| &written[&file.id()]);
            note_stale_vectors(committed.map(|parts| parts.stale_vectors).sum(), resources);
        }
        Ok(Updated { version: latest.version(), rows: rows.unwrap_or(0), unmatched_keys: 0 })
    }

    /// Takes the values for one file from `cursor`, where its first live row is `first_row`.
    fn write_values(&self, parts: &mut NewParts, cursor: &mut RowCursor, first_row: u64, draft: &Draft) -> Result<()> {
        let file: Arc<DataFile> = parts.source.clone();
        let end = first_row + file.live_rows();
        let mut next = cursor.next_below(end)?;
        if next.is_none() {
            return Ok(());
        }
        let resources = &self.collection().resources;
        resources.begin(&format!("writing columns of {}", file.id()), Some(file.live_rows()), Unit::Items);
        let mut writer = PartWriter::new(self, &file, &parts.schema, draft)?;
        let mut live = (span(0..file.rows) - file.load_deleted(self.collection())?).into_iter();
        let mut next_row = first_row;
        while let Some(mut batch) = next {
            let mut positions = Vec::with_capacity(batch.num_rows());
            for &row in numbers(&batch) {
                let position = row.checked_sub(next_row).and_then(|skipped| live.nth(skipped as usize));
                positions.push(position.ok_or_else(|| Error::input("a row was given two new values"))?);
                next_row = row + 1;
            }
            batch.remove_column(0);
            writer.write(&positions, &batch)?;
            parts.rows += positions.len() as u64;
            resources.advance(positions.len() as u64);
            next = cursor.next_below(end)?;
        }
        parts.complete(self, writer.finish()?, draft)
    }
}
