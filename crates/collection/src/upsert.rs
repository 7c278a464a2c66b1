//! Leaves one copy of each key after an add, and no blocked row.
//!
//! Usually the last copy wins, and it is enough to find the rows whose key comes again. If there are any, and the
//! collection or the input has rules of its own, [`contest`](crate::contest) decides among the copies.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use roaring::{MultiOps, RoaringBitmap};
use tatami_dataset::FindOptions;
use tatami_runtime::Result;

use crate::blocklist::Blocklist;
use crate::contest::{Contest, Outcome, revisit_filter};
use crate::data_file::DataFile;
use crate::draft::Draft;
use crate::edit::Edit;
use crate::gate::Gate;
use crate::key_search::KeySearch;
use crate::keys::{KeySegment, NewKeys};
use crate::merge::rewrite;
use crate::objects::Id;
use crate::stage::StagedFile;
use crate::{Added, Missing, Settings, Snapshot};

/// Positions in files, by each file's name.
pub(crate) type RowsById = HashMap<Id, RoaringBitmap>;

/// The work of one add. It is kept between attempts, so that a lost race repeats only what the winner has changed.
pub(crate) struct Upsert<'a> {
    staged: HashMap<Id, &'a StagedFile>,
    /// Holds the files that are written again.
    draft: &'a Draft,
    basis: Option<Basis>,
    /// For each new file, its rows that are blocked.
    blocked: RowsById,
    /// Those that a rule blocks as they stand, but that may yet take over values.
    blocked_unless_filled: RowsById,
    /// For each file that was searched, its rows whose key comes again in a new file.
    repeated: RowsById,
    /// The last contest: the earlier rows that took part, those of them that were to go anyway, and its outcome.
    contest: Option<(RowsById, RowsById, Outcome)>,
    rewritten: HashMap<Id, Rewritten>,
}

/// All that is known is forgotten when any of this changes.
#[derive(PartialEq)]
struct Basis {
    skipped_inputs: Vec<String>,
    blocklist: Blocklist,
    schema: SchemaRef,
    rules: (Option<Missing>, Option<String>, bool),
}

