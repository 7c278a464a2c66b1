//! A collection's changes, whole or in the steps that Ray spreads over machines.

use std::time::Duration;

use arrow::array::{ArrayData, RecordBatch, make_array};
use arrow_pyarrow::PyArrowType;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyList};
use tatami::collection::{
    self, Added, Assignment, DeleteOptions, MergeOptions, Pending, Staged, Target, Updated, Version,
};
use tatami::{Error, Location, ReadRequest, Resources, Result, Selection};

use crate::dataset::PyDataset;
use crate::error::raise;
use crate::options::{self, Keywords};
use crate::{job, tables};

/// The fields of the package's `Added`, in order.
type AddedFields = (u64, u64, u64, Vec<String>, u64, u64, u64, u64, u64);

/// The fields of the package's `Updated`, in order.
pub type UpdatedFields = (u64, u64, u64);

/// A version's number, or a tag.
#[derive(FromPyObject)]
pub enum VersionArgument {
    Number(u64),
    Tag(String),
}

impl VersionArgument {
    fn parse(&self) -> Result<Version> {
        match self {
            Self::Number(number) => Ok(Version::Number(*number)),
            Self::Tag(text) => text.parse(),
        }
    }

    pub fn number_in(&self, location: &Location, resources: &Resources) -> Result<u64> {
        self.parse()?.number_in(location, resources)
    }
}

#[pyclass(frozen, name = "Collection", module = "tatami._native")]
pub struct PyCollection(collection::Collection);

impl PyCollection {
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&collection::Collection) -> Result<T> + Send,
    ) -> PyResult<T> {
        job::watched(py, self.0.resources(), |resources| {
            work(&collection::Collection::at(self.0.location(), resources)?)
        })
    }
}

#[pymethods]
impl PyCollection {
    #[new]
    fn new(path: &str, options: Bound<'_, PyDict>) -> PyResult<Self> {
        let resources = Keywords(options).read(Keywords::resources)?;
        Location::parse(path).and_then(|root| collection::Collection::at(&root, &resources)).map(Self).map_err(raise)
    }

    /// Its path, or its URL without secrets.
    #[getter]
    fn name(&self) -> &str {
        self.0.location().as_str()
    }

    /// `data` is a list of names, or an Arrow stream.
    fn add(&self, data: &Bound<'_, PyAny>, options: Bound<'_, PyDict>) -> PyResult<AddedFields> {
        let added = if data.is_instance_of::<PyList>() {
            let inputs: Vec<String> = data.extract()?;
            let options = Keywords(options).read(Keywords::for_adding_files)?;
            self.run(data.py(), |target| collection::add(target, &inputs, &options))
        } else {
            let options = Keywords(options).read(Keywords::for_adding_rows)?;
            let rows = tables::rows(data)?;
            self.run(data.py(), |target| {
                collection::add_rows(target, rows.reporting("adding", None, target.resources()), &options)
            })
        };
        added.map(outcome)
    }

    /// `data` is a list of names, or an Arrow stream.
    fn merge(
        &self,
        data: &Bound<'_, PyAny>,
        on: Option<String>,
        options: Bound<'_, PyDict>,
    ) -> PyResult<UpdatedFields> {
        let updated = if data.is_instance_of::<PyList>() {
            let inputs: Vec<String> = data.extract()?;
            let (read, selection) =
                Keywords(options).read(Keywords::request::<ReadRequest>)?.finish(false).map_err(raise)?;
            self.run(data.py(), |target| collection::merge(target, &inputs, &MergeOptions { on, read, selection }))
        } else {
            let mut merge = MergeOptions { on, ..MergeOptions::default() };
            merge.selection.columns = Keywords(options).read(|options| options.take("columns"))?;
            let rows = tables::rows(data)?;
            self.run(data.py(), |target| {
                collection::merge_rows(target, rows.reporting("reading", None, target.resources()), &merge)
            })
        };
        updated.map(updated_fields)
    }

