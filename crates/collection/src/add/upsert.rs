//! Leaves one copy of each key after an add, and no blocked row.
//!
//! Usually the last copy wins, and it is enough to find the rows whose key comes again. If there are any, and the
//! collection or the input has rules of its own, [`conflicts`](super::conflicts) decides among the copies.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use roaring::{MultiOps, RoaringBitmap};
use tatami_dataset::FindOptions;
use tatami_runtime::Result;

use crate::add::added::Added;
use crate::add::blocklist_filter::BlocklistFilter;
use crate::add::conflicts::{KeyConflicts, Resolution, revisit_filter};
use crate::add::staged::StagedFile;
use crate::commit::edit::{Edit, RowsById};
use crate::format::blocklist::Blocklist;
use crate::format::data_file::DataFile;
use crate::format::key_segment::{KeySegment, NewKeys};
use crate::format::settings::{Missing, Settings};
use crate::read::key_search::KeySearch;
use crate::read::snapshot::Snapshot;
use crate::rewrite::merge::rewrite;
use crate::store::draft::Draft;
use crate::store::object::ObjectId;

/// The work of one add. It is kept between attempts, so that a lost race repeats only what the winner has changed.
pub(crate) struct Upsert<'a> {
    staged: HashMap<ObjectId, &'a StagedFile>,
    /// Holds the files that are written again.
    draft: &'a Draft,
    assumptions: Option<Assumptions>,
    /// For each new file, its rows that are blocked.
    blocked: RowsById,
    /// Those that a rule blocks as they stand, but that may yet take over values.
    blocked_unless_filled: RowsById,
    /// For each file that was searched, its rows whose key comes again in a new file.
    repeated: RowsById,
    resolved: Option<ResolvedConflicts>,
    rewritten: HashMap<ObjectId, RewrittenFile>,
}

/// A resolution, with what it was made from. It holds for as long as that is the same.
struct ResolvedConflicts {
    /// The earlier rows that took part.
    earlier: RowsById,
    /// The earlier rows that were to go anyway.
    outgoing: RowsById,
    resolution: Resolution,
}

/// What the work that is kept between attempts depends on. If any of it changes, that work is done again.
#[derive(PartialEq)]
struct Assumptions {
    skipped_inputs: Vec<String>,
    blocklist: Blocklist,
    schema: SchemaRef,
    missing: Option<Missing>,
    newest: Option<String>,
    chunked: bool,
    embedded: BTreeMap<String, String>,
    /// They hold values that new rows may take over.
    column_parts: Vec<ObjectId>,
}

struct RewrittenFile {
    file: Arc<DataFile>,
    keys: Option<KeySegment>,
    /// The rows that a rule blocks, now that they have all their values.
    blocked: RoaringBitmap,
}

impl<'a> Upsert<'a> {
    pub fn new(files: impl Iterator<Item = &'a StagedFile>, draft: &'a Draft) -> Self {
        Self {
            staged: files.map(|staged| (staged.file.id(), staged)).collect(),
            draft,
            assumptions: None,
            blocked: RowsById::new(),
            blocked_unless_filled: RowsById::new(),
            repeated: RowsById::new(),
            resolved: None,
            rewritten: HashMap::new(),
        }
    }

    /// `edit` ends with the new files. `outgoing` are the earlier rows of inputs that are being replaced.
    pub fn apply(&mut self, edit: &mut Edit<'_>, outgoing: &RowsById, added: &mut Added) -> Result<()> {
        let settings = edit.state.settings.as_deref().cloned().unwrap_or_default();
        self.start(edit, &settings, &added.skipped);
        added.received_rows += self.new_rows(edit);

        added.blocked_rows += self.delete_blocked(edit, &settings)?;
        edit.store_deletions()?;

        if let Some(key) = &settings.key {
            let table = edit.table();
            self.find_repeated(&table, key)?;
            self.resolve_conflicts(&table, &settings, outgoing)?;
            let resolution = self.resolved.as_ref().map(|resolved| &resolved.resolution);
            let losers = resolution.map_or(&self.repeated, |resolution| &resolution.losers);
            let (new, earlier): (Vec<_>, Vec<_>) = losers.iter().partition(|(id, _)| self.staged.contains_key(id));
            added.replaced_rows = edit.delete_by_id(earlier)?;
            added.outdated_rows = resolution.map_or(0, |resolution| resolution.outdated_rows);
            added.repeated_rows = edit.delete_by_id(new)? - added.outdated_rows;
        }
        added.removed_rows = edit.delete_by_id(outgoing)?;
        edit.store_deletions()?;

        added.blocked_rows += self.rewrite_files(edit)?;
        Ok(())
    }

