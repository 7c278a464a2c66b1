//! A scan: read whole, batch by batch, or as an Arrow C stream.

use arrow::array::RecordBatchIterator;
use arrow::datatypes::SchemaRef;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tatami::arrow::error::ArrowError;
use tatami::{Cancel, Dataset, Resources, Result, Rows, Selection};

use crate::{job, tables};

#[pyclass(frozen, name = "Scan", module = "tatami._native")]
pub struct PyScan {
    pub dataset: Dataset,
    pub selection: Selection,
    pub shard: Option<(u64, u64)>,
}

impl PyScan {
    fn under(&self, resources: &Resources) -> Result<tatami::Scan> {
        let scan = self.selection.scan(&self.dataset.with_resources(resources.clone()));
        if let Some((rank, world)) = self.shard { scan.shard(rank, world) } else { Ok(scan) }
    }

    fn start(&self, py: Python<'_>) -> PyResult<(tatami::Batches, Cancel)> {
        let resources = Resources { cancel: Cancel::default(), ..self.dataset.resources().clone() };
        let work = || self.under(&resources)?.batches();
        // Drawing a sample tests every row.
        let is_quick = self.selection.sample.is_none();
        let batches = if is_quick { job::quick(py, work) } else { job::interruptible(py, &resources.cancel, work) }?;
        Ok((batches, resources.cancel))
    }
}

#[pymethods]
impl PyScan {
    fn read<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (schema, batches) = job::watched(py, self.dataset.resources(), |resources| {
            let batches = self.under(resources)?.batches()?;
            let schema = batches.schema().clone();
            let total = batches.known_rows();
            Ok((schema, Rows::from(batches).reporting("reading", total, resources).collect::<Result<_>>()?))
        })?;
        tables::table(py, &schema, batches)
    }

    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        job::watched(py, self.dataset.resources(), |resources| self.under(resources)?.count())
    }

    fn batches(&self, py: Python<'_>) -> PyResult<PyBatches> {
        let (batches, cancel) = self.start(py)?;
        let is_filtered = self.selection.filter.is_some();
        Ok(PyBatches::new(batches.into(), is_filtered.then_some(cancel)))
    }

    /// Unlike [`PyBatches`], this never needs the GIL, so a query engine's threads can read it at any time.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let (batches, _) = self.start(py)?;
        let schema = batches.schema().clone();
        // Only an error's text passes through a stream.
        let as_text = |error: tatami::Error| {
            ArrowError::ExternalError(error.spell(&crate::wording::PythonWording).to_string().into())
        };
        let reader = RecordBatchIterator::new(batches.map(move |batch| batch.map_err(as_text)), schema);
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }
}

#[pyclass(frozen, name = "Batches", module = "tatami._native")]
pub struct PyBatches {
    schema: SchemaRef,
    /// Taken when it is dropped.
    rows: Mutex<Option<Rows>>,
    /// Under a filter or in SQL, the next batch may be any way off.
    cancel: Option<Cancel>,
}

impl PyBatches {
    pub fn new(rows: Rows, cancel: Option<Cancel>) -> Self {
        Self { schema: rows.schema().clone(), rows: Some(rows).into(), cancel }
    }
}

impl Drop for PyBatches {
    /// This waits for a query's threads, which may need the GIL to let go of a table that Python gave them.
    fn drop(&mut self) {
        let rows = self.rows.get_mut().take();
        Python::try_attach(|py| py.detach(|| drop(rows)));
    }
}

#[pymethods]
impl PyBatches {
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        tables::schema(py, &self.schema)
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        py.check_signals()?;
        let next = || self.rows.lock().as_mut().and_then(Iterator::next).transpose();
        let batch = match &self.cancel {
            Some(cancel) => job::interruptible(py, cancel, next)?,
            None => job::quick(py, next)?,
        };
        batch.map(|batch| tables::batch(batch, &self.schema(py)?)).transpose()
    }
}
