//! Values that Ray carries between machines, as bytes that Python does not look into.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tatami::Error;

use crate::error::raise;

pub fn encode(value: &impl Serialize) -> PyResult<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| raise(Error::internal(error)))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    postcard::from_bytes(bytes)
        .map_err(|error| raise(Error::input(error).with_hint("every machine needs the same tatami")))
}

pub fn decode_all<T: DeserializeOwned>(values: &[PyBackedBytes]) -> PyResult<Vec<T>> {
    values.iter().map(|bytes| decode(bytes)).collect()
}
