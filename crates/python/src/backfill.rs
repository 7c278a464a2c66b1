//! A backfill, whole or in the steps that Ray spreads over machines.

use arrow::array::{ArrayData, ArrayRef, RecordBatch, make_array};
use arrow_pyarrow::{FromPyArrow, ToPyArrow};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tatami::collection::{Backfill, BackfillState, BatchFunction, Collection, StagedValues};
use tatami::{Error, ErrorKind, Result};

use crate::collection::{PyCollection, UpdatedFields, updated_fields};
use crate::error::raise;
use crate::options;

#[pyclass(frozen, name = "Backfill", module = "tatami._native")]
pub struct PyBackfill {
    collection: Py<PyCollection>,
    backfill: Backfill,
    state: Mutex<BackfillState>,
}

impl PyBackfill {
    /// Runs `work` with a Python function. It also gives the exception that the function raised, as it was.
    fn calling<T: Send>(
        &self,
        function: &Bound<'_, PyAny>,
        work: impl FnOnce(&Collection, &mut BatchFunction<'_>) -> Result<T> + Send,
    ) -> (PyResult<T>, Option<PyErr>) {
        let py = function.py();
        let function = function.clone().unbind();
        let mut raised = None;
        let mut call = |batch: &RecordBatch| -> Result<ArrayRef> {
            let values =
                Python::attach(|py| ArrayData::from_pyarrow_bound(&function.bind(py).call1((batch.to_pyarrow(py)?,))?));
            let values = values.map_err(|error| {
                raised = Some(error);
                Error::new(ErrorKind::Cancelled, "the function raised an exception")
            })?;
            Ok(make_array(values))
        };
        let outcome = self.collection.get().run(py, |collection| work(collection, &mut call));
        (outcome, raised)
    }
}

#[pymethods]
impl PyBackfill {
    #[new]
    fn new(
        collection: Py<PyCollection>,
        column: &str,
        columns: Vec<String>,
        filter: Option<&str>,
        name: &str,
        batch_rows: Option<usize>,
    ) -> PyResult<Self> {
        let usual = Backfill::new(column, &[], name);
        let batch_rows = batch_rows.unwrap_or(usual.batch_rows);
        let backfill = Backfill { columns, filter: options::filter(filter)?, batch_rows, ..usual };
        Ok(Self { collection, backfill, state: Mutex::default() })
    }

    /// Does it all in this process.
    fn run(&self, function: &Bound<'_, PyAny>) -> PyResult<UpdatedFields> {
        let (updated, raised) = self.calling(function, |collection, call| collection.backfill(&self.backfill, call));
        raised.map_or(updated, Err).map(updated_fields)
    }

    /// The files that have rows left to do. If there are none, it ends the backfill.
    fn pending(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.collection.get().run(py, |collection| self.backfill.pending(collection, &mut self.state.lock()))
    }

    /// The values to commit, and the exception that stopped the function after it had made them.
    fn stage(&self, file: &str, function: &Bound<'_, PyAny>) -> PyResult<(Option<Vec<u8>>, Option<PyErr>)> {
        let (values, raised) = self.calling(function, |collection, call| {
            self.backfill.stage(collection, file, call)?.values.map(|staged| staged.to_bytes()).transpose()
        });
        match (values, raised) {
            (Ok(Some(values)), raised) => Ok((Some(values), raised)),
            (_, Some(raised)) => Err(raised),
            (values, None) => Ok((values?, None)),
        }
    }

    fn commit(&self, py: Python<'_>, staged: Vec<PyBackedBytes>) -> PyResult<()> {
        let staged =
            staged.iter().map(|bytes| StagedValues::from_bytes(bytes)).collect::<Result<_>>().map_err(raise)?;
        self.collection.get().run(py, |collection| self.backfill.commit(collection, staged, &mut self.state.lock()))
    }

    /// What its commits have done so far.
    fn updated(&self) -> UpdatedFields {
        updated_fields(self.state.lock().updated)
    }
}
