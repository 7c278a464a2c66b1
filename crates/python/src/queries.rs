//! A batch of queries: answered here, or in the steps that Ray spreads over machines.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use tatami::{Dataset, Statistics};

use crate::error::raise;
use crate::options::{Options, SearchOptions};
use crate::source::Source;
use crate::wire::{decode, decode_all, encode};
use crate::{job, tables};

/// Some queries, on a dataset or on a run of its files.
#[pyclass(frozen, module = "tatami._native")]
pub struct Queries {
    dataset: Dataset,
    queries: Vec<String>,
    options: SearchOptions,
}

impl Queries {
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(tatami::Searcher<'_>) -> tatami::Result<T> + Send,
    ) -> PyResult<T> {
        job::watched(py, self.dataset.resources(), |resources| {
            work(self.options.apply(self.dataset.with_resources(resources.clone()).search("")))
        })
    }
}

#[pymethods]
impl Queries {
    #[new]
    fn new(
        source: &Source,
        files: (usize, usize),
        queries: Vec<String>,
        filter: Option<&str>,
        columns: Option<Vec<String>>,
        options: Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let options = SearchOptions::new(filter, columns, Options(options))?;
        Ok(Self { dataset: source.0.searching_files(files.0..files.1), queries, options })
    }

    fn top<'py>(&self, py: Python<'py>, k: usize) -> PyResult<Bound<'py, PyAny>> {
        let batches = self.run(py, |searcher| searcher.top_of_each(&self.queries, k))?;
        tables::table(py, &batches[0].schema(), batches)
    }

    fn statistics(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        encode(&self.run(py, |searcher| searcher.statistics_of_each(&self.queries))?)
    }

    fn merge_statistics(&self, parts: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
        let mut merged = vec![Statistics::default(); self.queries.len()];
        for part in decode_all::<Vec<Statistics>>(&parts)? {
            merged.iter_mut().zip(&part).try_for_each(|(merged, part)| merged.merge(part)).map_err(raise)?;
        }
        encode(&merged)
    }

    fn hits(&self, py: Python<'_>, statistics: &[u8], k: usize) -> PyResult<Vec<u8>> {
        let merged: Vec<Statistics> = decode(statistics)?;
        encode(&self.run(py, |searcher| searcher.offset(0).hits_of_each(&self.queries, &merged, k))?)
    }

    fn merge_hits<'py>(&self, py: Python<'py>, parts: Vec<PyBackedBytes>, k: usize) -> PyResult<Bound<'py, PyAny>> {
        let parts = decode_all(&parts)?;
        let batches = self.run(py, |searcher| searcher.best_of_parts(&self.queries, &parts, k))?;
        tables::table(py, &batches[0].schema(), batches)
    }
}
