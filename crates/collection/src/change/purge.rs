//! A takedown: deletes rows, then removes every byte that they left.
//!
//! The first commit deletes the rows and taints their files. All that follows needs only the taints, not the filter, so
//! any later writer can finish a purge that was interrupted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tatami_expr::{Filter, Stability};
use tatami_runtime::{Error, Result};

use crate::change::copies::Copies;
use crate::change::delete::{Deleted, MatchingRows, Target};
use crate::change::purge_marks::MarkEraser;
use crate::change::sweep::Vacuumed;
use crate::commit::edit::Edit;
use crate::format::data_file::DataFile;
use crate::format::log::Operation;
use crate::read::key_search::RowsByFile;
use crate::read::snapshot::Snapshot;
use crate::read::watch::note_purge;
use crate::rewrite::categories::Categories;
use crate::store::collection::Collection;
use crate::store::object::ObjectId;

impl Collection {
    /// Deletes rows, and erases them from every file, live or not. In a collection with a key it takes every copy of
    /// their keys, and blocks those. Unless no file holds such a row, every earlier version is removed, but for the tagged
    /// ones, which lose the rows too. The keys also go from the marks of duplicates.
    pub fn purge(&self, target: impl Into<Target>) -> Result<Deleted> {
        let target = target.into();
        let base = self.snapshot(None)?;
        let mut matches = MatchingRows::new(target.filter(&base)?);
        if matches.filter.stability() == Stability::Volatile {
            return Err(Error::usage("a purge cannot choose rows at random, since it must find their copies too")
                .with_hint("hash(key) % 100 = 0 chooses the same rows each time"));
        }
        let mut has_unused_categories = HashMap::new();
        let (latest, deleted) = base.transact(Operation::Purge, |edit| {
            let (rows, copies) = edit.delete_copies(&mut matches)?;
            let filter = &matches.filter;
            let is_in_files = edit.taint(edit.base, &copies.rows, filter, &mut has_unused_categories)?;
            let mut purged = is_in_files || copies.may_be_left_behind;
            let mut hashes = copies.key_hashes.clone();
            // A key that is named is kept out even if no row has had it yet.
            if let (Target::Keys(keys), Some(_)) = (&target, edit.base.key()) {
                hashes.extend(edit.base.hash_typed_keys(keys)?);
            }
            let blocked_keys = edit.block_keys(&hashes)?;
            edit.store_deletions()?;
            let mut marks = MarkEraser::new(edit, filter, &copies, &hashes)?;
            if let Some(marks) = &mut marks {
                purged |= marks.erase(edit, &copies.rows)?;
            }
            for tagged in &copies.tagged {
                let mut edited = Edit::new(&tagged.table);
                edited.delete(tagged.rows.iter().map(|(&index, rows)| (index, rows)))?;
                let mut is_revised = edited.taint(&tagged.renamed, &tagged.rows, filter, &mut has_unused_categories)?;
                if let Some(marks) = &mut marks {
                    is_revised |= marks.erase(&mut edited, &tagged.rows)?;
                }
                // A restore to that version must not let the keys in again.
                let blocks_more = tagged.table.key().is_some() && edited.block_keys(&hashes)? > 0;
                if is_revised || blocks_more {
                    edit.store_tagged(edited, is_revised)?;
                }
                purged |= is_revised;
            }
            if let Some(marks) = marks.filter(|_| !purged) {
                purged = marks.is_left_behind(edit.base)?;
            }
            if purged {
                edit.begin_purge();
            }
            // The latest version may block the keys already, while a tagged one did not.
            let has_changed_tags = edit.state.extensions.tags != edit.base.state().extensions.tags;
            let has_changed = purged || blocked_keys > 0 || has_changed_tags;
            Ok(has_changed.then_some(Deleted { rows, blocked_keys, ..Deleted::default() }))
        })?;
        note_purge();
        latest.finish_purge()?;
        Ok(Deleted { version: latest.version(), purged: latest.is_purging(), ..deleted.unwrap_or_default() })
    }

    /// How many live rows a purge would delete now.
    pub fn count_purge(&self, target: impl Into<Target>) -> Result<Deleted> {
        let base = self.snapshot(None)?;
        let (rows, _) = Edit::new(&base).delete_copies(&mut MatchingRows::new(target.into().filter(&base)?))?;
        Ok(Deleted { version: base.version(), rows, ..Deleted::default() })
    }
}

