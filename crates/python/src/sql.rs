//! `sql`.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tatami::{Context, Result};

use crate::dataset::PyDataset;
use crate::options::Keywords;
use crate::{job, tables};

#[pyfunction]
pub fn sql<'py>(
    statements: &str,
    named: BTreeMap<String, Py<PyDataset>>,
    streams: BTreeMap<String, Bound<'py, PyAny>>,
    force: bool,
    options: Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = options.py();
    let resources = Keywords(options).read(Keywords::resources)?;
    let streams = streams.into_iter().map(|(name, stream)| Ok((name, tables::rows(&stream)?)));
    let streams = streams.collect::<PyResult<Vec<_>>>()?;
    let (schema, batches) = job::watched(py, &resources, |resources| {
        let context = Context::new()?.with_resources(resources.clone()).replacing(force);
        named.iter().try_for_each(|(name, source)| context.register(name, source.get().0.clone()))?;
        for (name, rows) in streams {
            context.register_batches(&name, rows.schema().clone(), rows.collect::<Result<_>>()?)?;
        }
        let rows = context.sql(statements)?;
        Ok((rows.schema().clone(), rows.collect::<Result<_>>()?))
    })?;
    tables::table(py, &schema, batches)
}
