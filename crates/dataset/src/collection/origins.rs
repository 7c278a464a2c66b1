//! Which input each row of a file came from, so that a changed input can replace its rows.
//!
//! This is kept beside the file, not in it, so that a `.tatami` input can be copied byte for byte.

use std::collections::{BTreeMap, HashSet};

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tatami_runtime::Result;
use tatami_storage::checksum;

use super::data_file::{DataFile, Rows};
use super::objects::{Draft, Id, Kind, Stored};
use super::{Collection, Snapshot};

/// Positions in a file, by the path of their input.
pub(super) type RowsByInput = BTreeMap<String, RoaringBitmap>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Origins {
    /// The rows came from a stream.
    Unknown,
    /// All came from this path.
    One(String),
    /// `tags` are the paths' checksums, which rule most files out unread.
    Many { tags: Vec<u32>, rows: Stored },
}

impl Origins {
    pub fn write(draft: &Draft, mut inputs: RowsByInput, rows: u32) -> Result<Self> {
        inputs.retain(|_, positions| !positions.is_empty());
        match inputs.first_key_value() {
            None => Ok(Self::Unknown),
            Some((path, positions)) if positions.len() == u64::from(rows) => Ok(Self::One(path.clone())),
            Some(_) => {
                let tags = inputs.keys().map(|path| checksum(path.as_bytes())).collect();
                let record: Vec<_> = inputs.into_iter().map(|(path, positions)| (path, Rows(positions))).collect();
                Ok(Self::Many { tags, rows: draft.record(Kind::Origins, &record)? })
            }
        }
    }

    pub fn load(&self, collection: &Collection, rows: u32) -> Result<RowsByInput> {
        Ok(match self {
            Self::Unknown => RowsByInput::new(),
            Self::One(path) => [(path.clone(), span(0..rows))].into(),
            Self::Many { rows, .. } => collection
                .read_record::<Vec<(String, Rows)>>(rows)?
                .into_iter()
                .map(|(path, rows)| (path, rows.0))
                .collect(),
        })
    }

    pub fn object(&self) -> Option<Id> {
        if let Self::Many { rows, .. } = self { Some(rows.id) } else { None }
    }
}

pub(super) fn span(range: std::ops::Range<u32>) -> RoaringBitmap {
    let mut rows = RoaringBitmap::new();
    rows.insert_range(range);
    rows
}

/// Some inputs, whose rows are looked for.
pub(super) struct Inputs<'a> {
    paths: HashSet<&'a str>,
    tags: HashSet<u32>,
}

impl<'a> Inputs<'a> {
    pub fn new(paths: &[&'a str]) -> Self {
        Self {
            paths: paths.iter().copied().collect(),
            tags: paths.iter().map(|path| checksum(path.as_bytes())).collect(),
        }
    }

    pub fn rows_in(&self, file: &DataFile, collection: &Collection) -> Result<RoaringBitmap> {
        let may_hold = match &file.origins {
            Origins::Unknown => false,
            Origins::One(path) => self.paths.contains(path.as_str()),
            Origins::Many { tags, .. } => !self.tags.is_empty() && tags.iter().any(|tag| self.tags.contains(tag)),
        };
        let inputs = if may_hold { file.origins.load(collection, file.rows)? } else { RowsByInput::new() };
        let ours = inputs.into_iter().filter(|(path, _)| self.paths.contains(path.as_str()));
        Ok(ours.fold(RoaringBitmap::new(), |all, (_, rows)| all | rows))
    }
}

impl Snapshot {
    /// For each file, the paths of the inputs that it holds live rows of.
    pub fn origins(&self) -> Result<Vec<Vec<String>>> {
        let collection = self.collection();
        collection.io_resources().map(self.data_files(), |file| {
            let (inputs, deleted) = (file.origins.load(collection, file.rows)?, file.load_deleted(collection)?);
            Ok(inputs.into_iter().filter(|(_, rows)| !rows.is_subset(&deleted)).map(|(path, _)| path).collect())
        })
    }
}
