//! What a filter can learn of a file from the manifest alone.

use bytes::Bytes;
use tatami_file::Reader;
use tatami_runtime::Result;

use crate::store::record::encode;

/// The manifest has the bounds of this many columns, and of the keys. The others prune once the file is open.
/// A rule of thumb, which keeps the manifests of wide tables small.
const BOUNDED_COLUMNS: usize = 48;

/// Whether every column of the file is named, and each name with its encoded bounds, or with nothing.
pub(crate) type PackedBounds<'a> = (bool, Vec<(&'a str, &'a [u8])>);

pub(crate) fn pack_bounds(reader: &Reader, key: Option<&str>) -> Result<Bytes> {
    let fields = reader.schema().fields();
    let mut columns = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let is_key = reader.sort_key() == Some(index) || key == Some(field.name());
        if is_key || index < BOUNDED_COLUMNS {
            let bounds = if is_key || !reader.is_blob(index) { encode(&reader.bounds(index)?)? } else { Vec::new() };
            columns.push((field.name(), bounds));
        }
    }
    encode(&(columns.len() == fields.len(), columns)).map(Bytes::from)
}

pub(crate) mod as_bytes {
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Bytes, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Bytes::copy_from_slice)
    }
}
