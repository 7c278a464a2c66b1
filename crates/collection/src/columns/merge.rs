//! Adds or overwrites columns for the rows whose key an input has.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use roaring::RoaringTreemap;
use tatami_dataset::{Dataset, KeyColumns, ROW_COLUMN};
use tatami_runtime::{Error, Place, Result, message, option};

use crate::columns::join::InputKeys;
use crate::columns::spool::Spool;
use crate::columns::update::{NewValues, OrderCheck, SPOOL_SHARE, Update, Updated};
use crate::format::log::Operation;
use crate::read::snapshot::Snapshot;
use crate::rewrite::row_cursor::{RowCursor, numbers};

/// The percentage of the memory budget for the input's keys, and again for the rows that they are paired with.
const KEYS_SHARE: usize = 5;

impl Snapshot {
    /// The columns or fields that `on` names, or else those of the key.
    #[doc(hidden)]
    pub fn columns_to_merge_on(&self, on: Option<&str>) -> Result<Vec<String>> {
        self.check_has_named_columns()?;
        let root = &self.collection().root;
        let on = on.or(self.key()).ok_or_else(|| {
            Error::usage("it has no key")
                .at(root)
                .with_hint(message![option("on"), " names the column to match rows by"])
        })?;
        Ok(KeyColumns::new(self.schema(), on).map_err(|error| error.at(root))?.names())
    }

    /// Gives the rows whose values of `on` are in `batches` the other columns of those, as one commit after this version
    /// or a later one. `chosen` can name just some of those columns. The batches are called `input` in errors.
    #[doc(hidden)]
    pub fn merge_columns(
        &self,
        on: &[String],
        chosen: Option<&[String]>,
        input: &str,
        schema: &SchemaRef,
        batches: &mut dyn Iterator<Item = Result<RecordBatch>>,
    ) -> Result<Updated> {
        self.check_writable()?;
        let resources = &self.collection().resources;
        let key = KeyColumns::named(schema, on).map_err(|error| error.at(input))?;
        let is_value = |column: &usize| key.paths().all(|path| path.column != *column);
        let index_of = |name: &String| {
            let known = schema.fields().iter().map(|field| field.name().as_str());
            schema.index_of(name).map_err(|_| Error::unknown_column(name, known).at(input))
        };
        let mut columns: Vec<usize> = match chosen {
            Some(names) => names.iter().map(index_of).collect::<Result<_>>()?,
            None => (0..schema.fields().len()).collect(),
        };
        columns.retain(is_value);
        let value_schema = schema.project(&columns)?;

        let mut keys = Spool::new(resources.share(KEYS_SHARE));
        let mut values = Spool::new(resources.share(SPOOL_SHARE));
        let mut rows = 0;
        for batch in batches {
            let batch = batch?;
            if rows == 0 && batch.num_rows() > 0 {
                self.check_may_take(&value_schema, input)?;
            }
            keys.push(keys_of(&batch, &key, rows).map_err(|error| error.at(input))?)?;
            values.push(batch.project(&columns)?)?;
            rows += batch.num_rows() as u64;
        }
        if rows == 0 {
            return Ok(Updated { version: self.version(), ..Updated::default() });
        }
        let keys = InputKeys { spool: keys.into(), rows };
        let values = Arc::new(values);

        let row = Arc::new(Field::new(ROW_COLUMN, DataType::UInt64, false));
        let placed = Arc::new(Schema::new([&[row], &value_schema.fields()[..]].concat()));
        let mut matched = RoaringTreemap::new();
        let mut values_of = |table: &Dataset| {
            let mut pairs = Spool::new(resources.share(KEYS_SHARE));
            let mut order = OrderCheck::default();
            for batch in keys.join(table, on, resources).map_err(|error| at_input(error, input))? {
                let batch = batch?;
                matched.extend(numbers(&batch));
                order.see(batch.column(1).as_primitive::<UInt64Type>().values());
                pairs.push(batch)?;
            }
            let batches = place(values.clone(), pairs, placed.clone());
            Ok(NewValues { schema: placed.clone(), batches: Box::new(batches), is_in_order: order.is_in_order() })
        };
        let reads = key_columns(self, on)?;
        let operation = Operation::MergeColumns;
        let updated = self.update(Update {
            operation,
            input,
            reads: Some(reads),
            is_row_by_row: true,
            values_of: &mut values_of,
        })?;
        Ok(Updated { unmatched_keys: rows - matched.len(), ..updated })
    }

    /// Fails before the whole input is read, if its columns would be refused.
    fn check_may_take(&self, values: &Schema, input: &str) -> Result<()> {
        if values.fields().is_empty() {
            return Err(Error::input("it has no column besides the key").at(input));
        }
        for field in values.fields() {
            let hint = message![option("columns"), " chooses the columns to merge"];
            self.check_values_may_change(field.name(), "overwritten").map_err(|error| error.with_hint(hint))?;
        }
        self.state().columns.clone().widen_some(values, input).map(drop)
    }
}

fn at_input(error: Error, input: &str) -> Error {
    if error.file().is_none() { error.at(input) } else { error }
}

/// The columns of `table` that hold the fields `on`.
fn key_columns(table: &Snapshot, on: &[String]) -> Result<Vec<String>> {
    let key = KeyColumns::named(table.schema(), on)?;
    Ok(key.paths().map(|path| table.schema().field(path.column).name().clone()).collect())
}

/// Just the key's values of a batch that has `first` rows before it.
fn keys_of(batch: &RecordBatch, key: &KeyColumns, first: u64) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (name, path) in key.names().into_iter().zip(key.paths()) {
        let values = path.select(batch.column(path.column))?;
        if let Some(row) = values.logical_nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
            return Err(Error::input(format_args!("there is no value for the key {name:?}"))
                .at(Place::other(format_args!("row {}", first + row as u64 + 1))));
        }
        columns.push((name, values));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// For each of `pairs`, the table's row and then the values of the input's.
fn place(values: Arc<Spool>, pairs: Spool, schema: SchemaRef) -> impl Iterator<Item = Result<RecordBatch>> {
    let mut pairs = RowCursor::new(Box::new(Arc::new(pairs).batches()));
    let mut values = values.batches();
    let mut batch = RecordBatch::new_empty(Schema::empty().into());
    let mut start = 0;
    let mut next = move || {
        loop {
            let end = start + batch.num_rows() as u64;
            if let Some(pairs) = pairs.next_below(end)? {
                let inputs = numbers(&pairs);
                let taken = match inputs.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
                    true => batch.slice((inputs[0] - start) as usize, inputs.len()),
                    false => {
                        take_record_batch(&batch, &UInt64Array::from_iter_values(inputs.iter().map(|row| row - start)))?
                    }
                };
                return Ok(Some(RecordBatch::try_new(
                    schema.clone(),
                    [&pairs.columns()[1..], taken.columns()].concat(),
                )?));
            }
            let Some(later) = values.next() else { return Ok(None) };
            batch = later?;
            start = end;
        }
    };
    std::iter::from_fn(move || next().transpose())
}
