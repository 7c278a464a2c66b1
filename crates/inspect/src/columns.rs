//! Each column's size, bounds and encodings: over all files, or in one row group.

use std::cmp::Reverse;

use arrow::datatypes::{Field, SchemaRef};
use serde::Serialize;
use tatami_dataset::{Dataset, Fragment};
use tatami_file::{ColumnDescription, Trial};
use tatami_runtime::Result;

use crate::{FileReport, Value, ratio, sum};

/// The one encoding that compresses bytes whatever they mean.
const CODEC: &str = "zstd";
/// How many row groups are looked at to choose each column's trials.
const SAMPLED_GROUPS: usize = 8;
/// More columns than this are too many to take in, so the largest come first.
pub(super) const MAX_COLUMNS_IN_ORDER: usize = 40;

/// A column.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnReport {
    /// Its name.
    pub name: String,
    /// Its Arrow type.
    #[serde(rename = "type")]
    pub data_type: String,
    /// All that it takes in the files.
    pub bytes: u64,
    /// The size of its values in memory.
    pub raw_bytes: u64,
    /// `raw_bytes` over `bytes`.
    pub ratio: Option<f64>,
    /// The part of `bytes` that is in the blob region.
    pub blob_bytes: u64,
    /// The part of `bytes` that is bloom filters.
    pub bloom_bytes: u64,
    /// The encodings in use, outermost first.
    pub encodings: Vec<String>,
    /// The general-purpose compressor among them.
    pub codec: Option<&'static str>,
    /// Its least value; null if it has none, or its type has no order.
    pub min: Value,
    /// Its greatest value.
    pub max: Value,
    /// Whether `min` or `max` is only the start of a long value.
    pub bounds_cut: bool,
    /// How many rows are null.
    pub nulls: u64,
    /// What each candidate encoding would have cost in the row group where it is largest, and why the winner won.
    pub trials: Vec<Trial>,
    /// Whether the search index has it, or a field within it.
    #[serde(skip)]
    pub(super) is_indexed: bool,
}

/// A row group.
#[derive(Clone, Debug, Serialize)]
pub struct GroupReport {
    /// Its file's place among the report's files.
    pub file: usize,
    /// Its place in that file.
    pub group: usize,
    /// Its rows.
    pub rows: u64,
    /// The size of its columns.
    pub bytes: u64,
    /// Its columns, which are its file's.
    pub columns: Vec<ColumnReport>,
}

impl ColumnReport {
    /// `columns` in the order in which to show them: their own, or the largest first if there are many.
    pub fn in_shown_order(columns: &[Self]) -> Vec<&Self> {
        let mut shown: Vec<&Self> = columns.iter().collect();
        if shown.len() > MAX_COLUMNS_IN_ORDER {
            shown.sort_by_key(|column| Reverse(column.bytes));
        }
        shown
    }

    /// The trial that had the most at stake: that of the values, say, and not of their validity.
    pub fn main_trial(&self) -> Option<&Trial> {
        self.trials.iter().rev().max_by_key(|trial| trial.candidates.iter().map(|candidate| candidate.bytes).max())
    }

    fn new(field: &Field, column: ColumnDescription) -> Result<Self> {
        let ColumnDescription { name, bytes, raw_bytes, blob_bytes, bloom_bytes, bounds, encodings, trials } = column;
        Ok(Self {
            data_type: field.data_type().to_string(),
            ratio: ratio(raw_bytes, bytes),
            codec: encodings.iter().any(|encoding| encoding == CODEC).then_some(CODEC),
            min: Value::of(field, &bounds.min_array(field.data_type())?, 0)?,
            max: Value::of(field, &bounds.max_array(field.data_type())?, 0)?,
            bounds_cut: bounds.range().is_some() && !bounds.is_exact(),
            nulls: bounds.nulls(),
            name,
            bytes,
            raw_bytes,
            blob_bytes,
            bloom_bytes,
            encodings,
            trials,
            is_indexed: false,
        })
    }
}

