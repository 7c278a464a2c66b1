//! Hashes of text or bytes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray, UInt64Array};
use md5::{Digest, Md5};
use ring::digest::{SHA256, digest};
use tatami_runtime::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::column::bytes;

/// MD5, in lower-case hexadecimal.
pub fn md5(values: &dyn Array) -> Result<ArrayRef> {
    let digests = bytes(values)?.map(|value| Some(hex::encode(Md5::digest(value?))));
    Ok(Arc::new(StringArray::from_iter(digests)))
}

/// SHA-256, in lower-case hexadecimal.
pub fn sha256(values: &dyn Array) -> Result<ArrayRef> {
    let digests = bytes(values)?.map(|value| Some(hex::encode(digest(&SHA256, value?))));
    Ok(Arc::new(StringArray::from_iter(digests)))
}

/// The 64 bits of XXH3, each under its row's seed.
pub fn hash(values: &dyn Array, seeds: &UInt64Array) -> Result<ArrayRef> {
    let hashes = bytes(values)?.zip(seeds).map(|(value, seed)| Some(xxh3_64_with_seed(value?, seed?)));
    Ok(Arc::new(UInt64Array::from_iter(hashes)))
}
