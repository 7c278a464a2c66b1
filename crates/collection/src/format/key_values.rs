//! Puts keys of any type in a form that can be hashed and compared.

use arrow::array::ArrayRef;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use tatami_expr::Keys;
use tatami_runtime::Result;

/// Stands for a key of any length. It is cryptographic, since keys may come from anyone.
pub(crate) type KeyDigest = (u64, u64);

pub(crate) fn digest(keys: &Keys, row: usize) -> KeyDigest {
    let hash = blake3::hash(keys.get(row).unwrap_or_default());
    let word = |index: usize| u64::from_le_bytes(hash.as_bytes().as_chunks().0[index]);
    (word(0), word(1))
}

/// The same values with no dictionary or shared buffers, so that each row has its hash.
pub(crate) fn plain(keys: &ArrayRef) -> Result<ArrayRef> {
    match keys.data_type() {
        DataType::Dictionary(_, values) => plain(&cast(keys, values)?),
        DataType::Utf8View => Ok(cast(keys, &DataType::LargeUtf8)?),
        DataType::BinaryView => Ok(cast(keys, &DataType::LargeBinary)?),
        _ => Ok(keys.clone()),
    }
}
