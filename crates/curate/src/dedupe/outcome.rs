//! From clusters to the rows that stay and those that go.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeBinaryArray, RecordBatch, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, UInt64Type};
use arrow::util::display::array_value_to_string;
use parking_lot::Mutex;
use serde::Serialize;
use tatami_expr::Keys;
use tatami_file::Sorter;
use tatami_runtime::{Result, Unit};

use super::Keep;
use super::corpus::{Corpus, READER_SHARE};
use super::forest::Forest;
use crate::columns::texts;
use crate::keys::{key_fields, take_fields};
use crate::scan::{RowChoice, map_column, unset_bits};
use crate::scratch::PagedArray;

const LARGEST_CLUSTERS: usize = 5;
const EXCERPT_CHARS: usize = 80;

// Percentages of the memory budget. The forest and the reader have theirs too.
const ARRAY_SHARE: usize = 10;
const SORT_SHARE: usize = 30;

/// What a search for duplicates found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Deduped {
    /// The rows of the source.
    pub rows: u64,
    /// Those that were left out, marked or deleted.
    pub duplicates: u64,
    /// The clusters that they were in.
    pub clusters: u64,
    /// The few clusters with the most duplicates.
    pub largest: Vec<Cluster>,
    /// The collection's version after a mark or a delete.
    pub version: Option<u64>,
}

/// A row that stays, and how many others go for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cluster {
    /// How many rows go.
    pub duplicates: u64,
    /// The `_row` that the one which stays had when it was read.
    pub row: u64,
    /// Whether that row is of the earlier source.
    pub against: bool,
    /// Its key as text, if it has one.
    pub key: Option<String>,
    /// The start of its text.
    pub text: String,
}

#[derive(Clone)]
pub(super) struct Outcome {
    /// A bit for each row of the source.
    pub duplicates: BooleanBuffer,
    pub keepers: Arc<Mutex<Keepers>>,
    pub summary: Deduped,
}

/// The row that each cluster keeps, in the numbering of the [`Corpus`].
pub(super) struct Keepers {
    forest: Forest,
    /// How far after each root it is.
    distances: PagedArray,
}

impl Keepers {
    pub fn of(&mut self, row: u64) -> Result<u64> {
        let root = self.forest.root(row)?;
        Ok(root + self.distances.get(root)?)
    }
}

impl Outcome {
    pub fn new(corpus: &Corpus<'_>, mut forest: Forest) -> Result<Self> {
        let resources = corpus.job.resources;
        let rows = corpus.source.rows();
        let clustered = forest.clustered().slice(corpus.first_row as usize, rows as usize);
        let distances = choose(corpus, &clustered, &mut forest)?;
        let mut keepers = Keepers { forest, distances };

        let mut duplicates = unset_bits(rows);
        let mut kept = unset_bits(corpus.rows());
        let mut counts = PagedArray::new(&resources.share(ARRAY_SHARE));
        for index in clustered.set_indices() {
            resources.cancel.check()?;
            let row = corpus.first_row + index as u64;
            let keeper = keepers.of(row)?;
            if keeper != row {
                duplicates.set_bit(index, true);
                kept.set_bit(keeper as usize, true);
                counts.add(keeper, 1)?;
            }
        }
        let duplicates = duplicates.finish();
        let kept = kept.finish();

        let mut largest = BinaryHeap::new();
        for keeper in kept.set_indices() {
            largest.push((Reverse(counts.get(keeper as u64)?), keeper as u64));
            if largest.len() > LARGEST_CLUSTERS {
                largest.pop();
            }
        }
        let largest = largest.into_sorted_vec().into_iter().map(|(Reverse(count), row)| describe(corpus, row, count));
        let summary = Deduped {
            rows,
            duplicates: duplicates.count_set_bits() as u64,
            clusters: kept.count_set_bits() as u64,
            largest: largest.collect::<Result<_>>()?,
            version: None,
        };
        Ok(Self { duplicates, keepers: Arc::new(Mutex::new(keepers)), summary })
    }
}

