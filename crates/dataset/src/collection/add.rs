//! Commits staged files: each input once, and each key once.

use std::collections::HashSet;

use tatami_runtime::{Error, Result};

use super::columns::Promotion;
use super::edit::Edit;
use super::keys::KeySegment;
use super::ledger::{self, Ledger, LedgerSegment, Taken};
use super::objects::{Draft, Id};
use super::origins::Inputs;
use super::upsert::Upsert;
use super::{Collection, Operation, Snapshot, Staged};

/// What an add did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Added {
    /// The version that holds the rows.
    pub version: u64,
    /// Whether a version was committed. None is, if every input was in already.
    pub committed: bool,
    /// The rows that it added.
    pub rows: u64,
    /// The earlier rows that those replaced: by their key, or because their input has changed.
    pub replaced_rows: u64,
    /// The inputs that it took.
    pub taken: Vec<String>,
    /// The inputs that were in already.
    pub skipped: Vec<String>,
}

impl Collection {
    /// Commits `parts` as one version, their rows in that order.
    pub fn add(&self, parts: &[Staged]) -> Result<Added> {
        let base = self.prepared()?;
        let staged: HashSet<Id> = parts.iter().flat_map(Staged::objects).collect();
        let (mut upsert, mut added) = (Upsert::default(), Added::default());
        let mut keys: Vec<KeySegment> = parts.iter().flat_map(|part| &part.keys).copied().collect();
        let draft = Draft::new(self, base.version());
        // Done once, outside the race.
        base.check_not_condemned(&staged)?;
        base.check_uncommitted(&staged)?;
        if keys.len() > 1 {
            keys = vec![KeySegment::merge(
                &draft,
                &keys,
                &parts.iter().flat_map(|part| part.files.clone()).collect::<Vec<_>>(),
            )?];
        }
        let outcome = base.transact(Operation::Add, |edit| {
            edit.base.check_not_condemned(&staged)?;
            edit.base.check_uncommitted(&staged)?;
            added = Added::default();
            let first_new = edit.append(parts, &mut added)?;
            let is_new = edit.files.len() > first_new || !added.taken.is_empty() || edit.base.settings().is_none();
            if parts.is_empty() || !is_new {
                return Ok(None);
            }
            edit.state.keys.extend(&keys);
            upsert.apply(edit, first_new, &added.skipped)?;
            Ok(Some(()))
        });
        let (snapshot, committed) = draft.settle(outcome)?;
        let needed: HashSet<Id> = snapshot.objects().collect();
        draft.adopt(
            staged.into_iter().chain(keys.iter().map(|segment| segment.stored.id)).filter(|id| !needed.contains(id)),
        );
        if committed.is_some() {
            (added.rows, added.replaced_rows) = (snapshot.commit().added_rows, snapshot.commit().removed_rows);
        }
        Ok(Added { version: snapshot.version(), committed: committed.is_some(), ..added })
    }

    pub(super) fn other_settings(&self) -> Error {
        Error::input("the collection's key, index or sort key is not the one that the new files are written with")
            .at(&self.root)
            .with_hint("another writer may have set it meanwhile; nothing was changed, so run the command again")
    }
}

impl Snapshot {
    fn check_uncommitted(&self, staged: &HashSet<Id>) -> Result<()> {
        match self.data_files().iter().find(|file| staged.contains(&file.id())) {
            Some(file) => {
                Err(Error::usage("this file has been committed already").at(self.collection().locate(file.id())))
            }
            None => Ok(()),
        }
    }
}

impl Edit<'_> {
    /// Appends the files, less the rows of inputs that are in already. Returns the place of the first.
    fn append(&mut self, parts: &[Staged], added: &mut Added) -> Result<usize> {
        let (collection, version) = (self.base.collection(), self.version());
        let paths: Vec<&str> = parts.iter().flat_map(|part| &part.inputs).map(|input| input.path.as_str()).collect();
        let known = ledger::read(collection, &self.state.ledger, Some(&paths))?;
        let (mut taken, mut changed, old_files) = (Ledger::new(), Vec::new(), self.files.len());
        let mut promotions = Vec::new();
        self.merge_segments()?;
        for part in parts {
            if !self.state.settings.get_or_insert_with(|| part.settings.clone()).admits(&part.settings) {
                return Err(collection.other_settings());
            }
            for named in &part.schemas {
                promotions.extend(self.state.columns.widen(&named.schema, &named.input)?);
            }
            let mut skipped = Vec::new();
            for input in &part.inputs {
                let earlier = known.get(&input.path);
                // A racing writer may have read the input after us, and found it newer.
                let is_in = |earlier: &Taken| {
                    earlier.input.etag == input.etag
                        || (earlier.version > part.born && earlier.input.modified > input.modified)
                };
                if earlier.is_some_and(is_in) || taken.contains_key(&input.path) {
                    skipped.push(input.path.as_str());
                } else {
                    changed.extend(earlier.map(|_| input.path.as_str()));
                    taken.insert(input.path.clone(), Taken { version, input: input.clone() });
                    added.taken.push(input.path.clone());
                }
            }
            let first = self.files.len();
            self.files.extend_from_slice(&part.files);
            self.delete_inputs(&skipped, first..self.files.len())?;
            added.skipped.extend(skipped.into_iter().map(str::to_owned));
        }
        // From here on, what the new files hold is what their entries say.
        self.store_deletions()?;
        self.check_promotions(promotions, old_files)?;
        self.added_rows = self.files[old_files..].iter().map(|file| file.live_rows()).sum();
        self.delete_inputs(&changed, 0..old_files)?;
        if !taken.is_empty() {
            self.state.ledger.push(LedgerSegment::write(&self.draft, &taken)?);
        }
        Ok(old_files)
    }

    fn check_promotions(&self, mut promotions: Vec<Promotion>, first_new: usize) -> Result<()> {
        promotions.sort_by(|a, b| (&a.column, b.is_of_earlier_files).cmp(&(&b.column, a.is_of_earlier_files)));
        promotions.dedup_by(|a, b| a.column == b.column);
        promotions.iter().try_for_each(|promotion| {
            let table = self.base.variant(self.state.clone(), Vec::new());
            promotion.check(&table, &self.files[if promotion.is_of_earlier_files { 0 } else { first_new }..])
        })
    }

    fn delete_inputs(&mut self, paths: &[&str], places: std::ops::Range<usize>) -> Result<()> {
        let inputs = Inputs::new(paths);
        for place in places {
            let rows = inputs.rows_in(&self.files[place], self.base.collection())?;
            self.delete(place, &rows)?;
        }
        Ok(())
    }
}
