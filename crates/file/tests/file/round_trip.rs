//! What is written comes back, by every way of reading.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{cast, take_record_batch};
use arrow::datatypes::{DataType, Int8Type, Schema};
use fastrand::Rng;
use tatami_file::{Compression, RegionKind, WriteOptions, Writer};
use tatami_storage::Location;

use crate::tables::*;

fn check(batch: &RecordBatch, options: &WriteOptions, rng: &mut Rng) {
    let reader = open(&write(batch, options));
    assert_eq!(&read_all(&reader).unwrap(), batch);
    reader.verify(&threads(2)).unwrap();
    for count in [0, 1, 40] {
        let rows: Vec<u64> = (0..count.min(reader.rows())).map(|_| rng.u64(..reader.rows())).collect();
        let expected = take_record_batch(batch, &UInt64Array::from(rows.clone())).unwrap();
        assert_eq!(reader.take(&rows, &all_columns(&reader), &threads(2)).unwrap(), expected);
    }
    for group in 0..reader.groups() {
        let (rows, column) = (reader.group_rows(group), rng.usize(..batch.num_columns()));
        let expected = batch.column(column).slice(rows.start as usize, rows.count());
        assert_eq!(&reader.read_column(group, column).unwrap(), &expected);
    }
}

#[test]
fn every_type_comes_back_in_every_layout() {
    let mut rng = Rng::with_seed(1);
    for (rows, compression) in [(0, Compression::Default), (1, Compression::Small), (150, Compression::Fast)] {
        let batch = every_type(&mut rng, rows);
        check(&batch, &WriteOptions { compression, ..WriteOptions::default() }, &mut rng);
        check(&batch, &small_units(16, 4), &mut rng);
    }
}

#[test]
fn blobs_of_every_type_come_back_from_many_runs() {
    use DataType::*;
    let mut rng = Rng::with_seed(2);
    let text = documents(&mut rng, 500, 400);
    let modes = [Compression::Default, Compression::Fast, Compression::Small];
    for (to, compression) in [Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView].iter().zip(modes.repeat(2)) {
        let batch = table(vec![("body", cast(&text, to).unwrap())]);
        let options = WriteOptions { compression, blob_run_bytes: Some(400 << 10), ..WriteOptions::default() };
        assert!(open(&write(&batch, &options)).is_blob(0));
        check(&batch, &options, &mut rng);
    }
}

#[test]
fn a_column_may_be_in_pages_in_one_group_and_blobs_in_the_next() {
    let mut rng = Rng::with_seed(3);
    let parts = [new_null_array(&DataType::Utf8, 50), documents(&mut rng, 50, 4), documents(&mut rng, 50, 300)];
    let batch = table(vec![("body", arrow::compute::concat(&parts.each_ref().map(|part| &**part)).unwrap())]);
    let reader = open(&write(&batch, &small_units(50, 8)));
    let in_blobs = [0, 1, 2].map(|group| reader.describe_group(group).unwrap()[0].blob_bytes > 0);
    assert_eq!(in_blobs, [false, false, true]);
    check(&batch, &small_units(50, 8), &mut rng);
    check(&batch, &WriteOptions { blob: vec!["body".into()], ..small_units(50, 8) }, &mut rng);
}

#[test]
fn the_bytes_depend_neither_on_threads_nor_on_batches() {
    let batch = every_type(&mut Rng::with_seed(4), 400);
    let sizes = WriteOptions { row_group_bytes: Some(150_000), blob_run_bytes: Some(8000), ..small_units(1000, 64) };
    let expected = write(&batch, &sizes);
    assert!(open(&expected).groups() > 2);
    for (rows, count) in [(1, 1), (7, 5), (130, 3)] {
        let written = write_in_batches(&batch, &sizes, rows, &threads(count));
        assert!(written.read().unwrap() == expected.read().unwrap(), "{rows} rows a batch, {count} threads");
    }
}

#[test]
fn metadata_and_rows_without_columns_survive() {
    let schema = Arc::new(Schema::empty().with_metadata(HashMap::from([("source".to_owned(), "crawl".to_owned())])));
    let batch = RecordBatch::try_new_with_options(schema, vec![], &RecordBatchOptions::new().with_row_count(Some(9)));
    let batch = batch.unwrap();
    let reader = open(&write(&batch, &small_units(4, 2)));
    assert_eq!(read_all(&reader).unwrap(), batch);
    reader.verify(&threads(1)).unwrap();
}

#[test]
fn dictionaries_that_together_outnumber_their_keys_go_in_groups_of_their_own() {
    let lot = |first: usize| {
        let names: Vec<_> = (first..first + 100).map(|number| format!("lot{number}")).collect();
        table(vec![("c", Arc::new(names.iter().map(String::as_str).collect::<DictionaryArray<Int8Type>>()))])
    };
    let location = Location::in_memory("t.tatami");
    let output = location.create(false).unwrap();
    let mut writer = Writer::new(output, lot(0).schema(), &WriteOptions::default(), &threads(1)).unwrap();
    [0, 100].into_iter().for_each(|first| writer.write(&lot(first)).unwrap());
    writer.end_rows().unwrap().commit().unwrap();
    assert_eq!(&open(&location).read_column(1, 0).unwrap(), lot(100).column(0));
}

#[test]
fn a_copy_keeps_the_rows_and_takes_another_index() {
    let batch = every_type(&mut Rng::with_seed(5), 60);
    let mut reader = open(&write(&batch, &small_units(25, 8)));
    assert!(reader.section(SECTION).unwrap().is_none());
    for body in [vec![1; 10_000], vec![2; 5]] {
        let mut closing =
            reader.copy_without(&[SECTION], Location::in_memory("c").create(false).unwrap(), &threads(1)).unwrap();
        closing.add_section(SECTION, |section| Ok(section.write_all(&body).map(|()| vec![7])?)).unwrap();
        reader = open(&closing.commit().unwrap().location);
        let (paged, head) = reader.section(SECTION).unwrap().unwrap();
        assert_eq!((paged.view().get(0..paged.len()).unwrap(), &head[..]), (&body[..], &[7][..]));
        assert_eq!(read_all(&reader).unwrap(), batch);
        reader.verify(&threads(1)).unwrap();

        let description = reader.describe(|_| true).unwrap();
        let index = description.regions.iter().find(|region| region.kind == RegionKind::Index).unwrap();
        assert_eq!(index.length, description.index_bytes);
        assert_eq!(description.regions.iter().map(|region| region.length).sum::<u64>(), description.bytes);
    }
}

#[test]
fn text_under_nulls_sends_no_column_to_the_blob_region() {
    let words: ArrayRef = Arc::new(StringArray::from_iter_values((0..2000).map(|row| format!("word {row}"))));
    let hidden: BooleanArray = (0..2000).map(|row| Some(row > 0)).collect();
    let batch = table(vec![("word", arrow::compute::nullif(&words, &hidden).unwrap())]);
    assert!(!open(&write(&batch, &WriteOptions::default())).is_blob(0));
    check(&batch, &WriteOptions::default(), &mut Rng::with_seed(1));
}
