//! Deletes the rows that pass a filter.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use roaring::RoaringBitmap;
use tatami_expr::Filter;
use tatami_runtime::{Error, Result};

use super::data_file::{DataFile, positions};
use super::edit::Edit;
use super::objects::Id;
use super::{Collection, Operation, Snapshot};

/// What a delete or a purge did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deleted {
    /// The first version without the rows.
    pub version: u64,
    /// How many live rows were deleted.
    pub rows: u64,
    /// Whether a purge found anything to erase, live or not, and so removed all earlier versions.
    pub purged: bool,
}

impl Collection {
    /// Deletes the rows that pass `filter`. Earlier versions keep them. If there are none, nothing is committed.
    pub fn delete(&self, filter: &Filter) -> Result<Deleted> {
        let mut matches = Matches::new(filter);
        let (snapshot, rows) = self
            .snapshot(None)?
            .transact(Operation::Delete, |edit| matches.delete(edit).map(|rows| (rows > 0).then_some(rows)))?;
        Ok(Deleted { version: snapshot.version(), rows: rows.unwrap_or(0), purged: false })
    }

    /// What a delete would do now.
    pub fn count(&self, filter: &Filter) -> Result<Deleted> {
        let snapshot = self.snapshot(None)?;
        let rows = snapshot.dataset(&self.resources).scan().filter(filter.clone()).count()?;
        Ok(Deleted { version: snapshot.version(), rows, purged: false })
    }
}

/// The rows that pass a filter, deleted already or not. After a lost race, only new files are read.
pub(super) struct Matches<'a> {
    filter: &'a Filter,
    by_file: HashMap<Id, RoaringBitmap>,
    has_run: bool,
}

impl<'a> Matches<'a> {
    pub fn new(filter: &'a Filter) -> Self {
        Self { filter, by_file: HashMap::new(), has_run: false }
    }

    pub fn any_in(&self, file: &DataFile) -> bool {
        self.by_file.get(&file.id()).is_some_and(|rows| !rows.is_empty())
    }

    /// Deletes them, and counts those that were live.
    pub fn delete(&mut self, edit: &mut Edit<'_>) -> Result<u64> {
        self.update(edit.base)?;
        let places = edit.files.iter().enumerate();
        edit.delete(places.filter_map(|(place, file)| Some((place, self.by_file.get(&file.id())?))).collect::<Vec<_>>())
    }

    /// Whether the filter names `_row` or `_file`, which mean something else in each version.
    pub fn is_positional(&self, snapshot: &Snapshot) -> bool {
        self.filter.columns().iter().any(|name| snapshot.schema().index_of(name).is_err())
    }

    fn update(&mut self, snapshot: &Snapshot) -> Result<()> {
        let files: Vec<Arc<DataFile>> = match (self.is_positional(snapshot), self.has_run) {
            (false, _) => snapshot
                .data_files()
                .iter()
                .filter(|file| !self.by_file.contains_key(&file.id()))
                .map(|file| file.whole())
                .collect(),
            (true, false) => snapshot.data_files().to_vec(),
            (true, true) => return self.check_unmoved(snapshot),
        };
        let dataset =
            snapshot.variant(snapshot.state().clone(), files.clone()).dataset(&snapshot.collection().resources);
        let passing = dataset.scan().filter(self.filter.clone()).passing()?;
        self.by_file.extend(files.iter().map(|file| file.id()).zip(passing.iter().map(positions)));
        self.has_run = true;
        Ok(())
    }

    fn check_unmoved(&self, snapshot: &Snapshot) -> Result<()> {
        let present: HashSet<Id> = snapshot.data_files().iter().map(|file| file.id()).collect();
        if self.by_file.iter().all(|(id, rows)| rows.is_empty() || present.contains(id)) {
            return Ok(());
        }
        Err(Error::input("another writer moved the rows that _row or _file named, and nothing was deleted")
            .at(&snapshot.collection().root)
            .with_hint("a key names a row in every version"))
    }
}
