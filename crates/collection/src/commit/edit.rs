//! The next version, while it is being put together.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use roaring::RoaringBitmap;
use tatami_runtime::Result;

use crate::format::bitmap::StoredBitmap;
use crate::format::columns::Promotion;
use crate::format::data_file::{DataFile, Deletions};
use crate::format::key_segment::KeySegment;
use crate::format::ledger::{self, LedgerSegment};
use crate::format::state::TableState;
use crate::format::tagged::{TaggedTable, TaggedVersion};
use crate::format::tiers::{SMALL_SEGMENT, take_crowded};
use crate::read::snapshot::Snapshot;
use crate::store::draft::Draft;
use crate::store::object::{ObjectId, ObjectKind};

/// One attempt at a commit. It starts as a copy of the latest version.
pub(crate) struct Edit<'a> {
    pub base: &'a Snapshot,
    /// Objects written through this go if the attempt fails.
    pub draft: Draft,
    pub state: TableState,
    pub files: Vec<Arc<DataFile>>,
    /// For the log.
    pub added_rows: u64,
    pub parts: Vec<ObjectId>,
    pub condemned: Vec<ObjectId>,
    /// The objects of the tagged tables that this edit stores.
    pub tagged_objects: Vec<ObjectId>,
    /// For each file that this edit deletes from, all its deleted rows, earlier ones included.
    deleted: BTreeMap<ObjectId, RoaringBitmap>,
}

impl<'a> Edit<'a> {
    pub fn new(base: &'a Snapshot) -> Self {
        Self {
            base,
            draft: base.draft(),
            state: base.state().clone(),
            files: base.data_files().to_vec(),
            added_rows: 0,
            parts: Vec::new(),
            condemned: Vec::new(),
            tagged_objects: Vec::new(),
            deleted: BTreeMap::new(),
        }
    }

    /// The number that the new version will have.
    pub fn version(&self) -> u64 {
        self.base.version() + 1
    }

    /// Deletes rows of the files at some indexes, and counts those that were live.
    pub fn delete<'r>(&mut self, rows: impl IntoIterator<Item = (usize, &'r RoaringBitmap)>) -> Result<u64> {
        let collection = self.base.collection();
        let rows = rows.into_iter().filter(|(_, rows)| !rows.is_empty());
        let rows: Vec<_> = rows.map(|(index, rows)| (&self.files[index], rows)).collect();
        let unread = rows.iter().filter(|(file, _)| file.deleted.is_some() && !self.deleted.contains_key(&file.id()));
        let read =
            collection.io_resources().map(unread, |(file, _)| Ok((file.id(), file.load_deleted(collection)?)))?;
        self.deleted.extend(read);
        let mut newly_deleted = 0;
        for (file, rows) in rows {
            let deleted = self.deleted.entry(file.id()).or_default();
            let before = deleted.len();
            *deleted |= rows;
            newly_deleted += deleted.len() - before;
        }
        Ok(newly_deleted)
    }

    /// Like [`Edit::delete`], for files by their names. Those that it no longer has are passed over.
    pub fn delete_by_id<'r>(
        &mut self,
        rows: impl IntoIterator<Item = (&'r ObjectId, &'r RoaringBitmap)>,
    ) -> Result<u64> {
        let indexes: HashMap<ObjectId, usize> = self.files.iter().map(|file| file.id()).zip(0..).collect();
        self.delete(rows.into_iter().filter_map(|(id, rows)| Some((*indexes.get(id)?, rows))))
    }

    /// The table as it stands, with the deletions that have been stored.
    pub fn table(&self) -> Snapshot {
        self.base.variant(self.state.clone(), self.files.clone())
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
        let mut records = self.draft.records(ObjectKind::Deleted)?;
        for (file, rows) in changed {
            Arc::make_mut(file).deleted =
                Some(Deletions { count: rows.len(), bitmap: records.push(&StoredBitmap(rows))? });
        }
        records.commit()
    }

    /// Makes `edited` the table of its tagged version. `is_revised` says that a purge has changed it.
    pub fn store_tagged(&mut self, mut edited: Edit<'_>, is_revised: bool) -> Result<()> {
        edited.store_deletions()?;
        let Edit { base, draft, mut state, files, .. } = edited;
        self.draft.adopt(draft);
        state.extensions.tags = Default::default();
        state.purging = None;
        if is_revised {
            // Extensions of a later tatami might hold the purged values.
            state.extensions.unknown.clear();
        }
        let table = TaggedTable { state, files };
        self.tagged_objects.extend(table.objects());
        let tagged = TaggedVersion {
            table: self.draft.record(ObjectKind::Checkpoint, &table)?,
            revised: if is_revised { self.version() } else { base.head().revised },
            tainted: table.files.iter().any(|file| file.tainted),
        };
        self.state.extensions.tags.versions.insert(base.version(), tagged);
        Ok(())
    }

    /// Reads each promoted column, deleted rows too, to see that the wider type holds all its values. `new` are the
    /// files with the values that it was promoted for.
    pub fn check_promotions(&self, mut promotions: Vec<Promotion>, new: Range<usize>) -> Result<()> {
        promotions.sort_by(|a, b| (&a.column, b.is_of_earlier_files).cmp(&(&b.column, a.is_of_earlier_files)));
        promotions.dedup_by(|a, b| a.column == b.column);
        for promotion in promotions {
            let table = self.base.variant(self.state.clone(), Vec::new());
            let files = if promotion.is_of_earlier_files { &self.files } else { &self.files[new.clone()] };
            let whole: Vec<_> = files.iter().map(|file| file.whole()).collect();
            let dataset = table.dataset_of(&whole, &table.collection().resources);
            for batch in dataset.scan().columns([&promotion.column]).batches()? {
                batch.map_err(|error| promotion.explain(error, &self.base.fixed_columns()))?;
            }
        }
        Ok(())
    }

    /// Merges crowded segments of the key index and the ledger.
    ///
    /// Call it before adding a segment. Then all racing writers have the same merge to do, and none keeps losing
    /// because its own segment gave it more work.
    pub fn merge_segments(&mut self) -> Result<()> {
        let rows: u64 = self.files.iter().map(|file| u64::from(file.rows)).sum();
        let entries = self.state.keys.iter().fold(0, |sum, segment| segment.entries.saturating_add(sum));
        // Entries outlive their files. Once about half are such, all segments are merged to drop them.
        let is_stale = entries > 2 * rows + SMALL_SEGMENT;
        let keys = if is_stale {
            std::mem::take(&mut self.state.keys)
        } else {
            take_crowded(&mut self.state.keys, |segment| segment.entries)
        };
        self.add_merged_keys(&keys)?;
        let crowded = take_crowded(&mut self.state.ledger, |segment| segment.entries);
        if !crowded.is_empty() {
            let merged = ledger::read(self.base.collection(), &crowded, None)?;
            self.state.ledger.push(LedgerSegment::write(&self.draft, &merged)?);
        }
        Ok(())
    }

    pub fn add_merged_keys(&mut self, segments: &[KeySegment]) -> Result<()> {
        if !segments.is_empty() {
            self.state.keys.push(KeySegment::merge(&self.draft, segments, Vec::new(), &self.files)?);
        }
        Ok(())
    }
}

/// Positions in files, by each file's name.
pub(crate) type RowsById = HashMap<ObjectId, RoaringBitmap>;
