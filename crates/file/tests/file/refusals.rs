//! Wrong requests and wrong files get errors that say what is wrong.

use std::sync::Arc;

use arrow::array::{BinaryArray, Int32Array, RecordBatch, StringArray, record_batch};
use tatami_file::{WriteOptions, Writer, has_magic};
use tatami_runtime::{Error, Result};
use tatami_storage::{Location, checksum};

use crate::tables::*;

fn numbers(values: &[Option<i32>]) -> RecordBatch {
    table(vec![("k", Arc::new(Int32Array::from(values.to_vec())))])
}

fn start(location: &Location, options: &WriteOptions) -> Result<Writer> {
    Writer::new(location.create(false)?, numbers(&[]).schema(), options, &threads(1))
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let error = result.err().unwrap().to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn files_that_are_not_ours_are_named_for_what_they_are() {
    let good = write(&numbers(&[Some(1)]), &WriteOptions::default()).read().unwrap();
    assert_refused(open_bytes(b""), "t.tatami: the file is empty");
    assert_refused(open_bytes(&good[..good.len() - 1]), "cut short");
    assert_refused(open_bytes(&b"PAR1".repeat(50)), "not a tatami file");
    assert_refused(open_bytes(&b"TAT1".repeat(50)), "the Go program");
    assert!(has_magic(open_bytes(&good).unwrap().object()).unwrap());
    for (field, words) in [(12, "version 5"), (14, "needs features 0x4")] {
        let (mut newer, trailer) = (good.to_vec(), good.len() - 32);
        newer[trailer + field] |= 4;
        let seal = checksum(&newer[trailer..trailer + 20]).to_le_bytes();
        newer[trailer + 20..trailer + 24].copy_from_slice(&seal);
        assert_refused(open_bytes(&newer), words);
    }
}

#[test]
fn rows_that_break_the_sort_key_are_refused_and_the_rest_kept() {
    let location = Location::in_memory("t");
    let mut writer = start(&location, &WriteOptions { sort_key: Some("k".into()), ..Default::default() }).unwrap();
    writer.write(&numbers(&[Some(1), Some(5)])).unwrap();
    assert_refused(writer.write(&numbers(&[Some(4)])), "row 2 is out of order");
    assert_refused(writer.write(&numbers(&[Some(5), None, Some(9)])), "row 4 is out of order");
    writer.write(&numbers(&[Some(5), None])).unwrap();
    writer.end_rows().unwrap().commit().unwrap();
    assert_eq!(read_all(&open(&location)).unwrap(), numbers(&[Some(1), Some(5), Some(5), None]));
}

#[test]
fn wrong_options_batches_and_rows_are_refused() {
    let location = Location::in_memory("t");
    assert_refused(start(&location, &WriteOptions { bloom: vec!["kk".into()], ..Default::default() }), "\"k\"");
    assert_refused(start(&location, &WriteOptions { blob: vec!["k".into()], ..Default::default() }), "blob region");
    assert_refused(start(&location, &small_units(0, 1)), "at least 1");
    let mut writer = start(&location, &WriteOptions::default()).unwrap();
    assert_refused(writer.write(&record_batch!(("k", Int64, [1])).unwrap()), "Int64");

    let reader = open(&write(&numbers(&[Some(1)]), &WriteOptions::default()));
    assert_refused(reader.take(&[1], &[0], &threads(1)), "no row 1");
    assert_refused(reader.take(&[0], &[1], &threads(1)), "no column 1");
    assert_refused(reader.read_column(1, 0), "no row group 1");
}

#[test]
fn a_file_whose_index_is_missing_or_failed_is_never_committed() {
    let location = Location::in_memory("t");
    let closing =
        || start(&location, &WriteOptions::default()).unwrap().with_sections(vec![SECTION]).end_rows().unwrap();
    assert_refused(closing().commit(), "with_sections");
    let mut failed = closing();
    assert_refused(failed.add_section(SECTION, |_| Err(Error::input("no terms"))), "no terms");
    assert_refused(failed.commit(), "no terms");
    assert!(location.stat().unwrap().is_none());
}

#[test]
fn blob_text_that_is_not_utf8_is_refused() {
    for values in [[&b"caf\xe9"[..], b"fine"], [b"caf\xc3", b"\xa9"]] {
        let (offsets, bytes, nulls) = BinaryArray::from_iter_values(values).into_parts();
        // SAFETY: this is what an unchecked array from another language looks like; its values are only read as bytes.
        let batch = table(vec![("body", Arc::new(unsafe { StringArray::new_unchecked(offsets, bytes, nulls) }))]);
        let options = WriteOptions { blob: vec!["body".into()], ..WriteOptions::default() };
        let output = Location::in_memory("t").create(false).unwrap();
        let mut writer = Writer::new(output, batch.schema(), &options, &threads(1)).unwrap();
        writer.write(&batch).unwrap();
        assert_refused(writer.end_rows(), "column \"body\": a text value is not UTF-8");
    }
}
