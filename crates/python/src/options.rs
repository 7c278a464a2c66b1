//! Keyword options, read into the library's own structs.

use std::num::NonZero;
use std::path::PathBuf;
use std::str::FromStr;

use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyString};
use tatami::collection::AddOptions;
use tatami::formats::{Chunking, CsvOptions, ReadOptions, Rejects, parse_type};
use tatami::{
    ConvertOptions, Error, Field, Fields, Filter, IndexRequest, Location, NamedOptions, OptionValue, Resources,
    SearchRequest, Selection, Stemming, WriteOptions,
};

use crate::error::raise;

/// A call's `**options`. Each reader takes its own out.
pub struct Options<'py>(pub Bound<'py, PyDict>);

impl<'py> Options<'py> {
    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        self.0.del_item(name)?;
        if value.is_none() {
            return Ok(None);
        }
        value.extract::<T>().map(Some).map_err(|error| wrong_type(name, error.into(), value.py()))
    }

    pub fn parsed<T: FromStr<Err = Error>>(&self, name: &str) -> PyResult<Option<T>> {
        self.take::<String>(name)?.map(|text| text.parse().map_err(raise)).transpose()
    }

    /// Applies `reader`, and refuses any option that it left.
    pub fn read<T>(self, reader: impl FnOnce(&Self) -> PyResult<T>) -> PyResult<T> {
        let value = reader(&self)?;
        let left = self.0.iter().next();
        left.map_or(Ok(value), |(name, _)| Err(PyTypeError::new_err(format!("unexpected keyword argument {name:?}"))))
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
        let memory = self.take::<Size>("memory")?.map(Size::bytes).transpose()?;
        Ok(Resources {
            threads: self.take("threads")?.map_or(defaults.threads, NonZero::get),
            memory: memory.map_or(defaults.memory, |bytes| usize::try_from(bytes).unwrap_or(usize::MAX)),
            temp_dir: self.take("temp_dir")?,
            ..defaults
        })
    }

    pub fn index(&self) -> PyResult<Option<IndexRequest>> {
        let stem: Option<Stemming> = self.parsed("stem")?;
        let Some(index) = self.take::<Bound<'py, PyAny>>("index")? else {
            return if stem.is_some() { Err(PyValueError::new_err("stem needs an index")) } else { Ok(None) };
        };
        let fields = if index.is_instance_of::<PyString>() {
            index.extract::<String>()?.parse().map_err(raise)?
        } else {
            let has_weights = index.hasattr("keys")?;
            let field = |name: PyResult<Bound<'py, PyAny>>| {
                let name = name?;
                Ok(Field {
                    weight: if has_weights { index.get_item(&name)?.extract()? } else { 1.0 },
                    name: name.extract()?,
                })
            };
            Fields::Named(index.try_iter()?.map(field).collect::<PyResult<_>>()?)
        };
        Ok(Some(IndexRequest { fields, stem: stem.and_then(Stemming::language) }))
    }

    /// The options of a written file.
    pub fn writing(&self, replace: bool) -> PyResult<ConvertOptions> {
        let columns = WriteOptions {
            compression: self.parsed("compression")?.unwrap_or_default(),
            sort_key: self.take("sort_key")?,
            bloom: self.take("bloom")?.unwrap_or_default(),
            blob: self.take("blob")?.unwrap_or_default(),
            row_group_rows: self.take("row_group_rows")?.map(NonZero::get),
            page_rows: self.take("page_rows")?.map(NonZero::get),
            ..WriteOptions::default()
        };
        Ok(ConvertOptions { index: self.index()?, columns, replace, ..ConvertOptions::default() })
    }

    /// Those, and the options of its inputs.
    pub fn converting(&self, replace: bool) -> PyResult<ConvertOptions> {
        let types = self.take::<std::collections::BTreeMap<String, String>>("types")?.unwrap_or_default();
        let types =
            types.into_iter().map(|(column, name)| Ok((column, parse_type(&name)?))).collect::<tatami::Result<_>>();
        let rejects = |path: PathBuf| Rejects::create(&Location::parse(&path.to_string_lossy())?, replace);
        let ascii = |c: char| {
            u8::try_from(c)
                .ok()
                .filter(u8::is_ascii)
                .ok_or_else(|| PyValueError::new_err("a delimiter is one ASCII character"))
        };
        let keeps = |choice: String| match &*choice {
            "keep" | "skip" => Ok(choice == "keep"),
            _ => Err(PyValueError::new_err("empty_rows is \"keep\" or \"skip\"")),
        };
        let csv = CsvOptions {
            delimiter: self.take("delimiter")?.map(ascii).transpose()?,
            quotes: self.take("no_quotes")?.and_then(|is_off: bool| is_off.then_some(false)),
            keep_empty_rows: self.take::<String>("empty_rows")?.map(keeps).transpose()?,
            header: self.take("header")?,
            skip_lines: self.take("skip_lines")?,
            nulls: self.take("null")?.unwrap_or_default(),
            decimal: self.parsed("decimal")?,
            date_order: self.parsed("date_order")?,
        };
        let read = ReadOptions {
            format: self.parsed("input_format")?,
            types: types.map_err(raise)?,
            rejects: self.take("rejects")?.map(rejects).transpose().map_err(raise)?,
            encoding: self.take("encoding")?,
            bodies: self.take("bodies")?.unwrap_or_default(),
            extract: self.parsed("extract")?.unwrap_or_default(),
            chunk: self.chunking()?,
            csv,
            ..ReadOptions::default()
        };
        let selection = Selection {
            columns: self.take("columns")?,
            filter: filter(self.take::<String>("where")?.as_deref())?,
            ..Selection::default()
        };
        Ok(ConvertOptions { read, selection, ..self.writing(replace)? })
    }

    /// `chunk` is a number of words, a pair of the words and the overlap, or text as on the command line.
    fn chunking(&self) -> PyResult<Option<Chunking>> {
        #[derive(FromPyObject)]
        enum Size {
            #[pyo3(annotation = "int")]
            Words(usize),
            #[pyo3(annotation = "tuple[int, int]")]
            WithOverlap(usize, usize),
            #[pyo3(annotation = "str")]
            Text(String),
        }
        let column = self.take("chunk_column")?;
        let chunking = match self.take("chunk")? {
            Some(Size::Words(words)) => Chunking::new(words, 0),
            Some(Size::WithOverlap(words, overlap)) => Chunking::new(words, overlap),
            Some(Size::Text(text)) => text.parse(),
            None if column.is_some() => return Err(PyValueError::new_err("chunk_column needs chunk")),
            None => return Ok(None),
        };
        Ok(Some(chunking.map_err(raise)?.of_column(column)))
    }

    pub fn adding_files(&self) -> PyResult<AddOptions> {
        let changed = self.parsed("changed")?;
        Ok(AddOptions { changed, ..self.adding(|| self.converting(false))? })
    }

    pub fn adding_rows(&self) -> PyResult<AddOptions> {
        self.adding(|| self.writing(false))
    }

    fn adding(&self, shared: impl FnOnce() -> PyResult<ConvertOptions>) -> PyResult<AddOptions> {
        Ok(AddOptions {
            key: self.take("key")?,
            missing: self.parsed("missing")?,
            newest: self.take("newest")?,
            compression: self.parsed("compression")?,
            ..shared()?.into()
        })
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
pub enum Size {
    Bytes(NonZero<u64>),
    Text(String),
}

impl Size {
    pub fn bytes(self) -> PyResult<u64> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.get()),
            Self::Text(text) => tatami::parse_size(&text).map_err(raise),
        }
    }
}

pub fn filter(text: Option<&str>) -> PyResult<Option<Filter>> {
    text.map(Filter::parse).transpose().map_err(raise)
}

/// Whether the text parses as a filter.
#[pyfunction]
pub fn is_filter(text: &str) -> bool {
    Filter::parse(text).is_ok()
}

pub fn search_request(
    query: String,
    k: usize,
    filter_text: Option<&str>,
    columns: Option<Vec<String>>,
    options: Bound<'_, PyDict>,
) -> PyResult<SearchRequest> {
    let mut request = SearchRequest { query, k, filter: filter(filter_text)?, columns, ..SearchRequest::default() };
    Options(options).read(|options| options.fill(&mut request))?;
    Ok(request)
}
