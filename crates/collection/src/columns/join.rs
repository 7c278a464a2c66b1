//! Pairs the keys of an input with the rows that have them.
//!
//! The digests of both sides are sorted together, so that memory does not limit how many there are.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryBuilder, RecordBatch, UInt64Array};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use arrow::util::display::array_value_to_string;
use tatami_dataset::{Dataset, KeyColumns, ROW_COLUMN};
use tatami_expr::Keys;
use tatami_file::Sorter;
use tatami_runtime::{Error, Place, Resources, Result};

use crate::columns::spool::Spool;
use crate::format::key_values::{DIGEST_BYTES, digest_bytes, keys_in, plain};
use crate::read::key_search::FEW_KEYS;
use crate::rewrite::row_cursor::STEP_ROWS;

/// The percentage of the memory budget for each of the two sorts.
const SORT_SHARE: usize = 15;

/// The keys of an input.
pub(crate) struct InputKeys {
    /// Each batch has the key's columns, in the input's types.
    pub spool: Arc<Spool>,
    pub rows: u64,
}

impl InputKeys {
    /// Batches of the number of an input row and the `_row` of a row of `table` with its key, by the former. It fails if
    /// the input has a key twice.
    pub fn join(
        &self,
        table: &Dataset,
        on: &[String],
        resources: &Resources,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let key = KeyColumns::named(table.schema(), on).map_err(|error| error.at(table.location()))?;
        let resources = resources.share(SORT_SHARE);
        // The input's rows are numbered first, and the table's after them.
        let mut sorter = Sorter::new(entry_schema(), 0, &resources)?;
        let mut few_keys = Vec::new();
        let mut first = 0;
        for batch in self.spool.clone().batches() {
            let keys = key.typed(&KeyColumns::join(batch?.columns())?)?;
            sorter.push(entries(&plain(&keys)?, &mut (first..))?)?;
            first += keys.len() as u64;
            if self.rows <= FEW_KEYS as u64 {
                few_keys.push(keys);
            }
        }
        let mut scan = table.scan().columns(on.iter().map(String::as_str).chain([ROW_COLUMN]));
        // A filter lets the scan skip pages, which is worth its cost only if most rows have none of the keys.
        if !few_keys.is_empty() && self.rows < table.rows() / 16 {
            scan = scan.filter(key.loose_filter(&concat(&few_keys.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)?);
        }
        let input_rows = self.rows;
        let digested = table.resources().stream(scan.batches()?, move |mut batch: RecordBatch| {
            let rows = batch.remove_column(batch.num_columns() - 1);
            entries(
                &keys_in(&batch)?,
                &mut rows.as_primitive::<UInt64Type>().values().iter().map(|row| input_rows + row),
            )
        });
        for batch in digested {
            sorter.push(batch?)?;
        }
        let mut pairs = Sorter::new(pair_schema(), 0, &resources)?;
        self.pair_up(&mut sorter.finish()?, &mut pairs)?;
        pairs.finish()
    }

    /// The sort keeps ties in order, so an input row comes right before the table's rows with its key.
    fn pair_up(&self, sorted: &mut dyn Iterator<Item = Result<RecordBatch>>, pairs: &mut Sorter) -> Result<()> {
        let mut latest: Option<([u8; DIGEST_BYTES], u64)> = None;
        for batch in sorted {
            let batch = batch?;
            let digests = batch.column(0).as_fixed_size_binary();
            let mut inputs = Vec::with_capacity(STEP_ROWS);
            let mut rows = Vec::with_capacity(STEP_ROWS);
            for (entry, &number) in batch.column(1).as_primitive::<UInt64Type>().values().iter().enumerate() {
                let digest = digests.value(entry).try_into().map_err(Error::internal)?;
                match (latest.filter(|(other, _)| *other == digest), number.checked_sub(self.rows)) {
                    (Some((_, earlier)), None) => return Err(self.repeated(earlier, number)?),
                    (None, None) => latest = Some((digest, number)),
                    (Some((_, input)), Some(row)) => {
                        inputs.push(input);
                        rows.push(row);
                    }
                    (None, Some(_)) => {}
                }
            }
            let columns: Vec<ArrayRef> = vec![Arc::new(UInt64Array::from(inputs)), Arc::new(UInt64Array::from(rows))];
            pairs.push(RecordBatch::try_new(pair_schema(), columns)?)?;
        }
        Ok(())
    }

    fn repeated(&self, first: u64, second: u64) -> Result<Error> {
        let mut values = Vec::new();
        let mut row = second as usize;
        for batch in self.spool.clone().batches() {
            let batch = batch?;
            if row < batch.num_rows() {
                values =
                    batch.columns().iter().map(|keys| array_value_to_string(keys, row)).collect::<Result<_, _>>()?;
                break;
            }
            row -= batch.num_rows();
        }
        let key: String = values.join(",").chars().take(200).collect();
        Ok(Error::input(format_args!("the key {key:?} comes twice"))
            .at(Place::other(format_args!("rows {} and {}", first + 1, second + 1)))
            .with_hint("keep one row for each key; nothing was changed"))
    }
}

fn entry_schema() -> SchemaRef {
    let digest = Field::new("digest", DataType::FixedSizeBinary(DIGEST_BYTES as i32), false);
    Schema::new(vec![digest, Field::new("number", DataType::UInt64, false)]).into()
}

fn pair_schema() -> SchemaRef {
    Schema::new(vec![Field::new("input", DataType::UInt64, false), Field::new("row", DataType::UInt64, false)]).into()
}

/// The digest and the number of each key that is not null.
fn entries(keys: &ArrayRef, numbers: &mut dyn Iterator<Item = u64>) -> Result<RecordBatch> {
    let values = Keys::of(keys)?;
    let mut digests = FixedSizeBinaryBuilder::with_capacity(keys.len(), DIGEST_BYTES as i32);
    let mut kept = Vec::with_capacity(keys.len());
    for (row, number) in (0..keys.len()).zip(numbers) {
        if let Some(key) = values.get(row) {
            digests.append_value(digest_bytes(key))?;
            kept.push(number);
        }
    }
    Ok(RecordBatch::try_new(entry_schema(), vec![Arc::new(digests.finish()), Arc::new(UInt64Array::from(kept))])?)
}
