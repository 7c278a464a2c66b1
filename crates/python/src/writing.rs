//! `write`, `convert` and `index`.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tatami::{Dataset, Location};

use crate::options::Options;
use crate::{job, tables};

#[pyfunction]
pub fn write(
    py: Python<'_>,
    path: &str,
    data: &Bound<'_, PyAny>,
    force: bool,
    options: Bound<'_, PyDict>,
) -> PyResult<(u64, u64)> {
    let (resources, writing) = Options(options).read(|options| Ok((options.resources()?, options.writing(force)?)))?;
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
        Options(options).read(|options| Ok((options.resources()?, options.converting(force)?)))?;
    let file = job::watched(py, &resources, |resources| {
        tatami::convert(&inputs, &Location::parse(path)?, &converting, resources)
    })?;
    Ok((file.rows, file.bytes))
}

#[pyfunction]
pub fn index(py: Python<'_>, source: &str, options: Bound<'_, PyDict>) -> PyResult<()> {
    let names_stem = options.get_item("stem")?.is_some_and(|stem| !stem.is_none());
    let index = if names_stem { tatami::index_afresh } else { tatami::index };
    let (resources, request) =
        Options(options).read(|options| Ok((options.resources()?, options.index()?.unwrap_or_default())))?;
    job::watched(py, &resources, |resources| {
        index(&Dataset::open(&Location::parse(source)?, None, resources)?, &request).map(drop)
    })
}
