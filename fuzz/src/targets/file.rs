//! A file with one forged piece. An input is a byte each for the sample, piece and action, and then the content.

use std::sync::LazyLock;

use tatami_dataset::{Dataset, FileWriter, Layout};
use tatami_file::WriteOptions;
use tatami_runtime::Result;
use tatami_search::IndexSpec;
use tatami_storage::Location;

use super::Target;
use super::dataset::READS;
use crate::Files;
use crate::forgery::{self, Forgery};
use crate::samples::{one_thread, pages};

pub const TARGET: Target = Target { name: "file", seeds, run, files: Some(files) };

static SAMPLES: LazyLock<[Forgery; 2]> = LazyLock::new(|| {
    let divided = WriteOptions {
        sort_key: Some("id".into()),
        bloom: vec!["name".into()],
        blob: vec!["body".into()],
        row_group_rows: Some(8),
        page_rows: Some(4),
        blob_run_bytes: Some(60),
        ..WriteOptions::default()
    };
    [divided, WriteOptions::default()].map(|columns| {
        let (rows, location) = (pages(0..12), Location::in_memory("sample"));
        let layout = Layout { index: IndexSpec::parse("name^2,body").ok(), columns, ..Layout::default() };
        let mut writer =
            FileWriter::new(location.create(false).unwrap(), rows.schema(), &layout, &one_thread()).unwrap();
        writer.write(&rows).unwrap();
        writer.commit().unwrap();
        Forgery::of_file(location.read().unwrap().to_vec())
    })
});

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
