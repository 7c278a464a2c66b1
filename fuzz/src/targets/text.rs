//! All that takes a column of any text: SQL's functions, chunks, duplicates and overlap. An input is a byte for the
//! action, and three texts.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, UInt64Array};
use tatami::{DedupeOptions, OverlapOptions, Rows};
use tatami_dataset::{Dataset, FileWriter, Layout};
use tatami_formats::{Chunking, Input, InputFile, ReadOptions};
use tatami_functions::{hash, language, quality, url_domain, url_host, word_count};
use tatami_runtime::{Result, redact, redact_url};
use tatami_storage::Location;

use super::Target;
use super::dataset::check;
use crate::parts::{chosen, join, pick, split};
use crate::samples::one_thread;

pub const TARGET: Target = Target { name: "text", seeds, run, files: None };

const ACTIONS: [fn(&StringArray) -> Result<()>; 5] = [urls, signals, chunks, duplicates, overlap];

fn seeds() -> Vec<Vec<u8>> {
    let prose = "# Tides\n\nDr. O'Day's 3.5km walk (e.g. at 9a.m.) isn't far... \"Is it?\" See www.example.org/a-b :-)\n\
                 - the sea and the land [1]\n- the sea and the land [1]\n\n```\n{ x }\n```\n升级固件。ข้าว नमस्ते 😀 Lorem ipsum!";
    let urls =
        ["HTTPS://user:pw@News.Example.co.uk.:80/a?token=b#c", "//bücher.xn--p1ai\\x", "http://[::1]/ and s3://a:b@c"];
    let texts = [[prose, &prose[9..], "the sea and the land"], urls].map(|texts| join(&texts.map(str::as_bytes)));
    (0..ACTIONS.len()).flat_map(|action| texts.iter().map(move |texts| chosen(action, texts))).collect()
}

fn run(input: &[u8]) -> Result<()> {
    let Some((&action, rest)) = input.split_first() else { return Ok(()) };
    pick(&ACTIONS, action)(&StringArray::from_iter_values(split::<3>(rest).map(String::from_utf8_lossy)))
}

fn check_column(column: ArrayRef) {
    assert_eq!(column.len(), 3);
    column.to_data().validate_full().unwrap();
}

fn urls(texts: &StringArray) -> Result<()> {
    texts.iter().flatten().for_each(|text| drop((redact(text), redact_url(text))));
    let hosts = url_host(texts)?;
    let domains = url_domain(texts)?;
    for (host, domain) in hosts.as_string::<i32>().iter().zip(domains.as_string::<i32>()) {
        assert!(
            domain.is_none_or(|domain| host.is_some_and(|host| host.trim_end_matches('.').ends_with(domain))),
            "{domain:?} of {host:?}"
        );
    }
    Ok(())
}

fn signals(texts: &StringArray) -> Result<()> {
    let seeds = UInt64Array::from(vec![0, 1, u64::MAX]);
    [quality(texts)?, word_count(texts)?, language(texts)?, hash(texts, &seeds)?].into_iter().for_each(check_column);
    Ok(())
}

/// The first text as a document. The lengths of the others choose the size of a chunk and its overlap.
fn chunks(texts: &StringArray) -> Result<()> {
    let words = 1 + texts.value(1).len() % 16;
    let options =
        ReadOptions { chunk: Some(Chunking::new(words, texts.value(2).len() % words)?), ..ReadOptions::default() };
    let file = InputFile::new(Location::in_memory("input.md").write(texts.value(0).as_bytes(), false)?);
    Input::from_files(vec![file], &options, &one_thread())?
        .attempt(|input| input.read(None)?.merged().try_for_each(|batch| batch.map(|batch| check(&batch))))
}

fn rows(texts: &StringArray) -> RecordBatch {
    RecordBatch::try_from_iter([("text", Arc::new(texts.clone()) as ArrayRef)]).unwrap()
}

/// A file with every text twice.
fn doubled(texts: &StringArray) -> Result<Dataset> {
    let rows = rows(texts);
    let location = Location::in_memory("texts.tatami");
    let mut writer = FileWriter::new(location.create(false)?, rows.schema(), &Layout::default(), &one_thread())?;
    writer.write(&rows)?;
    writer.write(&rows)?;
    writer.commit()?;
    Dataset::of_file(&location, &one_thread())
}

fn duplicates(texts: &StringArray) -> Result<()> {
    let options = DedupeOptions { near: Some(0.5), ..DedupeOptions::new("text") };
    let (mut kept, _) = tatami::dedupe_rows(&doubled(texts)?, &options).unwrap();
    kept.try_for_each(|batch| batch.map(|batch| check(&batch)))
}

fn overlap(texts: &StringArray) -> Result<()> {
    let queries = rows(texts);
    let queries = Rows::new(queries.schema(), [Ok(queries)].into_iter());
    let options = OverlapOptions { ngram: 3, ..OverlapOptions::new("text") };
    tatami::overlap_rows(&doubled(texts)?, queries, &options)?.try_for_each(|batch| batch.map(|batch| check(&batch)))
}
