//! What is known of the whole file, so that describing it takes no pass over its groups.

use serde::{Deserialize, Serialize};
use tatami_codec::Trial;
use tatami_expr::Bounds;
use tatami_storage::Block;

use super::ChunkEntry;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileSummary {
    pub columns: Vec<ColumnSummary>,
    pub groups: Vec<GroupSummary>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ColumnSummary {
    pub bounds: Bounds,
    pub raw_bytes: u64,
    /// Everything that the column takes in the row groups, the next two included.
    pub bytes: u64,
    pub blob_bytes: u64,
    pub bloom_bytes: u64,
    /// The encodings of all its chunks, and the trials of the first that has a value.
    pub notes: ChunkNotes,
}

/// The lengths of a group's three regions, and where its [`ChunkNotes`] are.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GroupSummary {
    pub page_bytes: u64,
    pub blob_bytes: u64,
    pub table_bytes: u64,
    pub notes: Block,
}

/// How a chunk was encoded, and why. No reader needs it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ChunkNotes {
    pub encodings: Vec<String>,
    pub trials: Vec<Trial>,
}

impl ColumnSummary {
    /// Takes in a chunk of `rows`.
    pub fn add(&mut self, entry: &ChunkEntry, rows: usize, notes: &ChunkNotes) {
        if self.bounds.nulls() == self.bounds.rows() {
            self.notes.trials.clone_from(&notes.trials);
        }
        for encoding in &notes.encodings {
            if !self.notes.encodings.contains(encoding) {
                self.notes.encodings.push(encoding.clone());
            }
        }
        entry.bounds.iter().take(1).for_each(|bounds| self.bounds.merge(bounds));
        let bloom_bytes = entry.bloom.map_or(0, |bloom| bloom.bytes(rows));
        let parts = [entry.data_bytes, bloom_bytes, entry.zones.length, entry.table.length, entry.shared.length];
        self.bytes = parts.into_iter().fold(self.bytes, u64::saturating_add);
        self.raw_bytes = self.raw_bytes.saturating_add(entry.raw_bytes);
        if entry.is_blob {
            // The shared piece is their vocabulary, if they have one.
            self.blob_bytes = self.blob_bytes.saturating_add(entry.data_bytes).saturating_add(entry.shared.length);
        }
        self.bloom_bytes = self.bloom_bytes.saturating_add(bloom_bytes);
    }
}
