//! An open dataset.

use arrow::array::{ArrayData, RecordBatch, make_array};
use arrow_pyarrow::FromPyArrow;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use tatami::inspect::{InspectOptions, Report};
use tatami::internal::Table;
use tatami::{Dataset, Error, Export, Facet, Location, Result, SearchRequest, Selection};

use crate::collection::VersionArgument;
use crate::error::raise;
use crate::options::{self, ByteSize, Keywords, batch_queries, search_request};
use crate::scan::PyScan;
use crate::{job, tables};

/// Up to this many rows or hits come from a local disk too soon for Ctrl-C to matter.
const QUICK_ROWS: usize = 1000;
/// The same, for the rows that a filter or a lookup may have to go through.
const QUICK_SCAN_ROWS: u64 = 10_000_000;

type ColumnNames = Option<Vec<String>>;

#[pyclass(frozen, name = "Dataset", module = "tatami._native")]
pub struct PyDataset(pub Dataset);

impl PyDataset {
    /// Does `work` without the GIL. Unless it `is_small` and the files are local, Ctrl-C can stop it.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        is_small: bool,
        work: impl FnOnce(&Dataset) -> Result<T> + Send,
    ) -> PyResult<T> {
        if is_small && !self.0.location().is_remote() {
            job::quick(py, || work(&self.0))
        } else {
            job::watched(py, self.0.resources(), |resources| work(&self.0.with_resources(resources.clone())))
        }
    }

    fn is_small_search(&self, request: &SearchRequest) -> bool {
        let reads_columns = request.filter.is_some() || !request.is_by_score_alone() || !request.facet.is_empty();
        // A search by vector may come to a scan of the column.
        let reads_columns =
            reads_columns || request.near.is_some() || request.like.is_some() || request.like_row.is_some();
        request.k <= QUICK_ROWS && (!reads_columns || self.0.rows() <= QUICK_SCAN_ROWS)
    }

    fn rows_as_table<'py>(&self, py: Python<'py>, rows: Vec<u64>, columns: ColumnNames) -> PyResult<Bound<'py, PyAny>> {
        let (schema, batches) = self.run(py, rows.len() <= QUICK_ROWS, |dataset| {
            let projection = dataset.projection(columns.as_deref())?;
            Ok((projection.schema().clone(), dataset.take_batches(rows, projection).collect::<Result<_>>()?))
        })?;
        tables::table(py, &schema, batches)
    }
}

#[pymethods]
impl PyDataset {
    #[new]
    fn new(py: Python<'_>, name: &str, version: Option<VersionArgument>, options: Bound<'_, PyDict>) -> PyResult<Self> {
        let resources = Keywords(options).read(Keywords::resources)?;
        let location = Location::parse(name).map_err(raise)?;
        let open = || {
            let version = version.map(|version| version.number_in(&location, &resources)).transpose()?;
            Dataset::open(&location, version, &resources)
        };
        if location.is_remote() { job::interruptible(py, &resources.cancel, open) } else { job::quick(py, open) }
            .map(Self)
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.location().as_str()
    }

    /// The name by which another process opens it, with a URL's secrets.
    fn unredacted_name(&self) -> String {
        let location = self.0.location();
        if location.is_remote() { location.unredacted() } else { location.to_string() }
    }

    #[getter]
    fn version(&self) -> Option<u64> {
        self.0.version()
    }

    #[getter]
    fn rows(&self) -> u64 {
        self.0.rows()
    }

