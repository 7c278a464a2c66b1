//! Sets of row positions, as they are stored.

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tatami_runtime::Result;

/// Positions in a file, stored in Roaring's portable format.
#[derive(Clone, Debug, Default)]
pub(crate) struct StoredBitmap(pub RoaringBitmap);

impl Serialize for StoredBitmap {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut rows = self.0.clone();
        let mut bytes = Vec::new();
        rows.optimize();
        rows.serialize_into(&mut bytes).map_err(serde::ser::Error::custom)?;
        serializer.serialize_bytes(&bytes)
    }
}

impl<'a> Deserialize<'a> for StoredBitmap {
    fn deserialize<D: serde::Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        RoaringBitmap::deserialize_from(<&[u8]>::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

pub(crate) fn span(range: std::ops::Range<u32>) -> RoaringBitmap {
    let mut rows = RoaringBitmap::new();
    rows.insert_range(range);
    rows
}
