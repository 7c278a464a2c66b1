//! A collection's latest versions.

use serde::Serialize;

use super::figures::count;
use crate::Result;
use crate::collection::{Commit, Snapshot};

const VERSIONS: usize = 20;

/// The history of a collection.
#[derive(Clone, Debug, Serialize)]
pub struct CollectionReport {
    /// The version that is described.
    pub version: u64,
    /// The first version that can still be read.
    pub oldest_version: u64,
    /// The latest commits, newest first.
    pub versions: Vec<Commit>,
}

impl CollectionReport {
    pub(super) fn new(snapshot: &Snapshot) -> Result<Self> {
        let versions = snapshot.log().take(VERSIONS).collect::<Result<_>>()?;
        Ok(Self { version: snapshot.version(), oldest_version: snapshot.oldest_version(), versions })
    }

    /// Which versions can be read, in words.
    pub fn summary(&self) -> String {
        format!("--at reads versions {} to {}", self.oldest_version, self.version)
    }

    /// The commits as text: version, time, operation, rows added, rows removed, and then rows and files in all.
    pub fn lines(&self) -> impl Iterator<Item = [String; 7]> {
        self.versions.iter().map(|commit| {
            let [added, removed, rows, files] =
                [commit.added_rows, commit.removed_rows, commit.rows, commit.files].map(count);
            let time = commit.time.format("%Y-%m-%d %H:%M:%S").to_string();
            [commit.version.to_string(), time, commit.operation.to_string(), added, removed, rows, files]
        })
    }
}