    fn check_models(&self, py: Python<'_>, source: &PyDataset, columns: Option<Vec<String>>) -> PyResult<()> {
        let selection = Selection { columns, ..Selection::default() };
        self.run(py, |target| collection::check_models(target, &source.0, &selection))
    }

    /// Takes pairs of a column and a SQL expression.
    fn set(&self, py: Python<'_>, pairs: Vec<(String, String)>, filter: Option<&str>) -> PyResult<UpdatedFields> {
        let assignments: Vec<_> =
            pairs.into_iter().map(|(column, expression)| Assignment { column, expression }).collect();
        let filter = options::filter(filter)?;
        self.run(py, |target| collection::set(target, &assignments, filter.as_ref())).map(updated_fields)
    }

    fn rename(&self, py: Python<'_>, old: &str, new: &str) -> PyResult<u64> {
        self.run(py, |target| target.rename(old, new))
    }

    fn drop(&self, py: Python<'_>, columns: Vec<String>, purge: bool) -> PyResult<u64> {
        self.run(py, |target| if purge { target.purge_columns(&columns) } else { target.drop_columns(&columns) })
    }

    fn tag(&self, py: Python<'_>, name: &str, version: Option<VersionArgument>) -> PyResult<u64> {
        self.run(py, |target| {
            let version = version.map(|version| version.number_in(target.location(), target.resources()));
            target.tag(name, version.transpose()?)
        })
    }

    fn untag(&self, py: Python<'_>, name: &str) -> PyResult<u64> {
        self.run(py, |target| target.untag(name))
    }

    fn tags(&self, py: Python<'_>) -> PyResult<Vec<(String, u64)>> {
        self.run(py, |target| Ok(target.snapshot(None)?.tags()))
    }

