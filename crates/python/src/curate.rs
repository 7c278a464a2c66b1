//! `dedupe`, here or with Ray's workers, and `overlap`.

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyList};
use tatami::internal::{TaskRunner, Workers, dedupe_on};
use tatami::{
    DedupeAction, DedupeOptions, Error, ErrorKind, Export, Location, OverlapOptions, ReadRequest, Resources, Result,
};

use crate::dataset::PyDataset;
use crate::error::raise;
use crate::options::{ByteSize, Keywords};
use crate::{job, tables};

/// An object with the methods of [`Workers`]. An exception that it raises is kept, to come out as it was.
struct PyWorkers {
    object: Py<PyAny>,
    capacity: usize,
    raised: Mutex<Option<PyErr>>,
}

impl PyWorkers {
    fn new(object: Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self { capacity: object.getattr("capacity")?.extract()?, object: object.unbind(), raised: Mutex::default() })
    }

    fn call<T>(&self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| call(self.object.bind(py))).map_err(|error| {
            *self.raised.lock() = Some(error);
            Error::new(ErrorKind::Cancelled, "a task raised an exception")
        })
    }
}

impl Workers for PyWorkers {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn submit(&self, task: Vec<u8>) -> Result<()> {
        self.call(|object| object.call_method1("submit", (task,)).map(drop))
    }

    fn poll(&self) -> Result<Option<Vec<u8>>> {
        self.call(|object| {
            Ok(object.call_method0("poll")?.extract::<Option<PyBackedBytes>>()?.map(|bytes| bytes.to_vec()))
        })
    }
}

/// Gives the summary as JSON.
#[pyfunction]
pub fn dedupe(
    source: &PyDataset,
    column: String,
    against: Option<&PyDataset>,
    workers: Option<Bound<'_, PyAny>>,
    options: Bound<'_, PyDict>,
) -> PyResult<String> {
    let py = options.py();
    let (resources, options, action) = Keywords(options).read(|keywords| {
        let keep = keywords.take::<String>("keep")?.map(|keep| keep.parse()).transpose().map_err(raise)?;
        let against = against.map(|against| against.0.clone());
        let options = DedupeOptions { column, near: keywords.take("near")?, keep: keep.unwrap_or_default(), against };
        Ok((keywords.resources()?, options, action(keywords)?))
    })?;
    let workers = workers.map(PyWorkers::new).transpose()?;
    let outcome = job::watched(py, &resources, |resources| {
        let workers = workers.as_ref().map(|workers| workers as &dyn Workers);
        let deduped = dedupe_on(&source.0.with_resources(resources.clone()), &options, action, workers)?;
        serde_json::to_string(&deduped).map_err(Error::internal)
    });
    workers.and_then(|workers| workers.raised.into_inner()).map_or(outcome, Err)
}

fn action(keywords: &Keywords<'_>) -> PyResult<DedupeAction> {
    let format = keywords.take::<String>("format")?.map(|name| name.parse()).transpose().map_err(raise)?;
    let shard_bytes = keywords.take::<ByteSize>("shard_size")?.map(ByteSize::bytes).transpose()?;
    let shards = keywords.take("shards")?;
    let partition_by = keywords.take("partition_by")?.unwrap_or_default();
    let replace = keywords.take("force")?.unwrap_or(false);
    match (keywords.take::<String>("output")?, keywords.take("mark")?, keywords.take("delete")?.unwrap_or(false)) {
        (Some(output), None, false) => {
            let export = Export::to(Location::parse(&output).map_err(raise)?);
            Ok(DedupeAction::Export(Export { format, shard_bytes, shards, partition_by, replace, ..export }))
        }
        (None, Some(column), false) => Ok(DedupeAction::Mark(column)),
        (None, None, true) => Ok(DedupeAction::Delete),
        _ => Err(raise(Error::usage("give exactly one of output=, mark= and delete=True"))),
    }
}

#[pyclass(frozen, name = "DedupeWorker", module = "tatami._native")]
pub struct PyDedupeWorker {
    runner: TaskRunner,
    resources: Resources,
}

#[pymethods]
impl PyDedupeWorker {
    #[new]
    fn new(options: Bound<'_, PyDict>) -> PyResult<Self> {
        Ok(Self { runner: TaskRunner::default(), resources: Keywords(options).read(Keywords::resources)? })
    }

    fn run(&self, py: Python<'_>, task: &[u8]) -> PyResult<Vec<u8>> {
        job::quick(py, || self.runner.run(task, &self.resources))
    }
}

/// `queries` is a list of names, or else a stream of rows.
#[pyfunction]
pub fn overlap<'py>(
    source: &PyDataset,
    queries: &Bound<'py, PyAny>,
    column: String,
    options: Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = options.py();
    let names = queries.is_instance_of::<PyList>().then(|| queries.extract::<Vec<String>>()).transpose()?;
    let (resources, options, request) = Keywords(options).read(|keywords| {
        let options = OverlapOptions {
            column,
            within: keywords.take("in_")?,
            ngram: keywords.take("ngram")?.unwrap_or(OverlapOptions::DEFAULT_NGRAM),
            ignore_common: keywords.take("ignore_common")?,
            plain: keywords.take("plain")?.unwrap_or(false),
        };
        let request = if names.is_some() { keywords.request()? } else { ReadRequest::default() };
        Ok((keywords.resources()?, options, request))
    })?;
    let (read, selection) = request.finish(false).map_err(raise)?;
    if selection.columns.is_some() || selection.filter.is_some() {
        return Err(raise(Error::usage("an overlap reads every row of one column, so it takes no columns= or where=")));
    }
    let rows = names.is_none().then(|| tables::rows(queries)).transpose()?;
    let (schema, batches) = job::watched(py, &resources, |resources| {
        let source = source.0.with_resources(resources.clone());
        let pairs = match rows {
            Some(rows) => tatami::overlap_rows(&source, rows, &options)?,
            None => tatami::overlap(&source, &names.unwrap_or_default(), &read, &options)?,
        };
        Ok((pairs.schema().clone(), pairs.collect::<Result<_>>()?))
    })?;
    tables::table(py, &schema, batches)
}
