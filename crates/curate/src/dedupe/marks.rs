//! The column that says, for each duplicate, which row was kept in its place.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StructArray, UInt64Array, new_null_array};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use tatami_collection::MARKS_LABEL;
use tatami_dataset::{Dataset, ROW_COLUMN};
use tatami_file::interleave;
use tatami_runtime::{Error, Result, message, option};

use super::outcome::Outcome;
use crate::columns::{is_text, type_of};
use crate::keys::{key_fields, take_fields};

const BATCH_ROWS: usize = 1 << 15;

pub(super) struct Marks {
    source: Dataset,
    earlier: Option<Dataset>,
    /// The source's key. With no columns, a row is named by its `_row`.
    key: Fields,
    /// `_row`, and the mark.
    pub schema: SchemaRef,
}

impl Marks {
    pub fn new(column: &str, source: &Dataset, earlier: Option<&Dataset>) -> Result<Self> {
        let key = key_fields(source)?;
        if let Some(earlier) = earlier {
            key.iter().try_for_each(|field| check_has_key(earlier, field))?;
        }
        let data_type = match &key[..] {
            [] => DataType::Int64,
            [only] => only.data_type().clone(),
            _ => DataType::Struct(key.clone()),
        };
        // By this a later run knows that it may overwrite the values, and a purge that they are keys.
        let label = HashMap::from([(MARKS_LABEL.to_owned(), "duplicate_of".to_owned())]);
        let fields = vec![
            Field::new(ROW_COLUMN, DataType::UInt64, false),
            Field::new(column, data_type, true).with_metadata(label),
        ];
        Ok(Self { source: source.clone(), earlier: earlier.cloned(), key, schema: Arc::new(Schema::new(fields)) })
    }

    /// A mark for every row that was compared, so that none keeps the mark of an earlier run.
    pub fn batches(self, outcome: Outcome) -> impl Iterator<Item = Result<RecordBatch>> {
        (0..outcome.duplicates.len()).step_by(BATCH_ROWS).map(move |start| self.batch(&outcome, start))
    }

    fn batch(&self, outcome: &Outcome, start: usize) -> Result<RecordBatch> {
        const NULL: usize = 0;
        const OF_EARLIER: usize = 1;
        const OF_SOURCE: usize = 2;

        self.source.resources().cancel.check()?;
        let rows = start..outcome.duplicates.len().min(start + BATCH_ROWS);
        let first_row = self.earlier.as_ref().map_or(0, Dataset::rows);
        let mut keepers = outcome.keepers.lock();
        let mut of_earlier = Vec::new();
        let mut of_source = Vec::new();
        let mut picks = vec![(NULL, 0); rows.len()];
        for index in outcome.duplicates.slice(start, rows.len()).set_indices() {
            let keeper = keepers.of(first_row + (start + index) as u64)?;
            if keeper < first_row {
                picks[index] = (OF_EARLIER, of_earlier.len());
                of_earlier.push(keeper);
            } else {
                picks[index] = (OF_SOURCE, of_source.len());
                of_source.push(keeper - first_row);
            }
        }
        let values = [
            new_null_array(self.schema.field(1).data_type(), 1),
            self.names(self.earlier.as_ref().unwrap_or(&self.source), &of_earlier)?,
            self.names(&self.source, &of_source)?,
        ];
        let numbers = UInt64Array::from_iter_values(rows.map(|row| row as u64));
        Ok(RecordBatch::try_new(self.schema.clone(), vec![Arc::new(numbers), interleave(&values, &picks)?])?)
    }

    fn names(&self, dataset: &Dataset, rows: &[u64]) -> Result<ArrayRef> {
        let mut columns = take_fields(dataset, &self.key, rows)?;
        let names = match columns.len() {
            0 => Arc::new(Int64Array::from_iter_values(rows.iter().map(|&row| row as i64))),
            1 => columns.remove(0),
            _ => Arc::new(StructArray::try_new(self.key.clone(), columns, None)?),
        };
        // A null would say that the duplicate was kept.
        match names.logical_nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
            Some(index) => {
                let cause = format!("row {} is kept for its duplicates, but has no key to mark them with", rows[index]);
                Err(Error::input(cause).at(dataset.location()))
            }
            None => Ok(names),
        }
    }
}

fn check_has_key(earlier: &Dataset, key: &Field) -> Result<()> {
    let ours = key.data_type();
    let fits = |theirs: DataType| {
        theirs == *ours || is_text(&theirs) && is_text(ours) || theirs.is_integer() && ours.is_integer()
    };
    if type_of(earlier, key.name()).is_ok_and(fits) {
        return Ok(());
    }
    let lack = format!(" names rows by the key {:?}, and here there is no such column of type {ours}", key.name());
    Err(Error::usage(message![option("mark"), lack]).at(earlier.location()))
}
