//! A manifest's entry for one data file.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use roaring::{MultiOps, RoaringBitmap};
use serde::{Deserialize, Serialize};
use tatami_expr::Bounds;
use tatami_file::Reader;
use tatami_runtime::{Error, Result};

use crate::format::bitmap::StoredBitmap;
use crate::format::bounds::{PackedBounds, as_bytes, pack_bounds};
use crate::format::extensions::FileExtensions;
use crate::format::history::{ColumnHistory, Fate};
use crate::format::origins::Origins;
use crate::format::parts::Parts;
use crate::format::slot::FileSlot;
use crate::format::time::now;
use crate::store::collection::Collection;
use crate::store::object::{ObjectId, ObjectRef};
use crate::store::record::decode;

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
    pub extensions: FileExtensions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Deletions {
    pub count: u64,
    pub bitmap: ObjectRef,
}

impl DataFile {
    /// Describes a file that was just written, with the names that columns had at `epoch`.
    pub fn new(stored: ObjectRef, reader: &Reader, key: Option<&str>, epoch: usize) -> Result<Self> {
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
            extensions: FileExtensions { parts: Parts { epoch, ..Parts::default() }, unknown: Vec::new() },
        })
    }

    pub fn id(&self) -> ObjectId {
        self.stored.id
    }

    pub fn parts(&self) -> &Parts {
        &self.extensions.parts
    }

    pub fn parts_mut(self: &mut Arc<Self>) -> &mut Parts {
        &mut Arc::make_mut(self).extensions.parts
    }

    /// The main file, and then those of its parts.
    pub fn stored_files(&self) -> impl Iterator<Item = &ObjectRef> {
        std::iter::once(&self.stored).chain(self.parts().files())
    }

    /// The main file, and then those of its column parts.
    pub fn column_files(&self) -> impl Iterator<Item = &ObjectRef> {
        self.stored_files().take(1 + self.parts().columns.len())
    }

    /// The size of the main file and its column parts. An index part only takes the place of one in the main file.
    pub fn bytes(&self) -> u64 {
        self.column_files().fold(0, |sum, stored| stored.length.saturating_add(sum))
    }

    /// The object that gives `column` its values.
    pub fn holder_of(&self, column: &str, history: &ColumnHistory) -> ObjectId {
        self.parts().holder_of(column, history).map_or(self.id(), |part| part.stored.id)
    }

    /// Whether one of its objects may have a column called `written`, as far as its entry tells.
    pub fn may_store(&self, object: ObjectId, written: &str) -> bool {
        let bounds: Option<PackedBounds<'_>> = decode(&self.bounds).ok().filter(|_| object == self.id());
        bounds.is_none_or(|(is_complete, listed)| !is_complete || listed.iter().any(|(name, _)| *name == written))
    }

    /// Whether it may store values that no read sees, of a column called `column`: they were overwritten, or dropped.
    pub fn hides_values_of(&self, column: &str, history: &ColumnHistory) -> Result<bool> {
        let holder = self.holder_of(column, history);
        let is_hidden = |id: ObjectId, epoch: usize, written: &str| match history.fate(epoch, written) {
            Fate::Kept(name) => name == column && id != holder,
            Fate::Dropped(name) => name == column,
        };
        for part in &self.parts().columns {
            if part.names.iter().any(|written| is_hidden(part.stored.id, part.epoch, written)) {
                return Ok(true);
            }
        }
        let (is_complete, listed): PackedBounds<'_> = decode(&self.bounds)?;
        let has_values =
            |bounds: &[u8]| decode::<Bounds>(bounds).ok().is_none_or(|bounds| bounds.nulls() < bounds.rows());
        let mut names: Vec<&str> =
            listed.iter().filter(|(_, bounds)| has_values(bounds)).map(|(name, _)| *name).collect();
        if !is_complete {
            // Only a name that was changed can hide values, and the file may have any that its entry does not list.
            let is_unlisted = |name: &&str| listed.iter().all(|(other, _)| other != name);
            names.extend(history.unstable.iter().map(String::as_str).filter(is_unlisted));
        }
        Ok(names.into_iter().any(|written| is_hidden(self.id(), self.parts().epoch, written)))
    }

    pub fn deleted_rows(&self) -> u64 {
        self.deleted.map_or(0, |deleted| deleted.count)
    }

    pub fn live_rows(&self) -> u64 {
        u64::from(self.rows).saturating_sub(self.deleted_rows())
    }

    /// About how large it would be without its deleted rows.
    pub fn live_bytes(&self) -> u64 {
        (u128::from(self.bytes()) * u128::from(self.live_rows()) / u128::from(self.rows.max(1)))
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

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        let own = [Some(self.id()), self.deleted.map(|deleted| deleted.bitmap.id), self.origins.object()];
        own.into_iter().flatten().chain(self.parts().objects())
    }

    /// The positions of the rows that `paths` gave.
    pub fn rows_from(&self, paths: &BTreeSet<&str>, collection: &Collection) -> Result<RoaringBitmap> {
        let inputs = self.origins.load(collection, self.rows)?.into_iter();
        Ok(inputs.filter(|(path, _)| paths.contains(path.as_str())).map(|(_, rows)| rows).union())
    }
}
