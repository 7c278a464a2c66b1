//! Rows by key.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, AsArray, LargeStringArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, UInt64Type};
use base64::prelude::{BASE64_STANDARD, Engine};
use tatami_expr::{Keys, Literal, parse_keys};
use tatami_runtime::{Error, Result};

use crate::collection::Snapshot;
use crate::projection::Column;
use crate::{Dataset, Stats};

/// Where some keys are.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The `_row` of every row with one of the keys, in the order of the keys.
    pub rows: Vec<u64>,
    /// The places, among the keys, of those that no row has.
    pub missing: Vec<usize>,
    /// What the search for them read.
    pub stats: Stats,
}

impl Dataset {
    /// Every row whose [key](Dataset::key) is among `keys`, in their order.
    pub fn get(&self, keys: &dyn Array) -> Result<RecordBatch> {
        self.take(&self.find(keys, None)?.rows)
    }

    pub(crate) fn key_or<'a>(&'a self, by: Option<&'a str>) -> Result<&'a str> {
        let keyless =
            || Error::usage("it has no key").at(self.location()).with_hint("--by names the column to look in");
        by.or(self.key()).ok_or_else(keyless)
    }

    /// Like [`Dataset::find`], for keys as people type them.
    pub fn find_text(&self, keys: &[impl AsRef<str>], by: Option<&str>) -> Result<Found> {
        self.find(&StringArray::from_iter_values(keys), by)
    }

    /// Finds `keys` in the column `by`, which can be `_row`, or else in the dataset's [key](Dataset::key).
    pub fn find(&self, keys: &dyn Array, by: Option<&str>) -> Result<Found> {
        self.find_at_most(keys, by, usize::MAX)
    }

    /// Like [`Dataset::find`], but gives up as soon as keys that repeat in the column have more than `limit` rows.
    pub fn find_at_most(&self, keys: &dyn Array, by: Option<&str>, limit: usize) -> Result<Found> {
        let name = self.key_or(by)?;
        let found = self.find_as_given(keys, name, limit)?;
        // Binary values are printed in base64, so that is how a key is read that no row has as it stands.
        let key_column = self.projection(Some(&[name]))?;
        match with_base64_read(keys, &found.missing, key_column.schema().field(0).data_type())? {
            Some(keys) => self.find_as_given(&keys, name, limit),
            None => Ok(found),
        }
    }

    fn find_as_given(&self, keys: &dyn Array, name: &str, limit: usize) -> Result<Found> {
        let check = |rows: usize| match rows > limit {
            true => Err(Error::limit(format_args!("more rows have these keys than the limit of {limit}"))),
            false => Ok(()),
        };
        let key_column = self.projection(Some(&[name]))?;
        let keys = keys_as_type(keys, key_column.schema().field(0).data_type())
            .map_err(|error| error.at(format_args!("column {name:?}")))?;
        let mut found =
            Found { stats: Stats { files_scanned: 0, groups_scanned: 0, ..self.stats() }, ..Found::default() };
        if key_column.columns == [Column::Row] {
            for (place, row) in keys.as_primitive::<UInt64Type>().iter().enumerate() {
                match row.filter(|&row| row < self.rows()) {
                    Some(row) => found.rows.push(row),
                    None => found.missing.push(place),
                }
            }
            return Ok(found);
        }

        let is_unique =
            |snapshot: &&Snapshot| snapshot.settings().is_some_and(|settings| settings.key.as_deref() == Some(name));
        if let Some(snapshot) = self.snapshot().filter(is_unique) {
            return self.find_unique(snapshot, &keys);
        }

        let wanted = Keys::of(&keys)?;
        let mut rows_by_key: HashMap<&[u8], Vec<u64>> =
            (0..wanted.len()).filter_map(|key| Some((wanted.get(key)?, Vec::new()))).collect();
        let scan = self.scan().project(vec![key_column.columns[0], Column::Row]);
        let mut batches = scan.filter(key_column.columns[0].in_filter(self.schema()).is_in_array(&keys)?).batches()?;
        let mut seen = 0;
        for batch in batches.by_ref() {
            let batch = batch?;
            seen += batch.num_rows();
            check(seen)?;
            let stored = Keys::of(batch.column(0))?;
            for (place, &row) in batch.column(1).as_primitive::<UInt64Type>().values().iter().enumerate() {
                stored.get(place).and_then(|key| rows_by_key.get_mut(key)).into_iter().for_each(|rows| rows.push(row));
            }
        }
        for place in 0..wanted.len() {
            match wanted.get(place).and_then(|key| rows_by_key.get(key)).filter(|rows| !rows.is_empty()) {
                Some(rows) => found.rows.extend(rows),
                None => found.missing.push(place),
            }
            check(found.rows.len())?;
        }
        Ok(Found { stats: batches.stats(), ..found })
    }
}

/// Text `keys` for a binary column, with those at `places` that are base64 respelt as `X'..'`. `None` if none is.
fn with_base64_read(keys: &dyn Array, places: &[usize], column: &DataType) -> Result<Option<LargeStringArray>> {
    if places.is_empty() || !keys.data_type().is_string() || !values_of(column).is_binary() {
        return Ok(None);
    }
    let keys = cast(keys, &DataType::LargeUtf8)?;
    let keys = keys.as_string::<i64>();
    let respelt = keys.iter().enumerate().map(|(place, key)| {
        let bytes = places.binary_search(&place).ok().and_then(|_| BASE64_STANDARD.decode(key?).ok());
        bytes.map(|bytes| Literal::Bytes(bytes).to_string()).or(key.map(str::to_owned))
    });
    Ok(Some(respelt.collect()).filter(|respelt| respelt != keys))
}

fn values_of(column: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = column { values } else { column }
}

/// `keys` as values of a column. One that the column cannot hold becomes null, and is never rounded to one that it can.
pub fn keys_as_type(keys: &dyn Array, column: &DataType) -> Result<ArrayRef> {
    let column = values_of(column);
    let is_bytes = |data_type: &DataType| data_type.is_binary();
    if keys.data_type() == column || is_bytes(keys.data_type()) && is_bytes(column) {
        return Ok(cast(keys, column)?);
    }
    let text = cast(keys, &DataType::LargeUtf8)?;
    let present: Vec<&str> = text.as_string::<i64>().iter().flatten().collect();
    let mut next = 0..;
    let places: arrow::array::UInt64Array =
        text.as_string::<i64>().iter().map(|key| key.and_then(|_| next.next())).collect();
    Ok(arrow::compute::take(&parse_keys(&present, column)?, &places, None)?)
}
