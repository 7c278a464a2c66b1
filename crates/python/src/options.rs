//! Keyword options, read into the library's own structs.

use std::num::NonZero;
use std::path::PathBuf;

use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyString};
use tatami::collection::AddOptions;
use tatami::{
    BatchQuery, ConvertOptions, Filter, NamedOptions, OptionValue, ReadRequest, Resources, SearchRequest, WriteRequest,
};

use crate::error::raise;

/// A call's `**options`. Each reader takes its own out.
pub struct Keywords<'py>(pub Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        self.0.del_item(name)?;
        if value.is_none() {
            return Ok(None);
        }
        value.extract::<T>().map(Some).map_err(|error| wrong_type(name, error.into(), value.py()))
    }

    /// Applies `reader`, and refuses any option that it left.
    pub fn read<T>(self, reader: impl FnOnce(&Self) -> PyResult<T>) -> PyResult<T> {
        let value = reader(&self)?;
        match self.0.iter().next() {
            Some((name, _)) => Err(PyTypeError::new_err(format!("unexpected keyword argument {name:?}"))),
            None => Ok(value),
        }
    }

    /// Takes out the options that `target` has. `None` leaves one as it is.
    pub fn fill<T: NamedOptions>(&self, target: &mut T) -> PyResult<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        for key in self.0.keys() {
            let name = key.cast::<PyString>()?.to_str()?;
            if T::takes(name)
                && let Some(value) = self.take::<Bound<'py, PyAny>>(name)?
            {
                let value = option_value(&value).map_err(|error| wrong_type(name, error, key.py()))?;
                target.set(name, value).map_err(raise)?;
            }
        }
        Ok(())
    }

    pub fn resources(&self) -> PyResult<Resources> {
        let defaults = Resources::default();
        let memory = self.take::<ByteSize>("memory")?.map(ByteSize::bytes).transpose()?;
        Ok(Resources {
            threads: self.take("threads")?.map_or(defaults.threads, NonZero::get),
            memory: memory.map_or(defaults.memory, |bytes| usize::try_from(bytes).unwrap_or(usize::MAX)),
            temp_dir: self.take("temp_dir")?,
            cache_dir: self.take("cache_dir")?,
            cache_size: self.take::<ByteSize>("cache_size")?.map(ByteSize::bytes).transpose()?,
            ..defaults
        })
    }

    /// A request that has only the options given here.
    pub fn request<T: NamedOptions + Default>(&self) -> PyResult<T> {
        let mut request = T::default();
        self.fill(&mut request)?;
        Ok(request)
    }

    pub fn for_write(&self, replace: bool) -> PyResult<ConvertOptions> {
        self.request::<WriteRequest>()?.for_write(replace).map_err(raise)
    }

    pub fn for_convert(&self, replace: bool) -> PyResult<ConvertOptions> {
        self.request::<WriteRequest>()?.for_convert(self.request()?, replace).map_err(raise)
    }

    pub fn for_adding_files(&self) -> PyResult<AddOptions> {
        self.request::<WriteRequest>()?.for_add(self.request()?, self.request()?, false).map_err(raise)
    }

    /// Rows are not read from a file, so the options of a read are left, and refused.
    pub fn for_adding_rows(&self) -> PyResult<AddOptions> {
        self.request::<WriteRequest>()?.for_add(ReadRequest::default(), self.request()?, false).map_err(raise)
    }
}

fn wrong_type(name: &str, error: PyErr, py: Python<'_>) -> PyErr {
    PyTypeError::new_err(format!("{name}: {}", error.value(py)))
}

