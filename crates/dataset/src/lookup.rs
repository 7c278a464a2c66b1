//! Rows by key.
//!
//! [`Dataset::find`] does the work, and gives row numbers. [`Dataset::get`] also fetches the rows, and
//! [`Dataset::find_in_batches`] calls it for more keys than fit in memory.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeStringArray, LargeStringBuilder, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, UInt64Type};
use base64::prelude::{BASE64_STANDARD, Engine};
use tatami_expr::{Filter, Literal, parse_keys, value_type};
use tatami_runtime::{Error, Place, Resources, Result, message, option};

use crate::key_set::KeySet;
use crate::projection::ColumnRef;
use crate::{Dataset, KeyColumns, Scan, Stats, comparable_keys};

/// The percentage of the memory budget for a batch of keys.
const KEYS_SHARE: usize = 40;
/// A key in a batch is estimated to take `KEY_BYTES`, plus `KEY_COPIES` times its length.
const KEY_BYTES: usize = 160;
const KEY_COPIES: usize = 3;

/// The percentage of the memory budget for the `IN` list that lets a scan skip pages.
const LIST_SHARE: usize = 25;
/// A key in that list is estimated to take `LISTED_KEY_BYTES`, plus `LISTED_COPIES` times its length.
const LISTED_KEY_BYTES: usize = 400;
const LISTED_COPIES: usize = 6;

/// So few keys are listed whatever the budget, and are matched on one thread.
const ALWAYS_LISTED: usize = 4096;
/// With a key for every so many rows, hardly a page can be skipped.
const DENSE_ROWS_PER_KEY: u64 = 256;

/// How [`Dataset::find`] looks for keys.
#[derive(Clone, Copy, Debug, Default)]
pub struct FindOptions<'a> {
    /// The column to look in, which can be `_row`. By default it is the dataset's [key](Dataset::key).
    pub by: Option<&'a str>,
    /// Gives up as soon as keys that repeat in the column have more rows than this.
    pub max_rows: Option<usize>,
}

impl<'a> FindOptions<'a> {
    /// Looks in this column.
    pub fn by(column: &'a str) -> Self {
        Self { by: Some(column), max_rows: None }
    }
}

/// Where some keys are.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The `_row` of every row with one of the keys, in the order of the keys.
    pub rows: Vec<u64>,
    /// The indices, among the keys, of those that no row has.
    pub missing: Vec<usize>,
    /// What the search for them read.
    pub stats: Stats,
}

impl Dataset {
    /// Every row whose [key](Dataset::key) is among `keys`, in their order. Keys may be text, as people type them,
    /// whatever the column's type.
    pub fn get(&self, keys: &dyn Array) -> Result<RecordBatch> {
        self.take(&self.find(keys, FindOptions::default())?.rows)
    }

    pub(crate) fn key_or<'a>(&'a self, by: Option<&'a str>) -> Result<&'a str> {
        let keyless = || {
            Error::usage("it has no key")
                .at(self.location())
                .with_hint(message![option("by"), " names the column to look in"])
        };
        by.or(self.key()).ok_or_else(keyless)
    }

    /// Like [`Dataset::find`] for any number of text keys, within the memory budget. It takes them a batch at a time,
    /// and gives each batch with what was found of it. There is at least one, and none after an error.
    #[doc(hidden)]
    pub fn find_in_batches<K: Iterator<Item = Result<String>>>(
        &self,
        mut keys: K,
        by: Option<String>,
    ) -> impl Iterator<Item = Result<(LargeStringArray, Found)>> + use<K> {
        let dataset = self.clone();
        let mut may_have_more = true;
        std::iter::from_fn(move || {
            std::mem::take(&mut may_have_more).then(|| {
                let (batch, is_full) = next_keys(&mut keys, dataset.resources.share(KEYS_SHARE).memory)?;
                let found = dataset.find(&batch, FindOptions { by: by.as_deref(), max_rows: None })?;
                may_have_more = is_full;
                Ok((batch, found))
            })
        })
    }

