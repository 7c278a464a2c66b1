//! A version's entry in the log, which stays after the version has expired.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::store::object::ObjectId;

/// What a commit did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "named after the commands")]
pub enum Operation {
    #[default]
    Add,
    Delete,
    Purge,
    Merge,
    Index,
    Restore,
    Vacuum,
    Define,
    Block,
    Unblock,
    /// The command `merge`. [`Operation::Merge`] is that of files.
    #[serde(rename = "merge-columns")]
    MergeColumns,
    Set,
    Rename,
    Drop,
    Tag,
    /// One that only a later tatami knows.
    #[serde(other)]
    Other,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MergeColumns => f.pad("merge-columns"),
            _ => f.pad(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// A line of the log. It outlives a purge, so it holds no filter, key or other text of the user's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    /// The version that it made.
    pub version: u64,
    /// When.
    pub time: DateTime<Utc>,
    /// What it did.
    pub operation: Operation,
    /// The live rows afterwards.
    pub rows: u64,
    /// The data files afterwards.
    pub files: u64,
    /// The rows that it added.
    pub added_rows: u64,
    /// The rows that it deleted or replaced.
    pub removed_rows: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LogEntry {
    pub commit: Commit,
    /// Tells a writer's own commit from another's with the same content.
    pub nonce: u64,
    /// `DB/TABLE`, if the manifest is signed.
    pub signed_as: Option<String>,
    /// The first file of each staged part that it took, so that none is committed again.
    pub parts: Vec<ObjectId>,
    /// The objects that this commit condemns. No later one may point at them.
    pub condemned: Vec<ObjectId>,
    /// The latest earlier version that condemned any, or 0.
    pub previous_vacuum: u64,
}