/// For each root, how far after it the row to keep is. A root that is of the earlier source is itself kept.
fn choose(corpus: &Corpus<'_>, clustered: &BooleanBuffer, forest: &mut Forest) -> Result<PagedArray> {
    let mut distances = PagedArray::new(&corpus.job.resources.share(ARRAY_SHARE));
    let keep = &corpus.job.options.keep;
    if *keep == Keep::First {
        return Ok(distances);
    }
    let mut root = None;
    let mut best: Option<Vec<u8>> = None;
    for batch in merits_by_root(corpus, clustered, forest)? {
        let batch = batch?;
        let roots = batch.column(0).as_primitive::<UInt64Type>().values();
        let rows = batch.column(1).as_primitive::<UInt64Type>().values();
        for (index, merit) in batch.column(2).as_binary::<i64>().iter().enumerate() {
            if root.replace(roots[index]) != Some(roots[index]) {
                best = None;
            }
            let Some(merit) = merit.filter(|_| roots[index] >= corpus.first_row) else { continue };
            if best.as_deref().is_none_or(|best| if let Keep::Min(_) = keep { merit < best } else { merit > best }) {
                best = Some(merit.to_vec());
                distances.set(roots[index], rows[index] - roots[index])?;
            }
        }
    }
    Ok(distances)
}

/// Batches of a root, a row and that row's merit as bytes that sort. They are in the order of the roots, then the rows.
fn merits_by_root(
    corpus: &Corpus<'_>,
    clustered: &BooleanBuffer,
    forest: &mut Forest,
) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
    let options = corpus.job.options;
    let resources = corpus.job.resources;
    let schema = Arc::new(Schema::new(vec![
        Field::new("root", DataType::UInt64, false),
        Field::new("row", DataType::UInt64, false),
        Field::new("merit", DataType::LargeBinary, true),
    ]));
    let mut sorter = Sorter::new(schema.clone(), 0, &resources.share(SORT_SHARE))?;
    let is_by_length = options.keep == Keep::Longest;
    let first_row = corpus.first_row;
    let work = move |values: &ArrayRef, rows: &[u64]| {
        Ok((UInt64Array::from_iter_values(rows.iter().map(|row| first_row + row)), merits(values, is_by_length)?))
    };
    let chosen = RowChoice::of(clustered.clone());
    resources.begin("choosing", Some(chosen.len()), Unit::Items);
    let column = options.keep.column().unwrap_or(&options.column);
    for pieces in map_column(corpus.source, column, &chosen, &resources.share(READER_SHARE), work)? {
        for (rows, merits) in pieces? {
            let roots = rows.values().iter().map(|&row| forest.root(row)).collect::<Result<Vec<_>>>()?;
            resources.advance(roots.len() as u64);
            let columns: Vec<ArrayRef> = vec![Arc::new(UInt64Array::from(roots)), Arc::new(rows), Arc::new(merits)];
            sorter.push(RecordBatch::try_new(schema.clone(), columns)?)?;
        }
    }
    sorter.finish()
}

fn merits(values: &ArrayRef, is_by_length: bool) -> Result<LargeBinaryArray> {
    if values.data_type().is_null() {
        return Ok(LargeBinaryArray::new_null(values.len()));
    }
    if is_by_length {
        return Ok(texts(values)?.iter().map(|text| Some(text?.chars().count().to_be_bytes())).collect());
    }
    let keys = Keys::of(values)?;
    Ok((0..keys.len()).map(|row| keys.get(row)).collect())
}

fn describe(corpus: &Corpus<'_>, keeper: u64, duplicates: u64) -> Result<Cluster> {
    let (dataset, row) = corpus.locate(keeper);
    let as_text = |column: &ArrayRef| Ok(array_value_to_string(column, 0)?);
    let key = take_fields(dataset, &key_fields(dataset)?, &[row])?.iter().map(as_text).collect::<Result<Vec<_>>>()?;
    let value = dataset.take_columns(&[row], &dataset.projection(Some(&[&corpus.job.options.column]))?)?;
    let value = as_text(value.column(0))?;
    let words: Vec<&str> = value.split_whitespace().take(EXCERPT_CHARS).collect();
    Ok(Cluster {
        duplicates,
        row,
        against: keeper < corpus.first_row,
        key: (!key.is_empty()).then(|| key.join(",")),
        text: words.join(" ").chars().take(EXCERPT_CHARS).collect(),
    })
}
