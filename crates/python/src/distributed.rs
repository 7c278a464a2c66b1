//! A batch of queries, in the steps that Ray spreads over machines.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use tatami::DistributedSearch;

use crate::dataset::PyDataset;
use crate::error::raise;
use crate::options::{batch_queries, search_request};
use crate::{job, tables};

#[pyclass(frozen, name = "DistributedSearch", module = "tatami._native")]
pub struct PyDistributedSearch(pub DistributedSearch);

#[pymethods]
impl PyDistributedSearch {
    #[new]
    fn new(
        source: &PyDataset,
        queries: Vec<String>,
        vectors: Vec<PyBackedBytes>,
        k: usize,
        filter: Option<&str>,
        columns: Option<Vec<String>>,
        options: Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let py = options.py();
        let request = search_request(String::new(), k, filter, columns, options)?;
        let queries = batch_queries(queries, &vectors)?;
        source.run(py, false, |dataset| DistributedSearch::of_batch(dataset, request, queries)).map(Self)
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().map_err(raise)
    }

    #[staticmethod]
    fn from_bytes(message: &[u8]) -> PyResult<Self> {
        DistributedSearch::from_bytes(message).map(Self).map_err(raise)
    }

    fn statistics(&self, py: Python<'_>, part: &PyDataset) -> PyResult<Vec<u8>> {
        job::quick(py, || self.0.statistics(&part.0))
    }

    fn merge_statistics(&self, parts: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
        self.0.merge_statistics(&parts).map_err(raise)
    }

    fn hits(&self, py: Python<'_>, part: &PyDataset, statistics: &[u8]) -> PyResult<Vec<u8>> {
        job::quick(py, || self.0.hits(&part.0, statistics))
    }

    fn merge_hits<'py>(
        &self,
        py: Python<'py>,
        source: &PyDataset,
        parts: Vec<PyBackedBytes>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let batches = source.run(py, false, |dataset| self.0.merge_hits(dataset, &parts))?;
        tables::table(py, &batches[0].schema(), batches)
    }
}
