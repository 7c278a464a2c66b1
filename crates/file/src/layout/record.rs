//! Metadata as bytes: postcard, in a zstd frame.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tatami_codec::zstandard;
use tatami_runtime::{Error, Result};

const LEVEL: i32 = 3;

pub(crate) fn to_record<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    zstandard::compress(&postcard::to_stdvec(value).map_err(Error::internal)?, LEVEL)
}

pub(crate) fn inflate_record(stored: &[u8]) -> Result<Vec<u8>> {
    zstandard::decompress(stored, &[])
}

/// Bytes after the structure are ignored, so that a record can gain another.
pub(crate) fn from_record<T: DeserializeOwned>(plain: &[u8]) -> Result<T> {
    postcard::from_bytes(plain).map_err(|error| Error::corrupt(format_args!("its metadata is damaged: {error}")))
}
