//! Commits staged files: each input once, and each key once.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use tatami_runtime::{Error, Result};

use super::columns::Promotion;
use super::draft::Draft;
use super::edit::Edit;
use super::keys::NewKeys;
use super::ledger::{self, Ledger, LedgerSegment, Taken};
use super::objects::Id;
use super::upsert::Upsert;
use super::{Collection, KEY_VARIABLE, Operation, Snapshot, Staged};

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
        Ok(self.prepared()?.add(parts)?.1)
    }

    pub(super) fn other_settings(&self) -> Error {
        Error::input("the collection's key, index or sort key is not the one that the new files are written with")
            .at(&self.root)
            .with_hint("another writer may have set it meanwhile; nothing was changed, so run the command again")
    }
}

impl Snapshot {
    /// Like [`Collection::add`], for a caller that has read a version already. It also gives the latest version.
    pub fn add(&self, parts: &[Staged]) -> Result<(Self, Added)> {
        let staged: HashSet<Id> = parts.iter().flat_map(Staged::objects).collect();
        let firsts: Vec<Id> = parts.iter().filter_map(|part| Some(part.files.first()?.id())).collect();
        let (mut upsert, mut added, draft) = (Upsert::default(), Added::default(), Draft::new(self));
        let mut checked = firsts.iter().map(|id| id.born).min().unwrap_or(u64::MAX);
        let mut check = |latest: &Self| {
            latest.check_uncommitted(&firsts, checked)?;
            checked = checked.max(latest.version());
            latest.check_not_condemned(&staged)
        };
        check(self)?;
        let files: Vec<_> = parts.iter().flat_map(|part| part.files.clone()).collect();
        // Done once, outside the race.
        let keys = NewKeys::join(&draft, &parts.iter().flat_map(|part| &part.keys).collect::<Vec<_>>(), &files)?;
        let outcome = self.transact(Operation::Add, |edit| {
            check(edit.base)?;
            added = Added::default();
            let first_new = edit.append(parts, &mut added)?;
            let is_new = edit.files.len() > first_new || !added.taken.is_empty() || edit.base.settings().is_none();
            if parts.is_empty() || !is_new {
                return Ok(None);
            }
            edit.state.keys.extend(keys);
            edit.parts.clone_from(&firsts);
            upsert.apply(edit, first_new, &added.skipped)?;
            Ok(Some(()))
        });
        let (latest, committed) = draft.settle(outcome)?;
        let needed: HashSet<Id> = latest.objects().collect();
        self.collection().remove(staged.into_iter().filter(|id| !needed.contains(id)));
        if committed.is_some() {
            (added.rows, added.replaced_rows) = (latest.commit().added_rows, latest.commit().removed_rows);
        }
        let added = Added { version: latest.version(), committed: committed.is_some(), ..added };
        Ok((latest, added))
    }

    /// Fails if a version after `checked` took one of the parts that start with `firsts`, or if one is given twice.
    fn check_uncommitted(&self, firsts: &[Id], checked: u64) -> Result<()> {
        let (collection, ours) = (self.collection(), firsts.iter().collect::<HashSet<_>>());
        if ours.len() < firsts.len() {
            return Err(Error::usage("a staged part is given twice").at(&collection.root));
        }
        for manifest in collection.manifests((checked..self.version()).map(|version| version + 1)) {
            let entry = manifest?.entry;
            if entry.parts.iter().any(|id| ours.contains(id)) {
                let message = format!("these files have been committed already, as version {}", entry.commit.version);
                return Err(Error::usage(message).at(&collection.root));
            }
        }
        Ok(())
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
            if part.is_signed != collection.is_signed {
                return Err(Error::input(format_args!("only some of the table's writers have {KEY_VARIABLE}"))
                    .at(&collection.root));
            }
            for named in &part.schemas {
                promotions.extend(self.state.columns.widen(&named.schema, &named.input)?);
            }
            let mut skipped = Vec::new();
            for input in &part.inputs {
                let earlier = known.get(&input.path);
                // A racing writer may have read the input after us, and found it newer.
                let is_in = |earlier: &Taken| {
                    earlier.input.is_like(input)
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

    fn delete_inputs(&mut self, paths: &[&str], places: Range<usize>) -> Result<()> {
        let (collection, paths) = (self.base.collection(), paths.iter().copied().collect::<BTreeSet<_>>());
        let places = places.filter(|&place| self.files[place].origins.may_be_among(&paths));
        let found = collection
            .io_resources()
            .map(places, |place| Ok((place, self.files[place].rows_from(&paths, collection)?)))?;
        self.delete(found.iter().map(|(place, rows)| (*place, rows))).map(drop)
    }
}