impl Edit<'_> {
    /// Deletes the matches and the other copies of their keys, and counts those that were live.
    fn delete_copies(&mut self, matches: &mut MatchingRows) -> Result<(u64, Copies)> {
        let matched = matches.delete(self)?;
        let copies = Copies::find(self.base, matches)?;
        let others = self.delete(copies.rows.iter().map(|(&index, rows)| (index, rows)))?;
        Ok((matched + others, copies))
    }

    /// Ends all earlier versions, and leaves the rest to [`Snapshot::finish_purge`].
    pub fn begin_purge(&mut self) {
        // Extensions of a later tatami might hold the purged values.
        self.state.extensions.unknown.clear();
        self.state.purging = Some(self.version());
        self.state.oldest = self.version();
    }

    /// Marks the files that hold one of the `copies`, or that may hold what no filter can see: overwritten values of a
    /// column that `filter` reads, or a category that none of their rows has. It says whether there are any. `table` is
    /// its base, with the names that the filter uses.
    fn taint(
        &mut self,
        table: &Snapshot,
        copies: &RowsByFile,
        filter: &Filter,
        has_unused: &mut HashMap<ObjectId, bool>,
    ) -> Result<bool> {
        let collection = self.base.collection();
        let mut columns = table.columns_read_by(filter);
        // A tagged version may lack a column that the filter names, and so not bind it.
        columns.extend(filter.columns().into_iter().map(str::to_owned));
        let mut holds_copy = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            let mut holds = copies.get(&index).is_some_and(|rows| !rows.is_empty());
            for column in columns.iter().filter(|&column| table.history().unstable.contains(column)) {
                holds |= file.hides_values_of(column, table.history())?;
            }
            holds_copy.push(holds);
        }
        let others = self.files.iter().zip(&holds_copy).filter(|(_, holds)| !**holds);
        let unread =
            others.flat_map(|(file, _)| file.column_files()).filter(|stored| !has_unused.contains_key(&stored.id));
        let read = collection.scanning().map(unread, |stored| {
            let dataset = collection.file_alone(collection.open_listed(stored)?, None)?;
            Ok((stored.id, Categories::of(&dataset)?.has_unused()))
        })?;
        has_unused.extend(read);
        let holds_unused = |file: &DataFile| file.column_files().any(|stored| has_unused[&stored.id]);
        let mut is_any = false;
        for (file, holds_copy) in self.files.iter_mut().zip(holds_copy) {
            if holds_copy || holds_unused(file) {
                Arc::make_mut(file).tainted = true;
                is_any = true;
            }
        }
        Ok(is_any)
    }
}

impl Snapshot {
    /// Finishes a purge, if one has begun, and gives the version after it.
    pub(crate) fn finish_purge(&self) -> Result<(Self, Vacuumed)> {
        let mut snapshot = self.clone();
        let mut freed = Vacuumed::default();
        while let Some(begun) = snapshot.state().purging {
            if snapshot.state().extensions.tags.versions.values().any(|tagged| tagged.tainted) {
                snapshot = snapshot.rewrite_tagged()?;
                continue;
            }
            let files = snapshot.data_files().iter().enumerate();
            let tainted: Vec<_> = files.filter(|(_, file)| file.tainted).map(|(index, _)| index..index + 1).collect();
            if !tainted.is_empty() {
                snapshot = snapshot.merge(&tainted, Operation::Purge)?.0;
                continue;
            }
            (snapshot, _) = snapshot.transact(Operation::Purge, |edit| {
                let segments = std::mem::take(&mut edit.state.keys);
                edit.add_merged_keys(&segments)?;
                Ok((!segments.is_empty()).then_some(()))
            })?;
            freed = snapshot.sweep(Duration::ZERO)?;
            // If another purge has begun since, its files may still be there.
            let is_ours = |purging: &mut u64| *purging == begun;
            (snapshot, _) = snapshot.transact(Operation::Purge, |edit| Ok(edit.state.purging.take_if(is_ours)))?;
            snapshot.forget_expired()?;
        }
        Ok((snapshot, freed))
    }
}
