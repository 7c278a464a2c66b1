//! The rows that seeds are made of.

use std::io::Cursor;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, FixedSizeListArray, Float64Array, Int64Array, RecordBatch, StringArray, StructArray};
use arrow::datatypes::Float32Type;
use arrow::ipc::reader::FileReader;
use tatami_dataset::{Dataset, FileWriter, Layout};
use tatami_file::WriteOptions;
use tatami_runtime::Resources;
use tatami_search::IndexSpec;
use tatami_storage::Location;
use tatami_vector::{Metric, VectorSpec};

/// A column for each Arrow type.
pub static TYPES: LazyLock<RecordBatch> = LazyLock::new(|| golden("types"));
/// A column for each encoding.
pub static ENCODINGS: LazyLock<RecordBatch> = LazyLock::new(|| golden("encodings"));
/// Columns with large dictionaries.
pub static ANNEXED: LazyLock<RecordBatch> = LazyLock::new(|| golden("annexed"));
/// A sound file of pages with both kinds of index, sorted by `id`.
pub static PAGES: LazyLock<Dataset> = LazyLock::new(|| {
    let columns = WriteOptions { sort_key: Some("id".into()), blob: vec!["body".into()], ..WriteOptions::default() };
    Dataset::of_file(&file(&with_vectors(&pages(0..40)), columns), &one_thread()).unwrap()
});

fn golden(name: &str) -> RecordBatch {
    let bytes = std::fs::read(format!("{}/../tests/golden/v1/rows/{name}.arrow", env!("CARGO_MANIFEST_DIR"))).unwrap();
    FileReader::try_new(Cursor::new(bytes), None).unwrap().next().unwrap().unwrap()
}

/// A few web pages, with these ids.
pub fn pages(ids: impl Iterator<Item = i64> + Clone) -> RecordBatch {
    let text = |word: &str| -> ArrayRef {
        Arc::new(StringArray::from_iter(ids.clone().map(|id| (id % 7 != 3).then(|| word.repeat(id as usize % 5)))))
    };
    let ranks: ArrayRef = Arc::new(Float64Array::from_iter_values(ids.clone().map(|id| id as f64 / 4.0)));
    let meta = Arc::new(StructArray::try_from(vec![("rank", ranks)]).unwrap());
    let ids = Arc::new(Int64Array::from_iter_values(ids.clone()));
    RecordBatch::try_from_iter([("id", ids as _), ("name", text("a")), ("body", text("é text ")), ("meta", meta as _)])
        .unwrap()
}

/// The same rows, with vectors of three numbers in the column `v`.
pub fn with_vectors(rows: &RecordBatch) -> RecordBatch {
    let vector = |row: usize| (row % 5 != 4).then(|| [1, row % 3, row].map(|value| Some(value as f32)));
    let vectors = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>((0..rows.num_rows()).map(vector), 3);
    with_column(rows, "v", Arc::new(vectors))
}

/// The same rows, with `values` in place of a column or after the last.
pub fn with_column(rows: &RecordBatch, name: &str, values: ArrayRef) -> RecordBatch {
    let names = rows.schema_ref().fields().iter().map(|field| field.name().as_str());
    let others = names.zip(rows.columns().iter().cloned()).filter(|(other, _)| *other != name);
    RecordBatch::try_from_iter(others.chain([(name, values)])).unwrap()
}

/// Indexes the text of `rows`, and their vectors if they have any.
pub fn layout(rows: &RecordBatch, columns: WriteOptions) -> Layout {
    let vectors = rows.column_by_name("v").map(|_| VectorSpec::new("v", Metric::Cosine));
    Layout { index: IndexSpec::parse("name^2,body").ok(), vectors: Vec::from_iter(vectors), columns }
}

/// A file in memory with these pages.
pub fn file(rows: &RecordBatch, columns: WriteOptions) -> Location {
    let location = Location::in_memory("sample.tatami");
    let output = location.create(false).unwrap();
    let mut writer = FileWriter::new(output, rows.schema(), &layout(rows, columns), &one_thread()).unwrap();
    writer.write(rows).unwrap();
    writer.commit().unwrap();
    location
}

/// Coverage is steady only on one thread.
pub fn one_thread() -> Resources {
    Resources { threads: 1, ..Resources::default() }
}
