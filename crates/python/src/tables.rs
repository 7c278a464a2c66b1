//! Batches to pyarrow and back, with no copy.

use arrow::array::{Array, RecordBatch, RecordBatchReader, StructArray};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ffi::FFI_ArrowArray;
use arrow::ffi_stream::RecordBatchStreamReader;
use arrow_pyarrow::{FromPyArrow, ToPyArrow};
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use tatami::Rows;
use tatami::internal::Categories;

use crate::job;

const KEPT_SCHEMAS: usize = 8;

/// Handing a schema over takes longer than a search, so the latest are kept.
static SCHEMAS: Mutex<Vec<(SchemaRef, Py<PyAny>)>> = Mutex::new(Vec::new());
static RECORD_BATCH: PyOnceLock<Py<PyType>> = PyOnceLock::new();
static TABLE: PyOnceLock<Py<PyType>> = PyOnceLock::new();

pub fn schema<'py>(py: Python<'py>, schema: &SchemaRef) -> PyResult<Bound<'py, PyAny>> {
    // Fields compare equal whether or not their dictionaries are ordered.
    let is_same = |kept: &SchemaRef| {
        let ordering = |schema: &SchemaRef| {
            schema.flattened_fields().iter().map(|field| field.dict_is_ordered()).collect::<Vec<_>>()
        };
        SchemaRef::ptr_eq(kept, schema) || kept == schema && ordering(kept) == ordering(schema)
    };
    if let Some((_, found)) = SCHEMAS.lock().iter().find(|(kept, _)| is_same(kept)) {
        return Ok(found.bind(py).clone());
    }
    let converted = schema.to_pyarrow(py)?;
    let mut kept = SCHEMAS.lock();
    kept.insert(0, (schema.clone(), converted.clone().unbind()));
    kept.truncate(KEPT_SCHEMAS);
    Ok(converted)
}

pub fn batch<'py>(batch: RecordBatch, schema: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = schema.py();
    let mut exported = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
    let class = RECORD_BATCH.import(py, "pyarrow", "RecordBatch")?;
    class.call_method1(intern!(py, "_import_from_c"), ((&raw mut exported).expose_provenance(), schema))
}

pub fn table<'py>(py: Python<'py>, of: &SchemaRef, batches: Vec<RecordBatch>) -> PyResult<Bound<'py, PyAny>> {
    let (of, batches) =
        if batches.len() > 1 { job::quick(py, || with_one_order(of, batches))? } else { (of.clone(), batches) };
    let schema = schema(py, &of)?;
    let batches = batches.into_iter().map(|each| batch(each, &schema)).collect::<PyResult<Vec<_>>>()?;
    TABLE.import(py, "pyarrow", "Table")?.call_method1(intern!(py, "from_batches"), (batches, schema))
}

/// pyarrow and pandas join the categories of a table's batches end to end, which would change the order of ordered ones.
fn with_one_order(schema: &SchemaRef, batches: Vec<RecordBatch>) -> tatami::Result<(SchemaRef, Vec<RecordBatch>)> {
    let mut categories = Categories::ordered(schema);
    if categories.columns().is_empty() {
        return Ok((schema.clone(), batches));
    }
    for batch in &batches {
        categories.add(&batch.project(categories.columns())?)?;
    }
    let mut recoder = categories.finish()?;
    let batches = batches.iter().map(|batch| recoder.recode(batch)).collect::<tatami::Result<_>>()?;
    Ok((recoder.schema().clone(), batches))
}

/// Hands a table over and back, which imports pyarrow and looks up its classes once for the process.
#[pyfunction]
pub fn prepare_pyarrow(py: Python<'_>) -> PyResult<()> {
    let schema = SchemaRef::new(Schema::empty());
    rows(&table(py, &schema, vec![RecordBatch::new_empty(schema.clone())])?).map(drop)
}

/// The rows of any object with an Arrow stream.
pub fn rows(data: &Bound<'_, PyAny>) -> PyResult<Rows> {
    let reader = RecordBatchStreamReader::from_pyarrow_bound(data)?;
    Ok(Rows::new(reader.schema(), reader.map(|batch| Ok(batch?))))
}

/// The schema metadata of an Arrow IPC file, in order and with repeated keys, which pyarrow's dict would lose.
#[pyfunction]
pub fn metadata_pairs(file: &[u8]) -> PyResult<Vec<(String, String)>> {
    let read = || -> Option<Vec<_>> {
        let (body, trailer) = file.split_last_chunk()?;
        let length = arrow::ipc::reader::read_footer_length(*trailer).ok()?;
        let pairs = arrow::ipc::root_as_footer(body.get(body.len().checked_sub(length)?..)?)
            .ok()?
            .schema()?
            .custom_metadata()?;
        pairs.iter().map(|pair| Some((pair.key()?.to_owned(), pair.value()?.to_owned()))).collect()
    };
    read().ok_or_else(|| PyValueError::new_err("not an Arrow IPC file with metadata"))
}
