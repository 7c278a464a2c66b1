//! Seeded tables, and short ways to write and read them.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, TimeUnit};
use fastrand::Rng;
use tatami_file::{Reader, ScanRequest, SectionId, WriteOptions, Writer};
use tatami_runtime::{Resources, Result};
use tatami_storage::Location;

pub fn threads(threads: usize) -> Resources {
    Resources { threads, ..Resources::default() }
}

pub fn small_units(group_rows: usize, page_rows: usize) -> WriteOptions {
    WriteOptions { row_group_rows: Some(group_rows), page_rows: Some(page_rows), ..WriteOptions::default() }
}

pub fn table(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, column)| (name, column, true))).unwrap()
}

pub fn write_in_batches(batch: &RecordBatch, options: &WriteOptions, rows: usize, resources: &Resources) -> Location {
    let location = Location::in_memory("t.tatami");
    let mut writer = Writer::new(location.create(false).unwrap(), batch.schema(), options, resources).unwrap();
    for start in (0..batch.num_rows()).step_by(rows) {
        writer.write(&batch.slice(start, rows.min(batch.num_rows() - start))).unwrap();
    }
    writer.end_rows().unwrap().commit().unwrap();
    location
}

pub fn write(batch: &RecordBatch, options: &WriteOptions) -> Location {
    write_in_batches(batch, options, usize::MAX, &threads(2))
}

pub fn open(location: &Location) -> Reader {
    Reader::open(location.open().unwrap()).unwrap()
}

pub fn open_bytes(bytes: &[u8]) -> Result<Reader> {
    let location = Location::in_memory("t.tatami");
    let mut output = location.create(false)?;
    output.append(bytes)?;
    Reader::open(output.commit()?.open()?)
}

pub fn all_columns(reader: &Reader) -> Vec<usize> {
    (0..reader.schema().fields().len()).collect()
}

/// The rows that pass, and their numbers.
pub fn scan(reader: &Reader, request: &ScanRequest) -> Result<(RecordBatch, Vec<u64>)> {
    let (mut batches, mut numbers) = (Vec::new(), Vec::new());
    for (rows, scanned) in threads(2).map(reader.plan(request)?.tasks, |task| Ok((task.rows(), task.run()?)))? {
        let passed = |row: &u64| scanned.passed.as_ref().is_none_or(|bits| bits.value((row - rows.start) as usize));
        numbers.extend(rows.clone().filter(passed));
        batches.extend(scanned.batch);
    }
    Ok((concat_batches(&Arc::new(reader.schema().project(&request.columns)?), &batches)?, numbers))
}

pub fn read_all(reader: &Reader) -> Result<RecordBatch> {
    Ok(scan(reader, &ScanRequest { columns: all_columns(reader), ..ScanRequest::default() })?.0)
}

/// Pages of a few sites, interleaved as in a crawl, each with its site's boilerplate.
pub fn documents(rng: &mut Rng, rows: usize, words: usize) -> ArrayRef {
    let prose = |rng: &mut Rng, words| (0..words).map(|_| format!("wörd{} ", rng.u16(..900))).collect::<String>();
    let sites: Vec<String> = (0..7).map(|_| prose(rng, words / 2)).collect();
    let document = |_| match rng.u8(..20) {
        0 => None,
        1 => Some(String::new()),
        _ => {
            let length = rng.usize(..words);
            Some(sites[rng.usize(..7)].clone() + &prose(rng, length))
        }
    };
    Arc::new((0..rows).map(document).collect::<StringArray>())
}

/// Small numbers that drift, with stretches of constants and of nulls, so that zones differ.
fn drifting(rng: &mut Rng, rows: usize) -> Int64Array {
    let (mut level, mut spread, mut null_share) = (0, 0, 0);
    let next = |_| {
        if rng.u8(..12) == 0 {
            (level, spread, null_share) = (rng.i64(-100..100), rng.i64(0..3) * 9, [0, 0, 2, 8][rng.usize(..4)]);
        }
        (rng.u8(..8) >= null_share).then(|| level + rng.i64(0..=spread))
    };
    (0..rows).map(next).collect()
}

/// A column of every type that has an order, named `c0`, `c1` and so on.
pub fn ordered_columns(rng: &mut Rng, rows: usize) -> Vec<ArrayRef> {
    use DataType::*;
    let dictionary = |keys, values| Dictionary(Box::new(keys), Box::new(values));
    let numbers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Boolean, Float16, Date64];
    let more = [Decimal32(8, 2), Decimal64(12, 1), Decimal128(30, 5), Decimal256(50, 0), Duration(TimeUnit::Second)];
    let last = [Timestamp(TimeUnit::Microsecond, Some("Europe/Oslo".into())), dictionary(Int16, Int64)];
    let mut columns: Vec<ArrayRef> = Vec::new();
    for to in numbers.iter().chain(&more).chain(&last) {
        columns.push(cast(&drifting(rng, rows), to).unwrap());
    }
    columns.push(cast(&cast(&drifting(rng, rows), &Int32).unwrap(), &Date32).unwrap());
    columns.push(
        cast(
            &cast(&drifting(rng, rows), &UInt32).and_then(|n| cast(&n, &Int64)).unwrap(),
            &Time64(TimeUnit::Nanosecond),
        )
        .unwrap(),
    );
    for to in [Float32, Float64] {
        let specials = [f64::NAN, -f64::NAN, -0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY];
        let float = |n: i64| specials.get(n.rem_euclid(40) as usize).copied().unwrap_or(n as f64 / 4.0);
        columns.push(cast(&drifting(rng, rows).iter().map(|n| n.map(float)).collect::<Float64Array>(), &to).unwrap());
    }
    for to in [Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView, dictionary(Int32, Utf8)] {
        // Some differ only past the length at which bounds are cut.
        let text = |n: i64| format!("{}{n}", "é/".repeat([0, 21, 30][n.rem_euclid(90) as usize / 30]));
        columns.push(cast(&drifting(rng, rows).iter().map(|n| n.map(text)).collect::<StringArray>(), &to).unwrap());
    }
    let fixed: Vec<_> = drifting(rng, rows).iter().map(|n| n.map(i64::to_be_bytes)).collect();
    columns.push(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(fixed.into_iter(), 8).unwrap()));
    columns
}

/// The ordered columns, then `meta` (a struct of `n`), `list`, `nothing` and `body`.
pub fn every_type(rng: &mut Rng, rows: usize) -> RecordBatch {
    let ordered = ordered_columns(rng, rows);
    let names: Vec<_> = (0..ordered.len()).map(|number| format!("c{number}")).collect();
    let mut columns: Vec<_> = names.iter().map(String::as_str).zip(ordered).collect();
    let nulls = |rng: &mut Rng| Some((0..rows).map(|_| rng.u8(..6) > 0).collect::<NullBuffer>());
    let field = Arc::new(Field::new("n", DataType::Int64, true));
    let meta = StructArray::new([field.clone()].into(), vec![Arc::new(drifting(rng, rows))], nulls(rng));
    let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| rng.usize(..4)));
    let items = Arc::new(drifting(rng, offsets[rows] as usize));
    columns.push(("meta", Arc::new(meta)));
    columns.push(("list", Arc::new(ListArray::new(field, offsets, items, nulls(rng)))));
    columns.push(("nothing", Arc::new(NullArray::new(rows))));
    columns.push(("body", documents(rng, rows, 60)));
    table(columns)
}

pub const SECTION: SectionId = SectionId { kind: 1, field: None };
