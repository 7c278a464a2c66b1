//! Plans and runs rounds of merges: those that are due after an add, or all that are possible.

use std::ops::Range;
use std::sync::Arc;

use tatami_runtime::Result;

use crate::format::data_file::DataFile;
use crate::format::log::Operation;
use crate::format::tiers::{self, FileSize};
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;

/// Merged files may be due again, and races may spoil a plan. This ends the work while others keep adding.
/// A rule of thumb.
const MAX_ROUNDS: usize = 8;

/// What merging did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Merged {
    /// The latest version.
    pub version: u64,
    /// How many merges were committed.
    pub merges: usize,
    /// How many data files there were.
    pub files_before: usize,
    /// How many there are.
    pub files_after: usize,
}

impl Collection {
    /// Merges into as few files as can be, and drops every deleted row.
    pub fn compact(&self) -> Result<Merged> {
        self.snapshot(None)?.merge_by(tiers::thorough)
    }
}

impl Snapshot {
    /// Merges files wherever a tier has too many. It follows each add.
    pub fn merge_due(&self) -> Result<Merged> {
        self.merge_by(tiers::due)
    }

    fn merge_by(&self, plan: fn(&[FileSize]) -> Vec<Range<usize>>) -> Result<Merged> {
        self.check_writable()?;
        let mut latest = self.finish_purge()?.0;
        let mut merges = 0;
        for _ in 0..MAX_ROUNDS {
            let size = |file: &Arc<DataFile>| FileSize {
                live_bytes: file.live_bytes(),
                live_rows: file.live_rows(),
                deleted_rows: file.deleted_rows(),
            };
            let planned = plan(&latest.data_files().iter().map(size).collect::<Vec<_>>());
            if planned.is_empty() {
                break;
            }
            let done;
            (latest, done) = latest.merge(&planned, Operation::Merge)?;
            merges += done;
        }
        let files_before = self.data_files().len();
        let files_after = latest.data_files().len();
        Ok(Merged { version: latest.version(), merges, files_before, files_after })
    }
}
