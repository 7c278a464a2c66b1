//! A manifest's entry for one data file.

use std::sync::Arc;

use bytes::Bytes;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tatami_file::Reader;
use tatami_runtime::{Error, Result};

use crate::Collection;
use crate::bounds::pack_bounds;
use crate::history::now;
use crate::keys::Slot;
use crate::objects::{Id, Stored};
use crate::origins::Origins;
use crate::state::Extensions;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DataFile {
    pub stored: Stored,
    /// In milliseconds since 1970.
    pub created: i64,
    /// Deleted ones included.
    pub rows: u32,
    pub groups: u32,
    pub slot: Slot,
    /// Left packed, so that opening ten thousand files decodes none.
    #[serde(with = "as_bytes")]
    pub bounds: Bytes,
    pub deleted: Option<Deletions>,
    pub origins: Origins,
    /// A purge has yet to rewrite it.
    pub tainted: bool,
    pub extensions: Extensions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Deletions {
    pub count: u64,
    pub bitmap: Stored,
}

impl DataFile {
    /// Describes a file that was just written.
    pub fn new(stored: Stored, reader: &Reader, key: Option<&str>) -> Result<Self> {
        Ok(Self {
            stored,
            created: now(),
            rows: reader.rows().try_into().map_err(Error::internal)?,
            groups: reader.groups().try_into().map_err(Error::internal)?,
            slot: Slot::of(stored.id),
            bounds: pack_bounds(reader, key)?,
            deleted: None,
            origins: Origins::Unknown,
            tainted: false,
            extensions: Extensions::new(),
        })
    }

    pub fn id(&self) -> Id {
        self.stored.id
    }

    pub fn deleted_rows(&self) -> u64 {
        self.deleted.map_or(0, |deleted| deleted.count)
    }

    pub fn live_rows(&self) -> u64 {
        u64::from(self.rows).saturating_sub(self.deleted_rows())
    }

    /// About how large it would be without its deleted rows.
    pub fn live_bytes(&self) -> u64 {
        (u128::from(self.stored.length) * u128::from(self.live_rows()) / u128::from(self.rows.max(1)))
            .try_into()
            .unwrap_or(u64::MAX)
    }

    /// The same file with no row deleted, so that a scan's row numbers are positions in it.
    pub fn whole(&self) -> Arc<Self> {
        Self { deleted: None, ..self.clone() }.into()
    }

    pub fn load_deleted(&self, collection: &Collection) -> Result<RoaringBitmap> {
        let Some(Deletions { count, bitmap }) = self.deleted else { return Ok(RoaringBitmap::new()) };
        let Rows(rows) = collection.read_record(&bitmap)?;
        if rows.len() != count || rows.max() >= Some(self.rows) {
            return Err(Error::corrupt("its deleted rows are not those that the collection lists")
                .at(collection.locate(self.id())));
        }
        Ok(rows)
    }

    pub fn objects(&self) -> impl Iterator<Item = Id> + use<> {
        [Some(self.id()), self.deleted.map(|deleted| deleted.bitmap.id), self.origins.object()].into_iter().flatten()
    }
}

/// Positions in a file, stored in Roaring's portable format.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows(pub RoaringBitmap);

impl Serialize for Rows {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut rows, mut bytes) = (self.0.clone(), Vec::new());
        rows.optimize();
        rows.serialize_into(&mut bytes).map_err(serde::ser::Error::custom)?;
        serializer.serialize_bytes(&bytes)
    }
}

impl<'a> Deserialize<'a> for Rows {
    fn deserialize<D: serde::Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        RoaringBitmap::deserialize_from(<&[u8]>::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

mod as_bytes {
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Bytes, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Bytes::copy_from_slice)
    }
}