    fn start(&mut self, edit: &Edit<'_>, settings: &Settings, skipped_inputs: &[String]) {
        let column_parts = edit.files.iter().flat_map(|file| &file.parts().columns);
        let assumptions = Some(Assumptions {
            skipped_inputs: skipped_inputs.to_vec(),
            blocklist: edit.state.extensions.blocklist,
            schema: edit.state.columns.schema.clone(),
            missing: settings.missing,
            newest: settings.newest.clone(),
            chunked: settings.chunked,
            embedded: settings.embedded.clone(),
            column_parts: column_parts.map(|part| part.stored.id).collect(),
        });
        if self.assumptions != assumptions {
            *self = Self { assumptions, ..Self::new(self.staged.values().copied(), self.draft) };
        }
    }

    fn new_rows(&self, edit: &Edit<'_>) -> u64 {
        edit.files.iter().filter(|file| self.staged.contains_key(&file.id())).map(|file| file.live_rows()).sum()
    }

    /// Deletes the blocked rows that were not caught while the files were written, and counts them.
    fn delete_blocked(&mut self, edit: &mut Edit<'_>, settings: &Settings) -> Result<u64> {
        let blocklist = edit.state.extensions.blocklist;
        let is_unchecked = |file: &&Arc<DataFile>| {
            let staged = self.staged.get(&file.id());
            staged.is_some_and(|staged| staged.admitted_by != blocklist) && !self.blocked.contains_key(&file.id())
        };
        let unchecked: Vec<&Arc<DataFile>> = edit.files.iter().filter(is_unchecked).collect();
        if !blocklist.is_empty() && !unchecked.is_empty() {
            let table = edit.table();
            let mut filter = BlocklistFilter::of(&table)?;
            for file in unchecked {
                let mut rows = filter.blocked_by_key(&table, file)?;
                let mut doubtful = RoaringBitmap::new();
                for (columns, passing) in filter.blocked_by_rules(&table, file)? {
                    let lacking =
                        self.staged[&file.id()].rows_lacking(table.schema(), |index| columns.contains(&index));
                    doubtful |= &passing & &lacking;
                    rows |= passing - lacking;
                }
                doubtful -= &rows;
                // A null that is about to be filled must not block its row.
                let mut undecided = RoaringBitmap::new();
                if settings.missing == Some(Missing::Keep) {
                    undecided = self.earlier_copies_of(&table, file, &doubtful)?;
                }
                rows |= doubtful - &undecided;
                self.blocked_unless_filled.insert(file.id(), undecided);
                self.blocked.insert(file.id(), rows);
            }
        }
        edit.delete_by_id(&self.blocked)
    }

    /// Those of a new file's `rows` whose key is also that of an earlier file's live row.
    fn earlier_copies_of(&self, table: &Snapshot, file: &Arc<DataFile>, rows: &RoaringBitmap) -> Result<RoaringBitmap> {
        let mut found = RoaringBitmap::new();
        let Some(key) = table.key() else { return Ok(found) };
        let resources = &table.collection().resources;
        let earlier = table.data_files().iter().filter(|file| !self.staged.contains_key(&file.id()));
        let earlier = table.variant(table.state().clone(), earlier.cloned().collect()).dataset(resources);
        let mut positions = rows.iter();
        for keys in table.keys_at(file, rows, key)? {
            let keys = keys?;
            let missing = earlier.find(&keys, FindOptions::default())?.missing;
            let placed = (0..keys.len()).zip(&mut positions);
            found.extend(placed.filter(|(index, _)| missing.binary_search(index).is_err()).map(|(_, row)| row));
        }
        Ok(found)
    }