impl GroupReport {
    pub(super) fn of_file(file: usize, fragment: &Fragment) -> Result<Vec<Self>> {
        let describe = |group| {
            let columns = fragment.written_schema()?.fields().iter().zip(fragment.describe_group(group)?);
            let columns =
                columns.map(|(field, column)| ColumnReport::new(field, column)).collect::<Result<Vec<_>>>()?;
            let rows = fragment.group_positions(group)?;
            let bytes = sum(columns.iter().map(|column| column.bytes));
            Ok(Self { file, group, rows: rows.end.0 - rows.start.0, bytes, columns })
        };
        (0..fragment.groups()).map(describe).collect()
    }
}

/// The columns of a table, added up over its files.
pub(super) struct ColumnSums {
    schema: SchemaRef,
    columns: Vec<ColumnDescription>,
}

impl ColumnSums {
    pub fn new(schema: &SchemaRef) -> Self {
        let names = schema.fields().iter().map(|field| field.name().clone());
        let columns = names.map(|name| ColumnDescription { name, ..ColumnDescription::default() }).collect();
        Self { schema: schema.clone(), columns }
    }

    pub fn add(&mut self, columns: &[Option<ColumnDescription>], fragment: &Fragment) -> Result<()> {
        for (place, (total, column)) in self.columns.iter_mut().zip(columns).enumerate() {
            let Some(column) = column else {
                total.bounds.merge(&fragment.bounds(place)?);
                continue;
            };
            if total.bounds.nulls() == total.bounds.rows() {
                total.trials.clone_from(&column.trials);
            }
            for encoding in &column.encodings {
                if !total.encodings.contains(encoding) {
                    total.encodings.push(encoding.clone());
                }
            }
            total.bounds.merge(&column.bounds);
            total.bytes = total.bytes.saturating_add(column.bytes);
            total.raw_bytes = total.raw_bytes.saturating_add(column.raw_bytes);
            total.blob_bytes = total.blob_bytes.saturating_add(column.blob_bytes);
            total.bloom_bytes = total.bloom_bytes.saturating_add(column.bloom_bytes);
        }
        Ok(())
    }

    /// A file's summary has the trials of its first values, which may be a single row. This replaces them, for each
    /// column, with those of the row group that holds most of it among the largest few.
    pub fn take_trials_from_largest_groups(&mut self, dataset: &Dataset, files: &[FileReport]) -> Result<()> {
        let mut groups = Vec::new();
        for (file, report) in files.iter().enumerate() {
            groups.extend(report.group_bytes().map(|(group, bytes)| (Reverse(bytes), file, group)));
        }
        if groups.len() <= 1 {
            return Ok(());
        }
        groups.sort_unstable();
        groups.truncate(SAMPLED_GROUPS);
        let fragments = dataset.fragments().to_vec();
        let described = dataset.io_resources().stream(groups.into_iter().map(Ok), move |(_, file, group)| {
            Ok((file, fragments[file].describe_group(group)?))
        });
        let mut most_bytes = vec![0; self.columns.len()];
        for group in described {
            let (file, columns) = group?;
            for (place, most_bytes) in most_bytes.iter_mut().enumerate() {
                let Some(written) = dataset.fragments()[file].written_column(place)? else { continue };
                let column = columns[written].clone();
                if column.bytes > *most_bytes && column.bounds.nulls() < column.bounds.rows() {
                    *most_bytes = column.bytes;
                    let total = &mut self.columns[place];
                    total.encodings.retain(|encoding| !column.encodings.contains(encoding));
                    total.encodings.splice(0..0, column.encodings);
                    total.trials = column.trials;
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<ColumnReport>> {
        self.schema.fields().iter().zip(self.columns).map(|(field, column)| ColumnReport::new(field, column)).collect()
    }
}
