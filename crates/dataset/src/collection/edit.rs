//! The next version, while it is being put together.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use roaring::RoaringBitmap;
use tatami_runtime::Result;

use super::data_file::{DataFile, Deletions, Rows};
use super::keys::KeySegment;
use super::ledger::{self, LedgerSegment};
use super::objects::{Draft, Id, Kind};
use super::state::State;
use super::{Snapshot, tiers};

/// One attempt at a commit. It starts as a copy of the latest version.
pub(super) struct Edit<'a> {
    pub base: &'a Snapshot,
    /// Objects written through this go if the attempt fails.
    pub draft: Draft,
    pub state: State,
    pub files: Vec<Arc<DataFile>>,
    /// For the log.
    pub added_rows: u64,
    pub condemned: Vec<Id>,
    /// All the deleted rows of the files that have lost more.
    deleted: BTreeMap<Id, RoaringBitmap>,
}

impl<'a> Edit<'a> {
    pub fn new(base: &'a Snapshot) -> Self {
        Self {
            base,
            draft: Draft::new(base.collection(), base.version()),
            state: base.state().clone(),
            files: base.data_files().to_vec(),
            added_rows: 0,
            condemned: Vec::new(),
            deleted: BTreeMap::new(),
        }
    }

    /// The number that the new version will have.
    pub fn version(&self) -> u64 {
        self.base.version() + 1
    }

    /// Deletes rows of the file at `place`, and counts those that were live.
    pub fn delete(&mut self, place: usize, rows: &RoaringBitmap) -> Result<u64> {
        if rows.is_empty() {
            return Ok(0);
        }
        let file = &self.files[place];
        let deleted = match self.deleted.entry(file.id()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(file.load_deleted(self.base.collection())?),
        };
        let before = deleted.len();
        *deleted |= rows;
        Ok(deleted.len() - before)
    }

    /// Writes the deletions so far as one object, and drops the files that have no row left.
    pub fn store_deletions(&mut self) -> Result<()> {
        let mut deleted = std::mem::take(&mut self.deleted);
        self.files.retain(|file| deleted.get(&file.id()).is_none_or(|rows| rows.len() < file.rows.into()));
        let changed = self.files.iter_mut().filter_map(|file| {
            deleted.remove(&file.id()).filter(|rows| rows.len() != file.deleted_rows()).map(|rows| (file, rows))
        });
        let changed: Vec<_> = changed.collect();
        if changed.is_empty() {
            return Ok(());
        }
        let mut records = self.draft.records(Kind::Deleted)?;
        for (file, rows) in changed {
            Arc::make_mut(file).deleted = Some(Deletions { count: rows.len(), bitmap: records.push(&Rows(rows))? });
        }
        records.commit()
    }

    /// Merges crowded segments of the key index and the ledger.
    ///
    /// It comes before a writer adds its own, so that every racing writer has the same work and none can be starved.
    pub fn merge_segments(&mut self) -> Result<()> {
        let rows: u64 = self.files.iter().map(|file| u64::from(file.rows)).sum();
        let is_stale =
            self.state.keys.iter().map(|segment| segment.entries).sum::<u64>() > 2 * rows + tiers::SMALL_SEGMENT;
        let keys = if is_stale {
            std::mem::take(&mut self.state.keys)
        } else {
            tiers::take_crowded(&mut self.state.keys, |segment| segment.entries)
        };
        self.add_merged_keys(&keys)?;
        let crowded = tiers::take_crowded(&mut self.state.ledger, |segment| segment.entries);
        if !crowded.is_empty() {
            let merged = ledger::read(self.base.collection(), &crowded, None)?;
            self.state.ledger.push(LedgerSegment::write(&self.draft, &merged)?);
        }
        Ok(())
    }

    pub fn add_merged_keys(&mut self, segments: &[KeySegment]) -> Result<()> {
        if !segments.is_empty() {
            self.state.keys.push(KeySegment::merge(&self.draft, segments, &self.files)?);
        }
        Ok(())
    }
}
