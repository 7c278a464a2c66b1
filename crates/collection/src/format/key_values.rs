//! Puts keys of any type in a form that can be hashed and compared.

use arrow::array::{ArrayRef, RecordBatch};
use tatami_dataset::{Dataset, KeyColumns};
use tatami_expr::Keys;
use tatami_runtime::Result;

pub(crate) use tatami_dataset::comparable_keys as plain;

/// Stands for a key of any length. It is cryptographic, since keys may come from anyone.
pub(crate) type KeyDigest = (u64, u64);

pub(crate) fn digest(keys: &Keys, row: usize) -> KeyDigest {
    let bytes = digest_bytes(keys.get(row).unwrap_or_default());
    let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
    (word(0), word(1))
}

pub(crate) const DIGEST_BYTES: usize = 16;

/// The same digest, as bytes.
pub(crate) fn digest_bytes(bytes: &[u8]) -> [u8; DIGEST_BYTES] {
    blake3::hash(bytes).as_bytes().as_chunks().0[0]
}

/// The columns to read of `dataset` for the values of `key`.
pub(crate) fn key_names(dataset: &Dataset, key: &str) -> Result<Vec<String>> {
    Ok(KeyColumns::new(dataset.schema(), key)?.names())
}

/// The [plain] keys of a batch that has just [those columns](key_names).
pub(crate) fn keys_in(batch: &RecordBatch) -> Result<ArrayRef> {
    plain(&KeyColumns::join(batch.columns())?)
}

/// The [plain] keys of all the rows of `dataset`, in order.
pub(crate) fn scan_keys(dataset: &Dataset, key: &str) -> Result<impl Iterator<Item = Result<ArrayRef>> + use<>> {
    Ok(dataset.scan().columns(key_names(dataset, key)?).batches()?.map(|batch| keys_in(&batch?)))
}