    /// Where the rows with these keys are. Keys may be text, as people type them, whatever the column's type.
    #[doc(hidden)]
    pub fn find(&self, keys: &dyn Array, options: FindOptions) -> Result<Found> {
        let FindOptions { by, max_rows } = options;
        let limit = max_rows.unwrap_or(usize::MAX);
        self.check_not_removed()?;
        let name = self.key_or(by)?;
        if self.schema().index_of(name).is_err()
            && name.contains(',')
            && let key = KeyColumns::new(self.schema(), name).map_err(|error| error.at(self.location()))?
            && key.is_compound()
        {
            return self.find_compound(keys, name, &key, limit);
        }
        let found = self.find_as_given(keys, name, limit)?;
        // Binary values are printed in base64, so that is how a key is read that no row has as it stands.
        let key_column = self.projection(Some(&[name]))?;
        match with_base64_read(keys, &found.missing, key_column.schema().field(0).data_type())? {
            Some(keys) => self.find_as_given(&keys, name, limit),
            None => Ok(found),
        }
    }

    fn find_as_given(&self, keys: &dyn Array, name: &str, limit: usize) -> Result<Found> {
        let key_column = self.projection(Some(&[name]))?;
        let keys = keys_as_type(keys, key_column.schema().field(0).data_type())
            .map_err(|error| error.at(Place::column(name)))?;
        if key_column.columns == [ColumnRef::Row] {
            let stats = Stats { files_scanned: 0, groups_scanned: 0, ..self.stats() };
            let mut found = Found { stats, ..Found::default() };
            for (index, row) in keys.as_primitive::<UInt64Type>().iter().enumerate() {
                match row.filter(|&row| row < self.rows()) {
                    Some(row) => found.rows.push(row),
                    None => found.missing.push(index),
                }
            }
            return Ok(found);
        }

        if let Some(catalog) = self.catalog().filter(|catalog| catalog.unique_key() == Some(name)) {
            return self.find_unique(catalog, &keys);
        }

        let wanted = KeySet::new(&keys)?;
        let column = key_column.columns[0];
        let scan = self.scan().project(vec![column, ColumnRef::Row]).filter(self.filter_for(column, &keys, &wanted)?);
        self.match_keys(&scan, wanted, limit)
    }

    /// `keys` may also be bytes that [`comparable_keys`] made.
    fn find_compound(&self, keys: &dyn Array, name: &str, key: &KeyColumns, limit: usize) -> Result<Found> {
        let is_encoded = *keys.data_type() == DataType::LargeBinary;
        let keys = if is_encoded { keys.slice(0, keys.len()) } else { key.typed(keys)? };
        if let Some(catalog) = self.catalog().filter(|catalog| catalog.unique_key() == Some(name)) {
            return self.find_unique(catalog, &keys);
        }
        let columns = key.names().into_iter().map(|name| ColumnRef::named(self.schema(), &name));
        let mut scan = self.scan().project(columns.chain([Ok(ColumnRef::Row)]).collect::<Result<_>>()?);
        if !is_encoded && keys.len() <= ALWAYS_LISTED {
            scan = scan.filter(key.loose_filter(&keys)?);
        }
        self.match_keys(&scan, KeySet::new(&comparable_keys(&keys)?)?, limit)
    }

    /// `scan` gives the key's columns, and then `_row`.
    fn match_keys(&self, scan: &Scan, wanted: KeySet, limit: usize) -> Result<Found> {
        let check = |rows: usize| match rows > limit {
            true => Err(Error::limit(format_args!("more rows have these keys than the limit of {limit}"))),
            false => Ok(()),
        };
        let wanted = Arc::new(wanted);
        let mut found = Found::default();
        let mut batches = scan.batches()?;
        // Starting threads would take longer than matching a few rows.
        let threads = if wanted.len() <= ALWAYS_LISTED { 1 } else { self.resources.threads };
        let resources = Resources { threads, ..self.resources.clone() };
        let matcher = wanted.clone();
        let mut matches = Vec::new();
        for in_batch in resources.stream(batches.by_ref(), move |batch| matcher.matches(&batch)) {
            matches.append(&mut in_batch?);
            check(matches.len())?;
        }
        wanted.for_each_key(matches, |index, rows| {
            if rows.is_empty() {
                found.missing.push(index);
            }
            found.rows.extend(rows);
            check(found.rows.len())
        })?;
        Ok(Found { stats: batches.stats(), ..found })
    }

