//! How much a request had to read.

use serde::Serialize;
use tatami_storage::IoStats;

use crate::Fragment;

/// The figures of `--stats`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Stats {
    /// Rows returned.
    pub rows: u64,
    /// Files that could not be ruled out.
    pub files_scanned: u64,
    /// Files in the dataset.
    pub files_total: u64,
    /// Row groups that could not be ruled out.
    pub groups_scanned: u64,
    /// Row groups in the dataset.
    pub groups_total: u64,
    /// Pages and blob frames decoded.
    pub pages_read: u64,
    /// Reads of storage.
    pub reads: u64,
    /// Bytes that those reads fetched.
    pub bytes_read: u64,
    /// Batches of reads, each of which waited for storage once.
    pub round_trips: u64,
}

impl Stats {
    /// All that has been read of `fragments`. Every open file counts as scanned.
    pub(crate) fn of_files(fragments: &[Fragment]) -> Self {
        let mut stats = Self { files_total: fragments.len() as u64, ..Self::default() };
        for fragment in fragments {
            stats.groups_total += fragment.groups() as u64;
            fragment.add_reads_to(&mut stats);
        }
        stats
    }

    pub(crate) fn plus(mut self, io: IoStats) -> Self {
        self.reads += io.reads;
        self.bytes_read += io.bytes_read;
        self.round_trips += io.round_trips;
        self
    }

    /// The same figures, with the reading counted in `total`.
    #[must_use]
    pub fn with_reads_of(self, total: Self) -> Self {
        let Self { pages_read, reads, bytes_read, round_trips, .. } = total;
        Self { pages_read, reads, bytes_read, round_trips, ..self }
    }

    /// The same figures, less the reading that `earlier` had counted.
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            pages_read: self.pages_read - earlier.pages_read,
            reads: self.reads - earlier.reads,
            bytes_read: self.bytes_read - earlier.bytes_read,
            round_trips: self.round_trips - earlier.round_trips,
            ..self
        }
    }
}