fn option_value(value: &Bound<'_, PyAny>) -> PyResult<OptionValue> {
    if value.is_instance_of::<PyString>() || value.is_instance_of::<PyInt>() || value.is_instance_of::<PyFloat>() {
        return scalar_text(value).map(OptionValue::Text);
    }
    if value.hasattr("keys")? {
        let pairs = value.call_method0("keys")?.try_iter()?.map(|key| {
            let key = key?;
            Ok((scalar_text(&key)?, scalar_text(&value.get_item(&key)?)?))
        });
        return pairs.collect::<PyResult<_>>().map(OptionValue::Pairs);
    }
    match value.try_iter() {
        Ok(items) => items.map(|item| scalar_text(&item?)).collect::<PyResult<_>>().map(OptionValue::List),
        Err(_) => scalar_text(value).map(OptionValue::Text),
    }
}

/// Text, a path, a boolean or a number, as a command line would have it.
fn scalar_text(value: &Bound<'_, PyAny>) -> PyResult<String> {
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(text.to_str()?.to_owned());
    }
    // Asked first, since each failed attempt below costs an exception.
    if let Ok(number) = value.cast::<PyFloat>() {
        return Ok(number.value().to_string());
    }
    if value.is_exact_instance_of::<PyInt>() {
        return Ok(value.str()?.to_str()?.to_owned());
    }
    if let Ok(flag) = value.extract::<bool>() {
        return Ok(flag.to_string());
    }
    if let Ok(number) = value.extract::<i64>() {
        return Ok(number.to_string());
    }
    if let Ok(number) = value.extract::<f64>() {
        return Ok(number.to_string());
    }
    match value.extract::<PathBuf>() {
        Ok(path) => Ok(path.to_string_lossy().into_owned()),
        Err(_) => Err(PyTypeError::new_err(format!("{} is no text, path or number", value.get_type().name()?))),
    }
}

/// A number of bytes, or text such as `4GiB`.
#[derive(FromPyObject)]
pub enum ByteSize {
    Bytes(NonZero<u64>),
    Text(String),
}

impl ByteSize {
    pub fn bytes(self) -> PyResult<u64> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.get()),
            Self::Text(text) => tatami::internal::parse_size(&text).map_err(raise),
        }
    }
}

pub fn filter(text: Option<&str>) -> PyResult<Option<Filter>> {
    text.map(Filter::parse).transpose().map_err(raise)
}

/// Sets how much all the open files of the process may keep in memory: bytes, or text such as "4GiB".
#[pyfunction]
pub fn set_cache_limit(size: ByteSize) -> PyResult<()> {
    tatami::set_cache_limit(usize::try_from(size.bytes()?).unwrap_or(usize::MAX));
    Ok(())
}

/// Gives the cache most of the `memory` of these options, in a process that holds little else.
#[pyfunction]
pub fn fit_cache_to(options: Bound<'_, PyDict>) -> PyResult<()> {
    tatami::set_cache_limit(Keywords(options).read(Keywords::resources)?.memory / 4 * 3);
    Ok(())
}

/// Whether the text parses as a basic filter.
#[pyfunction]
pub fn is_filter(text: &str) -> bool {
    Filter::parse_basic(text).is_ok()
}

pub fn search_request(
    query: String,
    k: usize,
    filter_text: Option<&str>,
    columns: Option<Vec<String>>,
    options: Bound<'_, PyDict>,
) -> PyResult<SearchRequest> {
    let mut request = SearchRequest { query, k, filter: filter(filter_text)?, columns, ..SearchRequest::default() };
    // An array comes as its bytes, since reading it number by number would take longer than the search.
    if let Some(near) = options.get_item("near")?
        && let Ok(bytes) = near.cast::<PyBytes>()
    {
        request.near = Some(vector_from_bytes(bytes.as_bytes()));
        options.del_item("near")?;
    }
    Keywords(options).read(|options| options.fill(&mut request))?;
    Ok(request)
}

/// Little-endian `f32` values.
pub fn vector_from_bytes(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

/// Queries, each with its vector if there are any.
pub fn batch_queries(texts: Vec<String>, vectors: &[PyBackedBytes]) -> PyResult<Vec<BatchQuery>> {
    BatchQuery::pair(texts, vectors.iter().map(|bytes| vector_from_bytes(bytes)).collect()).map_err(raise)
}
