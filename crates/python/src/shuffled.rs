//! A shuffled scan.

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use pyo3::prelude::*;
use tatami::{Cancel, Error, Resources, Result, ShuffleOptions, ShuffledScan};

use crate::dataset::PyDataset;
use crate::error::raise;
use crate::{job, options, tables};

#[pyclass(frozen, name = "ShuffledScan", module = "tatami._native")]
pub struct PyShuffledScan {
    scan: ShuffledScan,
    resources: Resources,
    is_remote: bool,
}

/// [`ShuffleOptions`], as a dict.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct OptionsArgument {
    batch_size: u64,
    columns: Option<Vec<String>>,
    seed: u64,
    epochs: u64,
    shard: (u64, u64),
    pad: bool,
    block_rows: u64,
}

impl PyShuffledScan {
    fn of(source: &PyDataset, scan: ShuffledScan) -> Self {
        Self { scan, resources: source.0.resources().clone(), is_remote: source.0.location().is_remote() }
    }
}

#[pymethods]
impl PyShuffledScan {
    #[new]
    fn new(py: Python<'_>, source: &PyDataset, filter: Option<&str>, options: OptionsArgument) -> PyResult<Self> {
        let OptionsArgument { batch_size, columns, seed, epochs, shard, pad, block_rows } = options;
        let options = ShuffleOptions { batch_size, columns, seed, epochs, shard, pad, block_rows };
        let filter = options::filter(filter)?;
        let scan = source.run(py, filter.is_none(), |dataset| dataset.shuffled(filter, options))?;
        Ok(Self::of(source, scan))
    }

    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        tables::schema(py, self.scan.schema())
    }

    #[getter]
    fn steps(&self) -> u64 {
        self.scan.steps()
    }

    /// As JSON.
    fn position(&self, batches: u64) -> PyResult<String> {
        let position = self.scan.position(batches).map_err(raise)?;
        serde_json::to_string(&position).map_err(|error| raise(Error::internal(error)))
    }

    fn resume(&self, position: &str) -> PyResult<Self> {
        let position = serde_json::from_str(position)
            .map_err(|error| raise(Error::usage(format_args!("this is not what position() returns: {error}"))))?;
        let scan = self.scan.resume(&position).map_err(raise)?;
        Ok(Self { scan, resources: self.resources.clone(), is_remote: self.is_remote })
    }

    fn batches(&self, worker: usize, workers: usize) -> PyResult<PyShuffledBatches> {
        let cancel = Cancel::default();
        let scan = self.scan.with_resources(Resources { cancel: cancel.clone(), ..self.resources.clone() });
        let batches = Box::new(scan.worker_batches(worker, workers).map_err(raise)?);
        Ok(PyShuffledBatches { scan, batches: Mutex::new(batches), cancel, is_remote: self.is_remote })
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        job::quick(py, || self.scan.to_bytes())
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, source: &PyDataset, message: &[u8]) -> PyResult<Self> {
        Ok(Self::of(source, job::quick(py, || ShuffledScan::from_bytes(&source.0, message))?))
    }
}

#[pyclass(frozen, name = "ShuffledBatches", module = "tatami._native")]
pub struct PyShuffledBatches {
    scan: ShuffledScan,
    batches: Mutex<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>>,
    cancel: Cancel,
    is_remote: bool,
}

#[pymethods]
impl PyShuffledBatches {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        py.check_signals()?;
        let next = || self.batches.lock().next().transpose();
        let batch = if self.is_remote { job::interruptible(py, &self.cancel, next) } else { job::quick(py, next) }?;
        batch.map(|batch| tables::batch(batch, &tables::schema(py, self.scan.schema())?)).transpose()
    }
}

impl Drop for PyShuffledBatches {
    /// A loop that ends early must not wait for the batches that were being fetched ahead.
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}