struct Rewritten {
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
            basis: None,
            blocked: RowsById::new(),
            blocked_unless_filled: RowsById::new(),
            repeated: RowsById::new(),
            contest: None,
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
            self.hold_contest(&table, &settings, outgoing)?;
            let outcome = self.contest.as_ref().map(|(_, _, outcome)| outcome);
            let losers = outcome.map_or(&self.repeated, |outcome| &outcome.losers);
            let (new, earlier): (Vec<_>, Vec<_>) = losers.iter().partition(|(id, _)| self.staged.contains_key(id));
            added.replaced_rows = edit.delete_by_id(earlier)?;
            added.outdated_rows = outcome.map_or(0, |outcome| outcome.outdated_rows);
            added.repeated_rows = edit.delete_by_id(new)? - added.outdated_rows;
        }
        added.removed_rows = edit.delete_by_id(outgoing)?;
        edit.store_deletions()?;

        added.blocked_rows += self.rewrite_files(edit)?;
        Ok(())
    }

    fn start(&mut self, edit: &Edit<'_>, settings: &Settings, skipped_inputs: &[String]) {
        let basis = Some(Basis {
            skipped_inputs: skipped_inputs.to_vec(),
            blocklist: edit.state.extensions.blocklist,
            schema: edit.state.columns.schema.clone(),
            rules: (settings.missing, settings.newest.clone(), settings.chunked),
        });
        if self.basis != basis {
            *self = Self { basis, ..Self::new(self.staged.values().copied(), self.draft) };
        }
    }

    fn new_rows(&self, edit: &Edit<'_>) -> u64 {
        edit.files.iter().filter(|file| self.staged.contains_key(&file.id())).map(|file| file.live_rows()).sum()
    }

    /// Deletes the blocked rows that were not caught while the files were written, and counts them.
    fn delete_blocked(&mut self, edit: &mut Edit<'_>, settings: &Settings) -> Result<u64> {
        let blocklist = edit.state.extensions.blocklist;
        let is_unjudged = |file: &&Arc<DataFile>| {
            let staged = self.staged.get(&file.id());
            staged.is_some_and(|staged| staged.admitted_by != blocklist) && !self.blocked.contains_key(&file.id())
        };
        let unjudged: Vec<&Arc<DataFile>> = edit.files.iter().filter(is_unjudged).collect();
        if !blocklist.is_empty() && !unjudged.is_empty() {
            let table = edit.table();
            let mut gate = Gate::of(&table)?;
            for file in unjudged {
                let mut rows = gate.blocked_by_key(&table, file)?;
                let mut doubtful = RoaringBitmap::new();
                for (columns, passing) in gate.blocked_by_rules(&table, file)? {
                    let lacking =
                        self.staged[&file.id()].rows_lacking(table.schema(), |place| columns.contains(&place));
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
            found.extend(placed.filter(|(place, _)| missing.binary_search(place).is_err()).map(|(_, row)| row));
        }
        Ok(found)
    }

    /// Searches the files that have not been searched yet for the keys of the new files after them.
    fn find_repeated(&mut self, table: &Snapshot, key: &str) -> Result<()> {
        let files = table.data_files();
        let first_new = files.partition_point(|file| !self.staged.contains_key(&file.id()));
        let unsearched: HashSet<usize> =
            (0..files.len()).filter(|&place| !self.repeated.contains_key(&files[place].id())).collect();
        let Some(&oldest) = unsearched.iter().min() else { return Ok(()) };
        let mut search = KeySearch::new(table, key);
        for batch in table.keys_from(first_new.max(oldest + 1), key)? {
            let (keys, places) = batch?;
            search.push(&keys, |key, earlier| earlier < places[key] && unsearched.contains(&earlier))?;
        }
        let mut found = search.finish()?;
        for place in unsearched {
            let id = files[place].id();
            let mut rows = found.remove(&place).unwrap_or_default();
            if let Some(staged) = self.staged.get(&id) {
                rows |= &staged.repeats.rows.0;
            }
            self.repeated.insert(id, rows);
        }
        Ok(())
    }

    /// Decides among the copies of each key, unless the last one simply wins.
    fn hold_contest(&mut self, table: &Snapshot, settings: &Settings, outgoing: &RowsById) -> Result<()> {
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
        if self.contest.as_ref().is_some_and(|(rows, going, _)| *rows == earlier && going == outgoing) {
            return Ok(());
        }
        self.rewritten.clear();
        self.contest = None;
        if has_new_copies || earlier.values().any(|rows| !rows.is_empty()) {
            let contest = Contest { table, settings, staged: &self.staged, earlier: &earlier, outgoing };
            let outcome = contest.decide()?;
            self.contest = Some((earlier, outgoing.clone(), outcome));
        }
        Ok(())
    }

    /// Writes again each new file that holds a blocked row, or that takes over values. It counts the rows that turn out
    /// to be blocked once they have those values.
    fn rewrite_files(&mut self, edit: &mut Edit<'_>) -> Result<u64> {
        let table = edit.table();
        let outcome = self.contest.as_ref().map(|(_, _, outcome)| outcome);
        let mut blocked = self.blocked_unless_filled.clone();
        for file in &mut edit.files {
            let fill = outcome.and_then(|outcome| outcome.fill_of(file.id()));
            let holds_blocked = self.blocked.get(&file.id()).is_some_and(|rows| !rows.is_empty());
            if fill.is_none() && !holds_blocked {
                continue;
            }
            if !self.rewritten.contains_key(&file.id()) {
                let source = Arc::new(DataFile { tainted: holds_blocked, ..DataFile::clone(file) });
                let (new, keys) = rewrite(&table, source, fill.as_ref(), self.draft)?;
                let new = Arc::new(new);
                let keys = NewKeys::join(self.draft, &Vec::from_iter(&keys), std::slice::from_ref(&new))?;
                let blocked =
                    Gate::of(&table)?.blocked_by_rules(&table, &new)?.into_iter().map(|(_, rows)| rows).union();
                self.rewritten.insert(file.id(), Rewritten { file: new, keys, blocked });
            }
            let rewritten = &self.rewritten[&file.id()];
            *file = rewritten.file.clone();
            edit.state.keys.extend(rewritten.keys);
            blocked.insert(file.id(), rewritten.blocked.clone());
        }
        edit.delete_by_id(&blocked)
    }
}
