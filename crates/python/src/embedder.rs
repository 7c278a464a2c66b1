//! A model that makes vectors of text: an endpoint, or a Python function.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyString;
use tatami::collection::EmbedOptions;
use tatami::{Embedder, Error, ErrorKind, Result, Retrieval, SearchRequest};

use crate::collection::{PyCollection, UpdatedFields, updated_fields};
use crate::dataset::PyDataset;
use crate::error::raise;
use crate::options::{self, vector_from_bytes};

#[pyclass(frozen, name = "Embedder", module = "tatami._native")]
pub struct PyEmbedder {
    embedder: Embedder,
    /// The function's exception, which comes out as it was.
    raised: Arc<Mutex<Option<PyErr>>>,
}

impl PyEmbedder {
    fn or_raised<T>(&self, outcome: PyResult<T>) -> PyResult<T> {
        self.raised.lock().take().map_or(outcome, Err)
    }
}

#[pymethods]
impl PyEmbedder {
    /// `target` is a URL, or a function from a list of texts to the float32 bytes of each one's vector.
    #[new]
    fn new(
        target: Bound<'_, PyAny>,
        model: Option<String>,
        batch_size: Option<usize>,
        concurrency: Option<usize>,
    ) -> PyResult<Self> {
        let raised = Arc::<Mutex<Option<PyErr>>>::default();
        let mut embedder = match target.cast::<PyString>() {
            Ok(url) => Embedder::at(url.to_str()?).map_err(raise)?,
            Err(_) => {
                let (function, raised) = (target.unbind(), raised.clone());
                Embedder::from_function(move |texts| call(&function, texts, &raised))
            }
        };
        if let Some(texts) = batch_size {
            embedder = embedder.batch_size(texts);
        }
        if let Some(requests) = concurrency {
            embedder = embedder.concurrency(requests);
        }
        Ok(Self { embedder: embedder.model(model), raised })
    }

    /// The float32 bytes of each query's vector, and whether nothing else can rank the rows.
    fn embed_queries(
        &self,
        py: Python<'_>,
        source: &PyDataset,
        queries: Vec<String>,
        vector: Option<String>,
    ) -> PyResult<(Vec<Vec<u8>>, bool)> {
        let mut request = SearchRequest { vector, ..SearchRequest::default() };
        let queries: Vec<&str> = queries.iter().map(String::as_str).collect();
        let vectors = source.run(py, false, |dataset| self.embedder.embed_queries(dataset, &mut request, &queries));
        let as_bytes = |vector: Vec<f32>| vector.into_iter().flat_map(f32::to_le_bytes).collect();
        let vectors = self.or_raised(vectors)?.into_iter().map(as_bytes).collect();
        Ok((vectors, request.retrieval == Some(Retrieval::Vector)))
    }

    fn embed_column(
        &self,
        collection: &Bound<'_, PyCollection>,
        column: &str,
        text: &str,
        filter: Option<&str>,
        max_chars: Option<usize>,
    ) -> PyResult<UpdatedFields> {
        let options = EmbedOptions::new(column, text).map_err(raise)?;
        let options = EmbedOptions { filter: options::filter(filter)?, max_chars, ..options };
        let updated = collection.get().run(collection.py(), |collection| collection.embed(&self.embedder, &options));
        self.or_raised(updated).map(updated_fields)
    }
}

fn call(function: &Py<PyAny>, texts: &[&str], raised: &Mutex<Option<PyErr>>) -> Result<Vec<Vec<f32>>> {
    let vectors = Python::attach(|py| function.call1(py, (texts,))?.extract::<Vec<PyBackedBytes>>(py));
    match vectors {
        Ok(vectors) => Ok(vectors.iter().map(|bytes| vector_from_bytes(bytes)).collect()),
        Err(error) => {
            *raised.lock() = Some(error);
            Err(Error::new(ErrorKind::Cancelled, "the function raised an exception"))
        }
    }
}
