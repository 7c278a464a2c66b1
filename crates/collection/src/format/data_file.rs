//! A manifest's entry for one data file.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use roaring::{MultiOps, RoaringBitmap};
use serde::{Deserialize, Serialize};
use tatami_file::Reader;
use tatami_runtime::{Error, Result};

use crate::format::bitmap::StoredBitmap;
use crate::format::bounds::pack_bounds;
use crate::format::extensions::Extensions;
use crate::format::origins::Origins;
use crate::format::slot::FileSlot;
use crate::format::time::now;
use crate::store::collection::Collection;
use crate::store::object::{ObjectId, ObjectRef};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DataFile {
    pub stored: ObjectRef,
    /// In milliseconds since 1970.
    pub created: i64,
    /// Deleted ones included.
    pub rows: u32,
    pub groups: u32,
    pub slot: FileSlot,
    /// Left packed, so that opening ten thousand files decodes none.
    #[serde(with = "as_bytes")]
    pub bounds: Bytes,
    pub deleted: Option<Deletions>,
    pub origins: Origins,
    /// It holds purged rows, and the purge has yet to rewrite it.
    pub tainted: bool,
    pub extensions: Extensions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Deletions {
    pub count: u64,
    pub bitmap: ObjectRef,
}

impl DataFile {
    /// Describes a file that was just written.
    pub fn new(stored: ObjectRef, reader: &Reader, key: Option<&str>) -> Result<Self> {
        Ok(Self {
            stored,
            created: now(),
            rows: reader.rows().try_into().map_err(Error::internal)?,
            groups: reader.groups().try_into().map_err(Error::internal)?,
            slot: FileSlot::of(stored.id),
            bounds: pack_bounds(reader, key)?,
            deleted: None,
            origins: Origins::Unknown,
            tainted: false,
            extensions: Extensions::new(),
        })
    }

    pub fn id(&self) -> ObjectId {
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
        let StoredBitmap(rows) = collection.read_record(&bitmap)?;
        if rows.len() != count || rows.max() >= Some(self.rows) {
            return Err(Error::corrupt("its deleted rows are not those that the collection lists")
                .at(collection.locate(self.id())));
        }
        Ok(rows)
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> + use<> {
        [Some(self.id()), self.deleted.map(|deleted| deleted.bitmap.id), self.origins.object()].into_iter().flatten()
    }

    /// The positions of the rows that `paths` gave.
    pub fn rows_from(&self, paths: &BTreeSet<&str>, collection: &Collection) -> Result<RoaringBitmap> {
        let inputs = self.origins.load(collection, self.rows)?.into_iter();
        Ok(inputs.filter(|(path, _)| paths.contains(path.as_str())).map(|(_, rows)| rows).union())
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