    #[getter]
    fn files(&self) -> Vec<&str> {
        self.0.fragments().iter().map(|fragment| fragment.location().as_str()).collect()
    }

    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        tables::schema(py, self.0.schema())
    }

    /// Differs between two openings if their files differ.
    fn fingerprint(&self, py: Python<'_>) -> PyResult<u64> {
        job::quick(py, || self.0.portable_fingerprint())
    }

    /// The source as it is now. Files that did not change stay open.
    fn refresh(&self, py: Python<'_>) -> PyResult<Self> {
        Ok(Self(job::quick(py, || self.0.refresh())?.unwrap_or_else(|| self.0.clone())))
    }

    /// The same dataset, whose searches rank only these of its files.
    fn searching_files(&self, files: Vec<usize>) -> Self {
        Self(self.0.searching_files(files))
    }

    /// Opens those indexes, if it has any, so that no search waits for that.
    fn open_indexes(&self, py: Python<'_>) -> PyResult<()> {
        job::quick(py, || if self.0.has_index()? { self.0.index_spec().map(drop) } else { Ok(()) })
    }

    #[pyo3(signature = (columns, filter, limit = None, sample = None, seed = 0, shard = None))]
    fn scan(
        &self,
        columns: ColumnNames,
        filter: Option<&str>,
        limit: Option<u64>,
        sample: Option<u64>,
        seed: u64,
        shard: Option<(u64, u64)>,
    ) -> PyResult<PyScan> {
        let selection = Selection { columns, filter: options::filter(filter)?, limit, sample, seed, among: None };
        Ok(PyScan { dataset: self.0.clone(), selection, shard })
    }

    fn take<'py>(&self, rows: &Bound<'py, PyAny>, columns: ColumnNames) -> PyResult<Bound<'py, PyAny>> {
        let number = |row: PyResult<Bound<'py, PyAny>>| {
            let row: i64 = row?.extract()?;
            let found = u64::try_from(row).ok().filter(|&row| row < self.0.rows());
            found.ok_or_else(|| {
                PyIndexError::new_err(format!("{}: there is no row {row} among {}", self.name(), self.0.rows()))
            })
        };
        self.rows_as_table(rows.py(), rows.try_iter()?.map(number).collect::<PyResult<_>>()?, columns)
    }

    fn get<'py>(
        &self,
        keys: &Bound<'py, PyAny>,
        by: Option<&str>,
        columns: ColumnNames,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = keys.py();
        let keys = make_array(ArrayData::from_pyarrow_bound(keys)?);
        let is_small = keys.len() <= QUICK_ROWS && self.0.rows() <= QUICK_SCAN_ROWS;
        self.rows_as_table(
            py,
            self.run(py, is_small, |dataset| {
                dataset.find(&keys, tatami::internal::FindOptions { by, max_rows: None })
            })?
            .rows,
            columns,
        )
    }

    fn search<'py>(
        &self,
        query: String,
        k: usize,
        filter: Option<&str>,
        columns: ColumnNames,
        options: Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = options.py();
        let request = search_request(query, k, filter, columns, options)?;
        let batches: Vec<RecordBatch> = self.run(py, self.is_small_search(&request), |dataset| {
            let searcher = dataset.searcher(request);
            searcher.batches(&searcher.hits(k)?)?.collect()
        })?;
        tables::table(py, &batches[0].schema(), batches)
    }

    /// `vectors` has one for each query, or is empty.
    fn search_many<'py>(
        &self,
        queries: Vec<String>,
        vectors: Vec<PyBackedBytes>,
        k: usize,
        filter: Option<&str>,
        columns: ColumnNames,
        options: Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = options.py();
        let request = search_request(String::new(), k, filter, columns, options)?;
        let queries = batch_queries(queries, &vectors)?;
        let batches = self.run(py, false, |dataset| dataset.searcher(request).top_of_each(&queries, k))?;
        tables::table(py, &batches[0].schema(), batches)
    }

    fn count(&self, query: String, filter: Option<&str>, options: Bound<'_, PyDict>) -> PyResult<u64> {
        let py = options.py();
        let request = search_request(query, 0, filter, None, options)?;
        self.run(py, self.is_small_search(&request), |dataset| dataset.searcher(request).count())
    }

    fn facets<'py>(
        &self,
        query: String,
        columns: Vec<String>,
        k: usize,
        filter: Option<&str>,
        options: Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = options.py();
        let request = SearchRequest { facet: columns, facet_k: k, ..search_request(query, 0, filter, None, options)? };
        let table = self.run(py, self.is_small_search(&request), |dataset| {
            Facet::to_table(&dataset.searcher(request).run()?.facets)
        })?;
        tables::table(py, &table.schema(), vec![table])
    }

    fn histogram<'py>(
        &self,
        query: String,
        column: String,
        filter: Option<&str>,
        options: Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = options.py();
        let request = SearchRequest { histogram: vec![column], ..search_request(query, 0, filter, None, options)? };
        let table = self.run(py, false, |dataset| dataset.searcher(request).run()?.histograms[0].to_batch())?;
        tables::table(py, &table.schema(), vec![table])
    }

    fn suggest(&self, py: Python<'_>, query: &str) -> PyResult<Option<String>> {
        self.run(py, true, |dataset| dataset.search(query).suggestion())
    }

    #[expect(clippy::too_many_arguments, reason = "they are the Python method's")]
    fn export(
        &self,
        py: Python<'_>,
        path: &str,
        columns: ColumnNames,
        filter: Option<&str>,
        format: Option<&str>,
        shard_size: Option<ByteSize>,
        shards: Option<u64>,
        partition_by: Vec<String>,
        shuffle: Option<u64>,
        force: bool,
    ) -> PyResult<()> {
        let selection = Selection { columns, filter: options::filter(filter)?, ..Selection::default() };
        let shard_bytes = shard_size.map(ByteSize::bytes).transpose()?;
        self.run(py, false, |dataset| {
            let format = format.map(str::parse).transpose()?;
            let export = Export::to(Location::parse(path)?);
            let export = Export { format, shard_bytes, shards, partition_by, shuffle, replace: force, ..export };
            let reading = dataset.with_resources(dataset.resources().share(2 * Table::MEMORY_SHARE));
            Table::Stored(reading).export(&selection, export, dataset.resources()).map(drop)
        })
    }

    fn inspect(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, false, |dataset| {
            serde_json::to_string(&Report::new(dataset, &InspectOptions::default())?).map_err(Error::internal)
        })
    }

    fn verify(&self, py: Python<'_>) -> PyResult<()> {
        self.run(py, false, Dataset::verify)
    }
}
