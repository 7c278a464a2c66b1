//! Very wide and deep tables, and very large values.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Field};
use tatami_file::{Compression, ScanRequest, WriteOptions, Writer};
use tatami_runtime::ErrorKind;
use tatami_storage::Location;

use crate::tables::*;

#[test]
fn one_of_5000_columns_is_read_without_the_others_tables() {
    let column =
        |number: i32| (format!("c{number}"), Arc::new(Int32Array::from_iter_values(number..number + 6)) as ArrayRef);
    let batch = RecordBatch::try_from_iter((0..5000).map(column)).unwrap();
    let reader = open(&write(&batch, &small_units(4, 4)));
    let opening = reader.object().io().bytes_read;
    assert_eq!(reader.take(&[5], &[1234], &threads(1)).unwrap(), batch.project(&[1234]).unwrap().slice(5, 1));
    assert!(reader.object().io().bytes_read - opening < 8 << 10);
    assert!(read_all(&reader).unwrap() == batch);
}

#[test]
#[ignore = "takes gigabytes; .ci/run runs it"]
fn values_of_200_mb_and_over_2_gib_in_a_column_come_back() {
    let text: String = (0..200_000_000 / 10).map(|number| format!("{:09} ", number / 7)).collect();
    let batch = table(vec![("body", Arc::new(StringArray::from(vec!["short", &text])))]);
    for (compression, copies) in [(Compression::Fast, 11), (Compression::Default, 1)] {
        let (location, options) = (Location::in_memory("t"), WriteOptions { compression, ..WriteOptions::default() });
        let mut writer = Writer::new(location.create(false).unwrap(), batch.schema(), &options, &threads(2)).unwrap();
        (0..copies).for_each(|_| writer.write(&batch).unwrap());
        writer.end_rows().unwrap().commit().unwrap();
        let reader = open(&location);
        let tasks = reader.plan(&ScanRequest { columns: vec![0], ..ScanRequest::default() }).unwrap().tasks;
        assert_eq!(tasks.len(), 2 * copies);
        for (number, task) in tasks.iter().enumerate() {
            assert!(task.run().unwrap().batch == Some(batch.slice(number % 2, 1)));
        }
        assert_eq!(reader.take(&[1; 11], &[0], &threads(1)).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn the_deepest_type_comes_back() {
    let wrap = |item: ArrayRef, _| -> ArrayRef {
        let field = Field::new("item", item.data_type().clone(), true).with_metadata([("unit", "m")]);
        Arc::new(StructArray::from(vec![(Arc::new(field), item)]))
    };
    let batch = table(vec![("deep", (0..64).fold(Arc::new(Int32Array::from(vec![7])), wrap))]);
    assert_eq!(read_all(&open(&write(&batch, &WriteOptions::default()))).unwrap(), batch);
}

#[test]
fn a_group_ends_before_its_lists_hold_more_items_than_can_be_encoded_in_its_bytes() {
    let item = Arc::new(Field::new("item", DataType::UInt8, true));
    let pixels = FixedSizeListArray::new(item, 1 << 10, Arc::new(UInt8Array::from(vec![3; 600 << 10])), None);
    let batch = table(vec![("pixels", Arc::new(pixels))]);
    let options = WriteOptions { row_group_bytes: Some(1 << 20), ..WriteOptions::default() };
    for batch_rows in [100, 600] {
        let reader = open(&write_in_batches(&batch, &options, batch_rows, &threads(1)));
        assert_eq!(reader.describe(|_| true).unwrap().group_rows, [256, 256, 88]);
    }
}
