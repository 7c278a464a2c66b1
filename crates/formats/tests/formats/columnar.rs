//! Parquet and Arrow, in and out.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Int8Type, Int32Type, Schema};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use tatami_formats::{Codec, OutputFormat};

use crate::sandbox::{Sandbox, assert_has, damaged, written};

fn column(name: &str, array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([(name, Arc::new(array) as ArrayRef)]).unwrap()
}

fn table() -> RecordBatch {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1), None]), None, Some(vec![])]);
    let columns: [(&str, ArrayRef); 3] = [
        ("s", Arc::new(StringArray::from(vec![Some("é"), None, Some("")]))),
        ("l", Arc::new(lists)),
        ("t", Arc::new(TimestampMillisecondArray::from(vec![1, 2, 3]).with_timezone("Asia/Tokyo"))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let metadata = std::collections::HashMap::from([("source".to_owned(), "test".to_owned())]);
    batch.clone().with_schema(Arc::new(Schema::clone(&batch.schema()).with_metadata(metadata))).unwrap()
}

fn arrow_file(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = arrow::ipc::writer::FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// A Parquet file of one flat column, which is made of exactly these pages.
fn file_of_pages(field: &str, rows: u64, compression: Compression, pages: Vec<CompressedPage>) -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type(&format!("message m {{ {field}; }}")).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default()).unwrap();
    let mut chunk = TrackedWrite::new(Vec::new());
    for page in pages {
        SerializedPageWriter::new(&mut chunk).write_page(page).unwrap();
    }
    let chunk = Bytes::from(chunk.into_inner().unwrap());
    let bytes_written = chunk.len() as u64;
    let metadata = ColumnChunkMetaData::builder(writer.schema_descr().column(0))
        .set_compression(compression)
        .set_total_compressed_size(bytes_written.cast_signed())
        .set_num_values(rows.cast_signed())
        .set_data_page_offset(0);
    let close = ColumnCloseResult {
        bytes_written,
        rows_written: rows,
        metadata: metadata.build().unwrap(),
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    let mut group = writer.next_row_group().unwrap();
    group.append_column(&chunk, close).unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn values_types_and_metadata_come_back() {
    let sandbox = Sandbox::new();
    for format in [OutputFormat::Parquet, OutputFormat::Arrow, OutputFormat::ArrowStream] {
        for codec in [Codec::None, Codec::Gzip, Codec::Zstd] {
            assert_eq!(sandbox.put("a", written(format, codec, &[table()]).unwrap()).batches("a").unwrap(), [table()]);
        }
    }
    assert_eq!(sandbox.put("a", arrow_file(&table())).batches("a").unwrap(), [table()]);
}

#[test]
fn an_arrow_file_that_claims_more_than_it_has_is_refused() {
    let whole = arrow_file(&table());
    let tail = whole.len() - 10;
    let footer = &whole[tail - u32::from_le_bytes(whole[tail..][..4].try_into().unwrap()) as usize..tail];
    let block = arrow::ipc::root_as_footer(footer).unwrap().recordBatches().unwrap().get(0).0;
    let block = whole.windows(block.len()).rposition(|bytes| bytes == block).unwrap();
    // The highest bytes of the footer's length, and of the block's two lengths.
    for (at, part) in [(tail + 3, "the footer"), (block + 11, "a block"), (block + 23, "a block")] {
        let mut damaged = whole.clone();
        damaged[at] = 0x7f;
        let error = Sandbox::new().put("a", damaged).batches("a").unwrap_err().to_string();
        assert!(error.contains(&format!("{part} claims more bytes")), "{error}");
    }
}

#[test]
fn another_files_schema_in_the_metadata_is_not_taken_for_the_exports() {
    let stale = parquet::arrow::encode_arrow_schema(&table().schema());
    let metadata = std::collections::HashMap::from([("ARROW:schema".to_owned(), stale)]);
    let batch = column("n", Int32Array::from(vec![1]));
    let batch = batch.clone().with_schema(Arc::new(Schema::clone(&batch.schema()).with_metadata(metadata))).unwrap();
    let file = written(OutputFormat::Parquet, Codec::None, &[batch]).unwrap();
    assert_eq!(Sandbox::new().put("a", file).rows("a"), "{\"n\":1}\n");
}

#[test]
fn narrow_dictionaries_may_be_full_and_may_change() {
    let words = |from: usize| (from..from + 128).map(|n| n.to_string()).collect::<Vec<_>>();
    let batches =
        [0, 100].map(|from| column("c", words(from).iter().map(String::as_str).collect::<DictionaryArray<Int8Type>>()));
    let bytes = written(OutputFormat::Parquet, Codec::None, &batches).unwrap();
    assert_eq!(Sandbox::new().put("a", bytes).batches("a").unwrap(), batches);
}

#[test]
fn batches_are_bounded_by_bytes_when_a_small_file_holds_much_text() {
    let values = StringArray::from(vec!["x".repeat(1 << 20)]);
    let dictionary = column("s", DictionaryArray::new(Int32Array::from(vec![0; 100]), Arc::new(values)));
    let options = parquet::arrow::arrow_writer::ArrowWriterOptions::new().with_skip_arrow_metadata(true);
    let properties = parquet::file::properties::WriterProperties::builder().set_dictionary_page_size_limit(4 << 20);
    let options = options
        .with_properties(properties.set_statistics_enabled(parquet::file::properties::EnabledStatistics::None).build());
    let mut writer =
        parquet::arrow::ArrowWriter::try_new_with_options(Vec::new(), dictionary.schema(), options).unwrap();
    writer.write(&dictionary).unwrap();
    let input = Sandbox::new();
    let batches = input.put("a", writer.into_inner().unwrap()).open("a").unwrap().read(None).unwrap();
    let sizes: Vec<usize> =
        batches.map(|item| item.unwrap().batch.column(0).as_string::<i32>().values().len()).collect();
    assert_eq!(sizes.iter().sum::<usize>(), 100 << 20);
    assert!(sizes.iter().all(|&size| size <= 8 << 20), "{sizes:?}");
}

#[test]
fn batches_are_bounded_by_bytes_when_wide_values_are_null() {
    let nulls = column("b", FixedSizeBinaryArray::new_null(1 << 16, 1000));
    let sandbox = Sandbox::new();
    sandbox.put("a", written(OutputFormat::Parquet, Codec::None, &[nulls]).unwrap());
    let batches = sandbox.open("a").unwrap().read(None).unwrap();
    let sizes: Vec<usize> = batches.map(|item| item.unwrap().batch.get_array_memory_size()).collect();
    assert!(!sizes.is_empty() && sizes.iter().all(|&size| size <= 8 << 20), "{sizes:?}");
}

#[test]
fn batches_are_bounded_by_bytes_when_a_few_lists_hold_all_the_text() {
    let words =
        DictionaryArray::new(Int32Array::from(vec![0; 100]), Arc::new(StringArray::from(vec!["x".repeat(900_000)])));
    let lengths = (0..20_000).map(|row| usize::from(row < 100));
    let item = Arc::new(arrow::datatypes::Field::new_list_field(words.data_type().clone(), true));
    let lists =
        column("l", ListArray::new(item, arrow::buffer::OffsetBuffer::from_lengths(lengths), Arc::new(words), None));
    let properties = parquet::file::properties::WriterProperties::builder()
        .set_statistics_enabled(parquet::file::properties::EnabledStatistics::None);
    let options = parquet::arrow::arrow_writer::ArrowWriterOptions::new().with_skip_arrow_metadata(true);
    let options = options.with_properties(properties.build());
    let mut writer = parquet::arrow::ArrowWriter::try_new_with_options(Vec::new(), lists.schema(), options).unwrap();
    writer.write(&lists).unwrap();
    let input = Sandbox::new();
    let batches = input.put("a", writer.into_inner().unwrap()).open("a").unwrap().read(None).unwrap();
    let held = |batch: RecordBatch| batch["l"].as_list::<i32>().values().as_string::<i32>().values().len();
    let sizes: Vec<usize> = batches.map(|item| held(item.unwrap().batch)).collect();
    assert_eq!(sizes.iter().sum::<usize>(), 90_000_000);
    assert!(sizes.iter().all(|&size| size <= 8 << 20), "{sizes:?}");
}

fn old_timestamp_file(julian_day: u32) -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type("message m { required int96 t; }").unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<Int96Type>().write_batch(&[Int96::from(vec![1000, 0, julian_day])], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn the_scan_of_old_timestamps_sets_no_memory_aside_for_what_a_page_only_claims() {
    // In Thrift: a dictionary page of 8 bytes, with 2^31 - 1 values.
    let header = b"\x15\x04\x15\x10\x15\x10\x4c\x15\xfe\xff\xff\xff\x0f\x15\0\0\0";
    let mut file = old_timestamp_file(2_440_588);
    file[4..4 + header.len()].copy_from_slice(header);
    let error = Sandbox::new().put("a.parquet", file).error("a.parquet");
    assert_has(&error, &["a.parquet", "column \"t\"", "claims more values"]);
}

#[test]
fn old_timestamps_do_not_wrap_around() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.put("a", old_timestamp_file(2_440_588)).rows("a"), &["\"1970-01-01T00:00:00.000001000\""]);
    assert_has(&sandbox.put("a", old_timestamp_file(5_373_484)).rows("a"), &["\"9999-12-31T00:00:00.000001\""]);
}

#[test]
fn files_that_differ_widen_or_take_a_chosen_type() {
    let parquet = |batch| written(OutputFormat::Parquet, Codec::None, &[batch]).unwrap();
    let fill = |sandbox: Sandbox| {
        sandbox.put("d/1.parquet", parquet(column("n", Int8Array::from(vec![1]))));
        sandbox.put("d/2.parquet", parquet(column("n", Float32Array::from(vec![2.5]))));
        sandbox
    };
    assert_eq!(fill(Sandbox::new()).rows("d"), "{\"n\":1.0}\n{\"n\":2.5}\n");
    assert_eq!(fill(Sandbox::new().with_types("n:text")).rows("d"), "{\"n\":\"1\"}\n{\"n\":\"2.5\"}\n");
    assert_has(
        &fill(Sandbox::new().with_types("n:int64")).error("d"),
        &["2.parquet", "\"2.5\" cannot be read as Int64"],
    );
}

#[test]
fn no_memory_is_set_aside_for_what_a_page_only_claims() {
    let mut sandbox = Sandbox::new();
    sandbox.resources.memory = 64 << 20;
    let numbers = column("n", Int64Array::from_iter_values((0..100).map(|n| n * n * 7919)));
    // In Thrift: 8, 2^20, and 2^31 - 1.
    let [few, many, most]: [&[u8]; 3] = [b"\x10", b"\x80\x80\x80\x01", b"\xfe\xff\xff\xff\x0f"];
    let claims =
        [(many, few, "claims more bytes"), (most, few, "claims more bytes"), (few, most, "claims more values")];
    for (bytes, values, cause) in claims {
        let dictionary_header = [b"\x15\x04\x15", bytes, b"\x15\x10\x4c\x15", values, b"\x15\0\0\0"].concat();
        let mut file = written(OutputFormat::Parquet, Codec::None, std::slice::from_ref(&numbers)).unwrap();
        file[4..4 + dictionary_header.len()].copy_from_slice(&dictionary_header);
        assert_has(&sandbox.put("a.parquet", file).error("a.parquet"), &["a.parquet", cause]);
    }
}

#[test]
fn a_page_of_no_values_does_not_end_its_column() {
    let page = |values: &[i32]| {
        let page = Page::DataPage {
            buf: values.iter().flat_map(|value| value.to_le_bytes()).collect(),
            num_values: values.len().try_into().unwrap(),
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        CompressedPage::new(page, 4 * values.len())
    };
    let pages = vec![page(&[]), page(&[1, 2]), page(&[]), page(&[3]), page(&[])];
    let file = file_of_pages("required int32 n", 3, Compression::UNCOMPRESSED, pages);
    assert_eq!(Sandbox::new().put("a", file).rows("a"), "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n");
}

#[test]
fn a_page_of_nulls_may_follow_a_dictionary_that_is_too_large_to_hold() {
    let packed = |bytes: &[u8]| zstd::bulk::compress(bytes, 1).unwrap();
    let word = [(2u32 << 20).to_le_bytes().to_vec(), vec![b'x'; 2 << 20]].concat();
    let dictionary =
        Page::DictionaryPage { buf: packed(&word).into(), num_values: 1, encoding: Encoding::PLAIN, is_sorted: false };
    let nulls = Page::DataPageV2 {
        // A run of one level of zero, and no keys.
        buf: [vec![2, 0], packed(&[])].concat().into(),
        num_values: 1,
        encoding: Encoding::RLE_DICTIONARY,
        num_nulls: 1,
        num_rows: 1,
        def_levels_byte_len: 2,
        rep_levels_byte_len: 0,
        is_compressed: true,
        statistics: None,
    };
    let pages = vec![CompressedPage::new(dictionary, word.len()), CompressedPage::new(nulls, 2)];
    let file = file_of_pages("optional binary s (UTF8)", 1, Compression::ZSTD(Default::default()), pages);
    let mut sandbox = Sandbox::new();
    sandbox.resources.memory = 1 << 20;
    assert_eq!(sandbox.put("a", file).rows("a"), "{\"s\":null}\n");
}

#[test]
fn a_failure_within_a_page_keeps_its_kind_and_names_its_column() {
    let word = [(2u32 << 20).to_le_bytes().to_vec(), vec![b'x'; 2 << 20]].concat();
    let size = word.len();
    let page = Page::DictionaryPage { buf: word.into(), num_values: 1, encoding: Encoding::PLAIN, is_sorted: false };
    let file = file_of_pages("required binary s", 1, Compression::UNCOMPRESSED, vec![CompressedPage::new(page, size)]);
    let mut sandbox = Sandbox::new();
    sandbox.resources.memory = 1 << 20;
    sandbox.resources.temp_dir = Some(sandbox.path("missing").into());
    let error = sandbox.put("a", file).batches("a").unwrap_err();
    assert_eq!((error.kind(), error.column()), (tatami_runtime::ErrorKind::NotFound, Some("s")), "{error}");
    assert!(error.hint().is_some(), "{error}");
}

#[test]
fn damage_gives_rows_or_an_error() {
    let mut sandbox = Sandbox::new();
    sandbox.resources.threads = 1;
    let [parquet, stream] =
        [OutputFormat::Parquet, OutputFormat::ArrowStream].map(|to| written(to, Codec::None, &[table()]).unwrap());
    for (name, bytes) in [("a.parquet", parquet), ("a.arrows", stream), ("a.arrow", arrow_file(&table()))] {
        for bytes in damaged(&bytes) {
            sandbox.put(name, bytes).batches(name).err().inspect(|error| assert_has(&error.message(), &[name]));
        }
    }
}