    /// Searches the files that have not been searched yet for the keys of the new files after them.
    fn find_repeated(&mut self, table: &Snapshot, key: &str) -> Result<()> {
        let files = table.data_files();
        let first_new = files.partition_point(|file| !self.staged.contains_key(&file.id()));
        let unsearched: HashSet<usize> =
            (0..files.len()).filter(|&index| !self.repeated.contains_key(&files[index].id())).collect();
        let Some(&oldest) = unsearched.iter().min() else { return Ok(()) };
        let mut search = KeySearch::new(table, key);
        for batch in table.keys_from(first_new.max(oldest + 1), key)? {
            let (keys, file_of_key) = batch?;
            search.push(&keys, |key, earlier| earlier < file_of_key[key] && unsearched.contains(&earlier))?;
        }
        let mut found = search.finish()?;
        for index in unsearched {
            let id = files[index].id();
            let mut rows = found.remove(&index).unwrap_or_default();
            if let Some(staged) = self.staged.get(&id) {
                rows |= &staged.repeats.rows.0;
            }
            self.repeated.insert(id, rows);
        }
        Ok(())
    }

    /// Decides among the copies of each key, unless the last one simply wins.
    fn resolve_conflicts(&mut self, table: &Snapshot, settings: &Settings, outgoing: &RowsById) -> Result<()> {
        let may_lose_values = settings.missing != Some(Missing::Null)
            && self.staged.values().any(|staged| !staged.rows_lacking(table.schema(), |_| true).is_empty());
        let has_rules = may_lose_values
            || settings.newest.is_some()
            || settings.chunked
            || revisit_filter(table.schema()).is_some()
            || self.blocked.values().any(|rows| !rows.is_empty());
        if !has_rules {
            return Ok(());
        }
        let mut earlier = RowsById::new();
        let mut has_new_copies = false;
        for file in table.data_files().iter().filter(|file| !self.repeated[&file.id()].is_empty()) {
            if self.staged.contains_key(&file.id()) {
                has_new_copies = true;
            } else {
                earlier.insert(file.id(), &self.repeated[&file.id()] - file.load_deleted(table.collection())?);
            }
        }
        if self.resolved.as_ref().is_some_and(|resolved| resolved.earlier == earlier && resolved.outgoing == *outgoing)
        {
            return Ok(());
        }
        self.rewritten.clear();
        self.resolved = None;
        if has_new_copies || earlier.values().any(|rows| !rows.is_empty()) {
            let conflicts = KeyConflicts { table, settings, staged: &self.staged, earlier: &earlier, outgoing };
            let resolution = conflicts.resolve()?;
            self.resolved = Some(ResolvedConflicts { earlier, outgoing: outgoing.clone(), resolution });
        }
        Ok(())
    }

    /// Writes again each new file that holds a blocked row, or that takes over values. It counts the rows that turn out
    /// to be blocked once they have those values.
    fn rewrite_files(&mut self, edit: &mut Edit<'_>) -> Result<u64> {
        let table = edit.table();
        let resolution = self.resolved.as_ref().map(|resolved| &resolved.resolution);
        let mut blocked = self.blocked_unless_filled.clone();
        for file in &mut edit.files {
            let fill = resolution.and_then(|resolution| resolution.fill_of(file.id()));
            let holds_blocked = self.blocked.get(&file.id()).is_some_and(|rows| !rows.is_empty());
            if fill.is_none() && !holds_blocked {
                continue;
            }
            if !self.rewritten.contains_key(&file.id()) {
                let source = Arc::new(DataFile { tainted: holds_blocked, ..DataFile::clone(file) });
                let (new, keys) = rewrite(&table, source, fill.as_ref(), self.draft)?;
                let new = Arc::new(new);
                let keys = NewKeys::join(self.draft, &Vec::from_iter(&keys), std::slice::from_ref(&new))?;
                let blocked = BlocklistFilter::of(&table)?
                    .blocked_by_rules(&table, &new)?
                    .into_iter()
                    .map(|(_, rows)| rows)
                    .union();
                self.rewritten.insert(file.id(), RewrittenFile { file: new, keys, blocked });
            }
            let rewritten = &self.rewritten[&file.id()];
            *file = rewritten.file.clone();
            edit.state.keys.extend(rewritten.keys);
            blocked.insert(file.id(), rewritten.blocked.clone());
        }
        edit.delete_by_id(&blocked)
    }
}
