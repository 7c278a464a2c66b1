//! `sql`.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow_pyarrow::FromPyArrow;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tatami::{Context, Resources, Result, Rows};

use crate::dataset::PyDataset;
use crate::options::Keywords;
use crate::scan::PyBatches;
use crate::{job, tables};

/// Statements, and all that they name.
#[derive(FromPyObject)]
pub struct Script<'py> {
    statements: String,
    /// A batch of one row.
    parameters: Option<Bound<'py, PyAny>>,
    named: BTreeMap<String, Py<PyDataset>>,
    streams: BTreeMap<String, Bound<'py, PyAny>>,
    force: bool,
    options: Bound<'py, PyDict>,
}

impl Script<'_> {
    /// Gives `finish` the rows of the last statement, which runs on as they are taken.
    fn run<T: Send>(self, finish: impl FnOnce(Rows, &Resources) -> Result<T> + Send) -> PyResult<T> {
        let Self { statements, parameters, named, streams, force, options } = self;
        let py = options.py();
        let resources = Keywords(options).read(Keywords::resources)?;
        let parameters = parameters.as_ref().map(RecordBatch::from_pyarrow_bound).transpose()?;
        let streams = streams.into_iter().map(|(name, stream)| Ok((name, tables::rows(&stream)?)));
        let streams = streams.collect::<PyResult<Vec<_>>>()?;
        job::watched(py, &resources, |resources| {
            let statements = match &parameters {
                Some(parameters) => tatami::sql::bind(&statements, parameters)?,
                None => statements,
            };
            let context = Context::new()?.with_resources(resources.clone()).replacing(force);
            named.iter().try_for_each(|(name, source)| context.register(name, source.get().0.clone()))?;
            for (name, rows) in streams {
                context.register_batches(&name, rows.schema().clone(), rows.collect::<Result<_>>()?)?;
            }
            finish(context.sql(&statements)?, resources)
        })
    }
}

#[pyfunction]
pub fn sql<'py>(py: Python<'py>, script: Script<'py>) -> PyResult<Bound<'py, PyAny>> {
    let (schema, batches) = script.run(|rows, _| Ok((rows.schema().clone(), rows.collect::<Result<_>>()?)))?;
    tables::table(py, &schema, batches)
}

#[pyfunction]
pub fn sql_batches(script: Script<'_>) -> PyResult<PyBatches> {
    script.run(|rows, resources| Ok(PyBatches::new(rows, Some(resources.cancel.clone()))))
}
