//! Random rows, written as one file or several, and kept as plain values for the oracle.

use std::path::Path;
use std::sync::Arc;

use tatami::WriterOptions;
use tatami::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use tatami::arrow::datatypes::UInt64Type;

pub const WORDS: [&str; 8] = ["ash", "birch", "cedar", "elm", "fir", "oak", "pine", "yew"];

pub struct Page {
    pub id: i64,
    pub status: Option<i64>,
    pub title: Vec<&'static str>,
    pub body: Vec<&'static str>,
}

/// Fields are short enough for their stored lengths to be exact.
pub fn pages(rows: i64, random: &mut fastrand::Rng) -> Vec<Page> {
    let words = |random: &mut fastrand::Rng, most| -> Vec<_> {
        (0..random.usize(..=most)).map(|_| WORDS[random.usize(..8).min(random.usize(..8))]).collect()
    };
    let page = |id| {
        let status = random.choice([Some(200), Some(200), Some(404), None]).unwrap();
        Page { id: id * 3, status, title: words(random, 3), body: words(random, 14) }
    };
    (0..rows).map(page).collect()
}

pub fn batch(pages: &[Page]) -> RecordBatch {
    let columns: [(_, ArrayRef, _); 4] = [
        ("id", Arc::new(Int64Array::from_iter_values(pages.iter().map(|page| page.id))), false),
        ("status", Arc::new(Int64Array::from_iter(pages.iter().map(|page| page.status))), true),
        ("title", Arc::new(StringArray::from_iter_values(pages.iter().map(|page| page.title.join(" ")))), false),
        ("body", Arc::new(StringArray::from_iter_values(pages.iter().map(|page| page.body.join(" ")))), false),
    ];
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

/// Writes `pages` as `files` files of random sizes, some perhaps empty, and opens them as one.
pub fn split(pages: &[Page], files: usize, folder: &Path, random: &mut fastrand::Rng) -> tatami::Dataset {
    let mut cuts: Vec<usize> = (1..files).map(|_| random.usize(..=pages.len())).chain([0, pages.len()]).collect();
    cuts.sort_unstable();
    let options = WriterOptions::default().sort_key("id").blob("body").index("title", 3.0).index("body", 1.0);
    for (number, cut) in cuts.windows(2).enumerate() {
        let (rows, path) = (batch(&pages[cut[0]..cut[1]]), folder.join(format!("{files}-{number:02}.tatami")));
        let mut writer = options.clone().row_group_rows(100).page_rows(16).create(path, rows.schema()).unwrap();
        writer.write(&rows).unwrap();
        writer.commit().unwrap();
    }
    tatami::open(folder.join(format!("{files}-*.tatami"))).unwrap()
}

pub fn row_numbers(batches: &[RecordBatch]) -> Vec<u64> {
    batches.iter().flat_map(|batch| batch["_row"].as_primitive::<UInt64Type>().values().to_vec()).collect()
}
