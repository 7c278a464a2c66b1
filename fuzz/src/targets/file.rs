//! A file with one forged piece. An input is a byte each for the sample, piece and action, and then the content.

use std::sync::{Arc, LazyLock};

use arrow::array::StringArray;
use tatami_dataset::Dataset;
use tatami_file::{Compression, WriteOptions};
use tatami_runtime::Result;
use tatami_storage::Location;

use super::Target;
use super::dataset::READS;
use crate::Files;
use crate::forgery::{self, Forgery};
use crate::samples::{file, one_thread, pages, with_column, with_vectors};

pub const TARGET: Target = Target { name: "file", seeds, run, files: Some(files) };

static SAMPLES: LazyLock<[Forgery; 4]> = LazyLock::new(|| {
    let divided = WriteOptions {
        sort_key: Some("id".into()),
        bloom: vec!["name".into()],
        blob: vec!["body".into()],
        row_group_rows: Some(8),
        page_rows: Some(4),
        blob_run_bytes: Some(60),
        ..WriteOptions::default()
    };
    // Its index has no positions, so a phrase reads the text.
    let small = WriteOptions { compression: Compression::Small, ..WriteOptions::default() };
    let samples = [
        file(&pages(0..12), divided),
        file(&pages(0..12), WriteOptions::default()),
        file(&with_vectors(&pages(0..12)), small),
        word_coded(),
    ];
    samples.map(|location| Forgery::of_file(location.read().unwrap().to_vec()))
});

/// Pages with just enough prose for the writer to store it as word codes.
fn word_coded() -> Location {
    let word = |number: usize| {
        let hash = blake3::hash(&number.to_le_bytes());
        format!("word{} ", hash.as_bytes()[0] % 40)
    };
    let text = |row: usize| "é text ".to_owned() + &(0..7000).map(|at| word(row * 7000 + at)).collect::<String>();
    let rows = with_column(&pages(0..12), "prose", Arc::new(StringArray::from_iter_values((0..12).map(text))));
    file(&rows, WriteOptions::default())
}

fn seeds() -> Vec<Vec<u8>> {
    forgery::seeds(&*SAMPLES, READS.len() + 1)
}

fn files(input: &[u8]) -> Files {
    forgery::files(&*SAMPLES, input)
}

fn run(input: &[u8]) -> Result<()> {
    let Some(&action) = input.get(2) else { return Ok(()) };
    let dataset = Dataset::of_file(&files(input).in_memory().join("input.tatami"), &one_thread())?;
    READS.get(usize::from(action) % (READS.len() + 1)).unwrap_or(&(describe as _))(&dataset)
}

fn describe(dataset: &Dataset) -> Result<()> {
    let fragment = &dataset.fragments()[0];
    fragment.describe_group(0).and(fragment.describe()).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_of_prose_is_stored_as_word_codes() {
        let dataset = Dataset::of_file(&word_coded(), &one_thread()).unwrap();
        let report = tatami::inspect::Report::new(&dataset, &Default::default()).unwrap();
        let report = serde_json::to_string(&report).unwrap();
        assert!(report.contains(r#""words""#), "{report}");
    }
}
