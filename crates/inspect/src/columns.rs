//! Each column's size, bounds and encodings: over all files, or in one row group.

use std::cmp::Reverse;
use std::collections::HashMap;

use arrow::datatypes::{Field, SchemaRef};
use serde::Serialize;
use tatami_dataset::{Dataset, Fragment};
use tatami_file::{ColumnDescription, Reader, Trial};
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
    pub(super) fn of_file(file: usize, reader: &Reader) -> Result<Vec<Self>> {
        let describe = |group| {
            let columns = reader.schema().fields().iter().zip(reader.describe_group(group)?);
            let columns =
                columns.map(|(field, column)| ColumnReport::new(field, column)).collect::<Result<Vec<_>>>()?;
            let (rows, bytes) = (reader.group_rows(group), sum(columns.iter().map(|column| column.bytes)));
            Ok(Self { file, group, rows: rows.end - rows.start, bytes, columns })
        };
        (0..reader.groups()).map(describe).collect()
    }
}

/// The columns of a table, added up over its files.
pub(super) struct ColumnSums {
    schema: SchemaRef,
    places: HashMap<String, usize>,
    columns: Vec<ColumnDescription>,
}

impl ColumnSums {
    pub fn new(schema: &SchemaRef) -> Self {
        let names = || schema.fields().iter().map(|field| field.name().clone());
        let columns = names().map(|name| ColumnDescription { name, ..ColumnDescription::default() }).collect();
        Self { schema: schema.clone(), places: names().zip(0..).collect(), columns }
    }

    pub fn add(&mut self, file: &[ColumnDescription], fragment: &Fragment) {
        let mut is_stored = vec![false; self.columns.len()];
        for (place, column) in file.iter().enumerate() {
            let Some(place) = self.place_of(place, &column.name) else { continue };
            is_stored[place] = true;
            let total = &mut self.columns[place];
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
        for (total, _) in self.columns.iter_mut().zip(is_stored).filter(|(_, is_stored)| !is_stored) {
            total.bounds.merge(&fragment.bounds_of_unstored(&total.name));
        }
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
            fragments[file].reader()?.describe_group(group)
        });
        let mut most_bytes = vec![0; self.columns.len()];
        for columns in described {
            for (place, column) in columns?.into_iter().enumerate() {
                let Some(place) = self.place_of(place, &column.name) else { continue };
                if column.bytes > most_bytes[place] && column.bounds.nulls() < column.bounds.rows() {
                    most_bytes[place] = column.bytes;
                    let total = &mut self.columns[place];
                    total.encodings.retain(|encoding| !column.encodings.contains(encoding));
                    total.encodings.splice(0..0, column.encodings);
                    total.trials = column.trials;
                }
            }
        }
        Ok(())
    }

    /// The table's place for the column `name`, which is at `place` in its file.
    fn place_of(&self, place: usize, name: &str) -> Option<usize> {
        // The same place comes first, which keeps two columns of one name apart.
        let is_in_place = self.columns.get(place).is_some_and(|total| total.name == name);
        if is_in_place { Some(place) } else { self.places.get(name).copied() }
    }

    pub fn finish(self) -> Result<Vec<ColumnReport>> {
        self.schema.fields().iter().zip(self.columns).map(|(field, column)| ColumnReport::new(field, column)).collect()
    }
}
