//! Which input each row of a file came from, so that a changed input can replace its rows.
//!
//! This is kept beside the file, not in it, so that a `.tatami` input can be copied byte for byte.

use std::collections::{BTreeMap, BTreeSet};

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

use crate::format::bitmap::{StoredBitmap, span};
use crate::store::collection::Collection;
use crate::store::draft::Draft;
use crate::store::object::{ObjectId, ObjectKind, ObjectRef};

/// Positions in a file, by the path of their input.
pub(crate) type RowsByInput = BTreeMap<String, RoaringBitmap>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origins {
    /// The rows came from a stream.
    Unknown,
    /// All came from this path.
    One(String),
    /// The paths lie from `first` to `last`, which rules most files out unread.
    Many { first: String, last: String, rows: ObjectRef },
}

impl Origins {
    pub fn write(draft: &Draft, mut inputs: RowsByInput, rows: u32) -> Result<Self> {
        inputs.retain(|_, positions| !positions.is_empty());
        let (Some((first, positions)), Some((last, _))) = (inputs.first_key_value(), inputs.last_key_value()) else {
            return Ok(Self::Unknown);
        };
        if positions.len() == u64::from(rows) {
            return Ok(Self::One(first.clone()));
        }
        let first = first.clone();
        let last = last.clone();
        let record: Vec<_> = inputs.into_iter().map(|(path, positions)| (path, StoredBitmap(positions))).collect();
        Ok(Self::Many { first, last, rows: draft.record(ObjectKind::Origins, &record)? })
    }

    pub fn load(&self, collection: &Collection, rows: u32) -> Result<RowsByInput> {
        let stored = match self {
            Self::Unknown => return Ok(RowsByInput::new()),
            Self::One(path) => return Ok([(path.clone(), span(0..rows))].into()),
            Self::Many { rows, .. } => rows,
        };
        let check = |(path, StoredBitmap(positions))| match positions.max() < Some(rows) {
            true => Ok((path, positions)),
            false => Err(Error::corrupt("it names rows that its file lacks").at(collection.locate(stored.id))),
        };
        collection.read_record::<Vec<(String, StoredBitmap)>>(stored)?.into_iter().map(check).collect()
    }

    /// Whether any of `paths` may have given rows.
    pub fn may_be_among(&self, paths: &BTreeSet<&str>) -> bool {
        match self {
            Self::Unknown => false,
            Self::One(path) => paths.contains(path.as_str()),
            Self::Many { first, last, .. } => {
                paths.range(first.as_str()..).next().is_some_and(|path| *path <= last.as_str())
            }
        }
    }

    pub fn object(&self) -> Option<ObjectId> {
        if let Self::Many { rows, .. } = self { Some(rows.id) } else { None }
    }
}
