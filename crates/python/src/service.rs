//! The server's routes, for Ray Serve to host. Its searches are ranked by Python.

use std::net::ToSocketAddrs;
use std::sync::Arc;
use std::time::Duration;

use pyo3::exceptions::{PyTimeoutError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};
use tatami::{
    Dataset, DistributedSearch, Embedder, Error, ErrorKind, Progress, Resources, Result, SearchRequest, SearchResponse,
    Unit,
};
use tatami_server::http::Request;
use tatami_server::{MAX_BODY_BYTES, Options, Ranker, Service};

use crate::dataset::PyDataset;
use crate::distributed::PyDistributedSearch;
use crate::error::raise;
use crate::job;
use crate::options::Keywords;
use crate::wording::PythonWording;

/// A status, headers and a body.
type Answer<'py> = (u16, Vec<(Vec<u8>, Vec<u8>)>, Bound<'py, PyBytes>);

/// The options of a server, checked.
#[pyclass(frozen, name = "ServerOptions", module = "tatami._native")]
pub struct PyServerOptions(Options);

#[pymethods]
impl PyServerOptions {
    #[new]
    fn new(follow: bool, options: Bound<'_, PyDict>) -> PyResult<Self> {
        let options = Keywords(options).read(|given| server_options(given, follow))?;
        options.check(&PythonWording).map_err(raise)?;
        Ok(Self(options))
    }

    #[getter]
    fn host(&self) -> String {
        self.0.address.ip().to_string()
    }

    #[getter]
    fn port(&self) -> u16 {
        self.0.address.port()
    }

    #[getter]
    fn max_in_flight(&self) -> usize {
        self.0.max_in_flight
    }

    #[getter]
    fn max_body_bytes(&self) -> usize {
        MAX_BODY_BYTES
    }

    #[getter]
    fn timeout(&self) -> f64 {
        self.0.timeout.as_secs_f64()
    }
}

fn server_options(given: &Keywords<'_>, follow: bool) -> PyResult<Options> {
    let defaults = Options::default();
    let seconds = |name: &str| -> PyResult<Option<Duration>> {
        let duration = given.take(name)?.map(Duration::try_from_secs_f64).transpose();
        duration.map_err(|_| PyValueError::new_err(format!("{name} is no number of seconds")))
    };
    let address = given.take::<String>("addr")?.map(|text| {
        let found = text.to_socket_addrs().ok().and_then(|mut found| found.next());
        found.ok_or_else(|| PyValueError::new_err("addr looks like 127.0.0.1:8080"))
    });
    let embedder = given.take::<String>("embedder")?.map(|url| Embedder::at(&url)).transpose().map_err(raise)?;
    let model: Option<String> = given.take("model")?;
    if model.is_some() && embedder.is_none() {
        return Err(PyValueError::new_err("model needs an embedder"));
    }
    Ok(Options {
        embedder: embedder.map(|embedder| embedder.model(model)),
        address: address.transpose()?.unwrap_or(defaults.address),
        token: given.take("token")?,
        public: given.take("public")?.unwrap_or(defaults.public),
        hosts: given.take("allow_host")?.unwrap_or_default(),
        follow,
        max_stale: seconds("max_stale")?.unwrap_or(defaults.max_stale),
        max_in_flight: given.take("max_in_flight")?.unwrap_or(defaults.max_in_flight),
        timeout: seconds("timeout")?.unwrap_or(defaults.timeout),
        max_k: given.take("max_k")?.unwrap_or(defaults.max_k),
        default_k: given.take("default_k")?.unwrap_or(defaults.default_k),
        ..defaults
    })
}

#[pyclass(frozen, name = "Service", module = "tatami._native")]
pub struct PyService(Service);

#[pymethods]
impl PyService {
    #[new]
    fn new(py: Python<'_>, source: &PyDataset, options: &PyServerOptions, ranker: Py<PyAny>) -> PyResult<Self> {
        let resources = Resources { progress: Some(Arc::new(NotesToStderr)), ..source.0.resources().clone() };
        let dataset = source.0.with_resources(resources);
        job::quick(py, || Service::new(dataset, options.0.clone(), Arc::new(PythonRanker(ranker)))).map(Self)
    }

    fn answer<'py>(
        &self,
        py: Python<'py>,
        method: &str,
        target: &[u8],
        headers: Vec<(PyBackedBytes, PyBackedBytes)>,
        body: &[u8],
    ) -> PyResult<Answer<'py>> {
        let mut request = Request::builder().method(method).uri(target);
        for (name, value) in &headers {
            request = request.header(&name[..], &value[..]);
        }
        // What is no HTTP gets what the server's own listener gives it.
        let Ok(request) = request.body(body.to_vec().into()) else {
            return Ok((400, Vec::new(), PyBytes::new(py, b"")));
        };
        let (head, body) = job::quick(py, || self.0.answer(request))?.into_parts();
        let headers = head.headers.iter().map(|(name, value)| (name.as_str().into(), value.as_bytes().into()));
        Ok((head.status.as_u16(), headers.collect(), PyBytes::new(py, &body)))
    }
}

/// An object with the methods `prepare` and `rank`. The second returns the message of hits of each part.
struct PythonRanker(Py<PyAny>);

impl Ranker for PythonRanker {
    fn prepare(&self, dataset: &Dataset, fingerprint: &str) {
        if let Err(error) =
            Python::attach(|py| self.0.call_method1(py, "prepare", (PyDataset(dataset.clone()), fingerprint)))
        {
            dataset.resources().note(format_args!("warning: the shards were not told of a new version: {error}"));
        }
    }

    fn rank(&self, dataset: &Dataset, fingerprint: &str, request: &SearchRequest) -> Result<SearchResponse> {
        let search = DistributedSearch::new(dataset, request.clone(), vec![request.query.clone()])?;
        let parts = Python::attach(|py| {
            let arguments = (PyDataset(dataset.clone()), fingerprint, PyDistributedSearch(search.clone()));
            let parts = self.0.call_method1(py, "rank", arguments).and_then(|parts| parts.extract::<Vec<Vec<u8>>>(py));
            parts.map_err(|exception| error_of(&exception, py))
        })?;
        Ok(search.merge_responses(dataset, &parts)?.swap_remove(0))
    }
}

/// A `ValueError` that tatami raised is the client's mistake. Any other failure is the operator's to see.
fn error_of(exception: &PyErr, py: Python<'_>) -> Error {
    let attribute = |name: &str| exception.value(py).getattr(name).ok()?.extract::<String>().ok();
    if exception.is_instance_of::<PyTimeoutError>(py) {
        return Error::new(ErrorKind::Cancelled, "the time limit passed");
    }
    match (attribute("cause").filter(|_| exception.is_instance_of::<PyValueError>(py)), attribute("hint")) {
        (Some(cause), Some(hint)) => Error::usage(cause).with_hint(hint),
        (Some(cause), None) => Error::usage(cause),
        (None, _) => Error::new(ErrorKind::Io, format_args!("a shard failed: {exception}")),
    }
}

/// Ray gathers what its workers write there.
struct NotesToStderr;

impl Progress for NotesToStderr {
    fn begin(&self, _stage: &str, _total: Option<u64>, _unit: Unit) {}

    fn advance(&self, _amount: u64) {}

    fn note(&self, message: &str) {
        eprintln!("tatami: {message}");
    }

    fn wording(&self) -> &dyn tatami::Wording {
        &PythonWording
    }
}