    /// A filter that every row with one of the keys passes.
    ///
    /// A list of the keys lets a scan skip pages. When they are so many that every page has some, it would only take
    /// time and memory, and their range serves instead.
    fn filter_for(&self, column: ColumnRef, keys: &ArrayRef, set: &KeySet) -> Result<Filter> {
        let column = column.in_filter(self.schema());
        let list_bytes = keys.len() * LISTED_KEY_BYTES + LISTED_COPIES * keys.to_data().get_slice_memory_size()?;
        let is_sparse = keys.len() as u64 * DENSE_ROWS_PER_KEY < self.rows();
        if keys.len() <= ALWAYS_LISTED || is_sparse && list_bytes <= self.resources.share(LIST_SHARE).memory {
            return column.is_in_array(keys);
        }
        let Some(extremes) = set.extremes() else { return Ok(Filter::constant(Some(false))) };
        let [least, greatest] = extremes.map(|index| Literal::from_array(&keys.slice(index, 1)));
        Ok(column.between(least?.swap_remove(0), greatest?.swap_remove(0)))
    }
}

/// The next keys, as many as can be looked for in `memory`, and whether there may be more.
fn next_keys(keys: &mut impl Iterator<Item = Result<String>>, memory: usize) -> Result<(LargeStringArray, bool)> {
    let mut batch = LargeStringBuilder::new();
    let mut used = 0;
    for key in keys {
        let key = key?;
        used += KEY_BYTES + KEY_COPIES * key.len();
        batch.append_value(key);
        if used >= memory {
            return Ok((batch.finish(), true));
        }
    }
    Ok((batch.finish(), false))
}

/// Text `keys` for a binary column, with those at `indices` that are base64 respelt as `X'..'`. `None` if none is.
fn with_base64_read(keys: &dyn Array, indices: &[usize], column: &DataType) -> Result<Option<LargeStringArray>> {
    if indices.is_empty() || !keys.data_type().is_string() || !value_type(column).is_binary() {
        return Ok(None);
    }
    let keys = cast(keys, &DataType::LargeUtf8)?;
    let keys = keys.as_string::<i64>();
    let respelt = keys.iter().enumerate().map(|(index, key)| {
        let bytes = indices.binary_search(&index).ok().and_then(|_| BASE64_STANDARD.decode(key?).ok());
        bytes.map(|bytes| Literal::Bytes(bytes).to_string()).or(key.map(str::to_owned))
    });
    Ok(Some(respelt.collect()).filter(|respelt| respelt != keys))
}

/// `keys` as values of a column. One that the column cannot hold becomes null, and is never rounded to one that it can.
pub fn keys_as_type(keys: &dyn Array, column: &DataType) -> Result<ArrayRef> {
    let column = value_type(column);
    let is_bytes = |data_type: &DataType| data_type.is_binary();
    let are_text = keys.data_type().is_string() && column.is_string();
    if keys.data_type() == column || are_text || is_bytes(keys.data_type()) && is_bytes(column) {
        return Ok(cast(keys, column)?);
    }
    let text = cast(keys, &DataType::LargeUtf8)?;
    let present: Vec<&str> = text.as_string::<i64>().iter().flatten().collect();
    let mut next = 0..;
    let indices: arrow::array::UInt64Array =
        text.as_string::<i64>().iter().map(|key| key.and_then(|_| next.next())).collect();
    Ok(arrow::compute::take(&parse_keys(&present, column)?, &indices, None)?)
}
