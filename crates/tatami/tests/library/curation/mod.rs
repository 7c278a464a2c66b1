//! Duplicates and overlaps, against brute force on plain words.

mod commits;
mod duplicates;
mod overlaps;

use std::sync::Arc;

use tatami::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use tatami::arrow::datatypes::Int64Type;
use tatami::collection::{self, AddOptions, Collection};
use tatami::{Dataset, Location, Resources};

#[derive(Clone, Debug)]
struct Page {
    id: i64,
    score: Option<i64>,
    text: Option<String>,
}

impl Page {
    fn new(id: i64, text: &str) -> Self {
        Self { id, score: None, text: Some(text.to_owned()) }
    }
}

/// Right for the ASCII of these tests.
fn words_of(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn batch_of(pages: &[Page]) -> RecordBatch {
    let columns: [(&str, ArrayRef, bool); 3] = [
        ("id", Arc::new(Int64Array::from_iter_values(pages.iter().map(|page| page.id))), true),
        ("score", Arc::new(pages.iter().map(|page| page.score).collect::<Int64Array>()), true),
        ("text", Arc::new(pages.iter().map(|page| page.text.as_deref()).collect::<StringArray>()), true),
    ];
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn at(folder: &Location) -> Collection {
    Collection::with_key(folder, None, &Resources { threads: 1, ..Resources::default() })
}

fn add(folder: &Location, pages: &[Page]) {
    let options = AddOptions { key: Some("id".into()), no_merge: true, ..AddOptions::default() };
    collection::add_rows(&at(folder), batch_of(pages).into(), &options).unwrap();
}

/// A collection in memory, with this many files or one fewer.
fn stored(pages: &[Page], files: usize) -> Location {
    let folder = Location::in_memory(&format!("pages-{}", fastrand::u64(..)));
    pages.chunks(pages.len().div_ceil(files)).for_each(|pages| add(&folder, pages));
    folder
}

fn open(folder: &Location) -> Dataset {
    open_with(folder, 1, 1 << 30)
}

fn open_with(folder: &Location, threads: usize, memory: usize) -> Dataset {
    at(folder).snapshot(None).unwrap().dataset(&Resources { threads, memory, ..Resources::default() })
}

fn numbers(dataset: &Dataset, column: &str) -> Vec<Option<i64>> {
    let batches = dataset.scan().columns([column]).collect().unwrap();
    batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>()).collect()
}
