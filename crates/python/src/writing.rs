//! `write`, `convert` and `index`.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tatami::Location;
use tatami::internal::IndexChoice;

use crate::options::Keywords;
use crate::{job, tables};

#[pyfunction]
pub fn write(
    py: Python<'_>,
    path: &str,
    data: &Bound<'_, PyAny>,
    force: bool,
    options: Bound<'_, PyDict>,
) -> PyResult<(u64, u64)> {
    let (resources, writing) =
        Keywords(options).read(|options| Ok((options.resources()?, options.for_write(force)?)))?;
    let rows = tables::rows(data)?;
    let file = job::watched(py, &resources, |resources| {
        tatami::write(rows.reporting("writing", None, resources), &Location::parse(path)?, &writing, resources)
    })?;
    Ok((file.rows, file.bytes))
}

#[pyfunction]
pub fn convert(
    py: Python<'_>,
    inputs: Vec<String>,
    path: &str,
    force: bool,
    options: Bound<'_, PyDict>,
) -> PyResult<(u64, u64)> {
    let (resources, converting) =
        Keywords(options).read(|options| Ok((options.resources()?, options.for_convert(force)?)))?;
    let file = job::watched(py, &resources, |resources| {
        tatami::convert(&inputs, &Location::parse(path)?, &converting, resources)
    })?;
    Ok((file.rows, file.bytes))
}

#[pyfunction]
pub fn index(py: Python<'_>, source: &str, options: Bound<'_, PyDict>) -> PyResult<()> {
    let (resources, index) =
        Keywords(options).read(|options| Ok((options.resources()?, options.request::<IndexChoice>()?)))?;
    job::watched(py, &resources, |resources| index.reindex(&Location::parse(source)?, resources).map(drop))
}
