//! The rows that seeds are made of.

use std::io::Cursor;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, StructArray};
use arrow::ipc::reader::FileReader;
use tatami_runtime::Resources;

/// A column for each Arrow type.
pub static TYPES: LazyLock<RecordBatch> = LazyLock::new(|| golden("types"));
/// A column for each encoding.
pub static ENCODINGS: LazyLock<RecordBatch> = LazyLock::new(|| golden("encodings"));
/// Columns with large dictionaries.
pub static ANNEXED: LazyLock<RecordBatch> = LazyLock::new(|| golden("annexed"));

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

/// Coverage is steady only on one thread.
pub fn one_thread() -> Resources {
    Resources { threads: 1, ..Resources::default() }
}
