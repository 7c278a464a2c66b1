//! Which rows of a file an unfinished backfill has done.
//!
//! It lies in the file's entry, so it is committed with the values, and follows the rows when files are merged.

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tatami_runtime::Result;

use crate::format::bitmap::{StoredBitmap, span};
use crate::store::collection::Collection;
use crate::store::draft::Draft;
use crate::store::object::{ObjectId, ObjectKind, ObjectRef};

/// What tells one backfill from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct BackfillId {
    /// Of its name and its filter, which may hold users' data.
    pub hash: [u8; 16],
    /// The column that it writes, and then those that it reads. Any other change to one of them undoes its progress.
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub backfill: BackfillId,
    /// A record of the rows that are done; `None` if all are.
    pub some_rows: Option<ObjectRef>,
}

impl Progress {
    /// Notes that `done` are done, of so many `rows`.
    pub fn write(draft: &Draft, backfill: BackfillId, done: RoaringBitmap, rows: u32) -> Result<Self> {
        if done.len() == u64::from(rows) {
            return Ok(Self { backfill, some_rows: None });
        }
        Ok(Self { backfill, some_rows: Some(draft.record(ObjectKind::Origins, &StoredBitmap(done))?) })
    }

    /// The rows that are done, of so many `rows`.
    pub fn load(&self, collection: &Collection, rows: u32) -> Result<RoaringBitmap> {
        match &self.some_rows {
            Some(stored) => Ok(collection.read_record::<StoredBitmap>(stored)?.0 & span(0..rows)),
            None => Ok(span(0..rows)),
        }
    }

    pub fn object(&self) -> Option<ObjectId> {
        self.some_rows.map(|stored| stored.id)
    }
}