    fn diff<'py>(
        &self,
        py: Python<'py>,
        start: VersionArgument,
        end: Option<VersionArgument>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (schema, batches) = self.run(py, |target| {
            let diff = target.diff(&start.parse()?, end.map(|end| end.parse()).transpose()?.as_ref())?;
            Ok((diff.schema, diff.batches.collect::<Result<_>>()?))
        })?;
        tables::table(py, &schema, batches)
    }

    fn delete(
        &self,
        py: Python<'_>,
        filter: Option<&str>,
        keys: Option<PyArrowType<ArrayData>>,
        dry_run: bool,
        purge: bool,
    ) -> PyResult<u64> {
        let rows = rows_to_delete(filter, keys)?;
        self.run(py, |target| Ok(collection::delete(target, rows, DeleteOptions { purge, dry_run })?.rows))
    }

    fn block(&self, py: Python<'_>, filter: Option<&str>, keys: Option<PyArrowType<ArrayData>>) -> PyResult<u64> {
        let rows = rows_to_delete(filter, keys)?;
        self.run(py, |target| Ok(target.block(rows)?.rows))
    }

    fn unblock(&self, py: Python<'_>, filter: Option<&str>, keys: Option<PyArrowType<ArrayData>>) -> PyResult<u64> {
        let rows = rows_to_delete(filter, keys)?;
        self.run(py, |target| Ok(target.unblock(rows)?.lifted))
    }

    fn blocked(&self, py: Python<'_>) -> PyResult<PyArrowType<RecordBatch>> {
        self.run(py, |target| target.snapshot(None)?.blocked()).map(PyArrowType)
    }

    fn compact(&self, py: Python<'_>) -> PyResult<u64> {
        self.run(py, |target| Ok(target.compact()?.version))
    }

    fn log(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |target| {
            serde_json::to_string(&target.snapshot(None)?.log().collect::<Result<Vec<_>>>()?).map_err(Error::internal)
        })
    }

    fn restore(&self, py: Python<'_>, version: VersionArgument) -> PyResult<u64> {
        self.run(py, |target| Ok(target.restore(version.number_in(target.location(), target.resources())?)?.version()))
    }

    fn vacuum(&self, py: Python<'_>, older_than: Duration, dry_run: bool) -> PyResult<u64> {
        let vacuum = if dry_run { collection::Collection::count_vacuum } else { collection::Collection::vacuum };
        self.run(py, |target| Ok(vacuum(target, older_than)?.bytes))
    }

    /// What `index="auto"` means for this collection, or else for a pending input.
    fn choose_index(&self, py: Python<'_>, sample: &[u8], options: Bound<'_, PyDict>) -> PyResult<String> {
        let options = Keywords(options).read(Keywords::for_adding_files)?;
        self.run(
            py,
            |target| Ok(collection::choose_index(target, &Pending::from_bytes(sample)?, &options)?.to_string()),
        )
    }

    /// What `index="auto"` means for this collection, or else for an Arrow stream.
    fn choose_index_for_rows(&self, sample: &Bound<'_, PyAny>) -> PyResult<String> {
        let rows = tables::rows(sample)?;
        self.run(sample.py(), |target| Ok(collection::choose_index_for_rows(target, rows)?.to_string()))
    }

    /// The inputs that are not in yet, each with its size, and the names of those that are.
    #[expect(clippy::type_complexity, reason = "it crosses to Python as tuples")]
    fn pending(&self, inputs: Vec<String>, options: Bound<'_, PyDict>) -> PyResult<(Vec<(Vec<u8>, u64)>, Vec<String>)> {
        let py = options.py();
        let options = Keywords(options).read(Keywords::for_adding_files)?;
        let (files, skipped) = self.run(py, |target| collection::pending(target, &inputs, &options))?;
        let files = files.iter().map(|file| Ok((file.to_bytes()?, file.bytes))).collect::<Result<_>>();
        Ok((files.map_err(raise)?, skipped))
    }

    fn stage_files(&self, files: Vec<PyBackedBytes>, options: Bound<'_, PyDict>) -> PyResult<Vec<Vec<u8>>> {
        let py = options.py();
        let files = files.iter().map(|file| Pending::from_bytes(file)).collect::<Result<Vec<_>>>().map_err(raise)?;
        let options = Keywords(options).read(Keywords::for_adding_files)?;
        self.run(py, |target| collection::stage(target, &files, &options)?.iter().map(Staged::to_bytes).collect())
    }

    fn stage_rows(&self, data: &Bound<'_, PyAny>, options: Bound<'_, PyDict>) -> PyResult<Vec<u8>> {
        let options = Keywords(options).read(Keywords::for_adding_rows)?;
        let rows = tables::rows(data)?;
        self.run(data.py(), |target| collection::stage_rows(target, rows, &options)?.to_bytes())
    }

    fn commit(&self, parts: Vec<PyBackedBytes>, options: Bound<'_, PyDict>) -> PyResult<AddedFields> {
        let py = options.py();
        let options = Keywords(options).read(Keywords::for_adding_files)?;
        let parts = parts.iter().map(|part| Staged::from_bytes(part)).collect::<Result<Vec<_>>>().map_err(raise)?;
        self.run(py, |target| collection::commit(target, &parts, &options)).map(outcome)
    }
}

fn outcome(added: Added) -> AddedFields {
    let Added { received_rows, repeated_rows, outdated_rows, blocked_rows, removed_rows, .. } = added;
    let Added { version, rows, replaced_rows, skipped, .. } = added;
    (version, rows, replaced_rows, skipped, received_rows, repeated_rows, outdated_rows, blocked_rows, removed_rows)
}

pub fn updated_fields(Updated { version, rows, unmatched_keys }: Updated) -> UpdatedFields {
    (version, rows, unmatched_keys)
}

fn rows_to_delete(filter: Option<&str>, keys: Option<PyArrowType<ArrayData>>) -> PyResult<Target> {
    match (options::filter(filter)?, keys) {
        (Some(filter), None) => Ok(Target::Where(filter)),
        (None, Some(keys)) => Ok(Target::Keys(make_array(keys.0))),
        _ => Err(raise(Error::usage("give either where or keys"))),
    }
}
