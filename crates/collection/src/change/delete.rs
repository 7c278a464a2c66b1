//! Deletes the rows that pass a filter.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use roaring::RoaringBitmap;
use tatami_dataset::{Dataset, IndexKind, KeyColumns, Projection};
use tatami_expr::{Filter, Stability};
use tatami_runtime::{Argument, Error, Result, message, option};

use crate::commit::edit::Edit;
use crate::format::data_file::DataFile;
use crate::format::history::ColumnChange;
use crate::format::log::Operation;
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;
use crate::store::object::ObjectId;

/// The rows to delete, purge or block.
#[derive(Clone, Debug)]
pub enum Target {
    /// Those that pass a filter.
    Where(Filter),
    /// Those with these keys, which may be given as text.
    Keys(ArrayRef),
}

impl From<&Filter> for Target {
    fn from(filter: &Filter) -> Self {
        Self::Where(filter.clone())
    }
}

impl Target {
    pub(crate) fn filter(&self, snapshot: &Snapshot) -> Result<Filter> {
        let keys = match self {
            Self::Where(filter) => {
                // Subqueries run now, under the job's resources and before anything changes.
                if filter.stability() != Stability::Immutable {
                    let scope = Projection::everything(snapshot.schema());
                    filter.bind_under(scope.schema(), &snapshot.collection().resources)?;
                }
                return Ok(filter.clone());
            }
            Self::Keys(keys) => keys,
        };
        let column = snapshot.settings().and_then(|settings| settings.lookup_column()).ok_or_else(|| {
            Error::usage("it has no key").at(snapshot.collection().location()).with_hint(message![
                option("where").set(Argument::escaped("COL IN (...)")),
                " chooses rows by any column"
            ])
        })?;
        let key = KeyColumns::new(snapshot.schema(), column)?;
        key.filter(&key.typed(keys)?)
    }
}

impl Snapshot {
    /// The stored columns that `filter` names.
    pub(crate) fn columns_named_by(&self, filter: &Filter) -> Vec<String> {
        let columns = filter.bind(Projection::everything(self.schema()).schema()).map(|bound| bound.columns());
        let fields = columns.into_iter().flatten().filter_map(|column| self.schema().fields().get(column));
        fields.map(|field| field.name().clone()).collect()
    }

    /// The same, and the indexed columns if it calls `match()`.
    pub(crate) fn columns_read_by(&self, filter: &Filter) -> Vec<String> {
        let mut columns = self.columns_named_by(filter);
        if let Some(index) =
            self.settings().and_then(|settings| settings.layout.index.as_ref()).filter(|_| filter.has_match())
        {
            columns.extend(
                index.columns(self.schema()).into_iter().map(|column| self.schema().field(column).name().clone()),
            );
        }
        columns
    }
}

/// What a delete, a purge or a block did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deleted {
    /// The first version without the rows.
    pub version: u64,
    /// How many live rows were deleted.
    pub rows: u64,
    /// Whether a purge found anything to erase, live or not, and so removed all earlier versions.
    pub purged: bool,
    /// How many keys are kept out from now on that were not before.
    pub blocked_keys: u64,
}

impl Collection {
    /// Deletes rows. Earlier versions keep them. If there are none, nothing is committed.
    pub fn delete(&self, target: impl Into<Target>) -> Result<Deleted> {
        let base = self.snapshot(None)?;
        let mut matches = MatchingRows::new(target.into().filter(&base)?);
        let (latest, rows) =
            base.transact(Operation::Delete, |edit| matches.delete(edit).map(|rows| (rows > 0).then_some(rows)))?;
        Ok(Deleted { version: latest.version(), rows: rows.unwrap_or(0), ..Deleted::default() })
    }

    /// Deletes the rows for which `choose` sets a bit. It is given the latest version, and again after a lost race.
    #[doc(hidden)]
    pub fn delete_chosen(&self, choose: &dyn Fn(&Dataset) -> Result<BooleanBuffer>) -> Result<Deleted> {
        let (latest, rows) = self.snapshot(None)?.transact(Operation::Delete, |edit| {
            let dataset = edit.base.dataset(&self.resources);
            let positions = dataset.scan().among(0, choose(&dataset)?).passing_positions()?;
            edit.delete(positions.iter().enumerate()).map(|rows| (rows > 0).then_some(rows))
        })?;
        Ok(Deleted { version: latest.version(), rows: rows.unwrap_or(0), ..Deleted::default() })
    }

    /// What a delete would do now.
    pub fn count(&self, target: impl Into<Target>) -> Result<Deleted> {
        let snapshot = self.snapshot(None)?;
        let rows = snapshot.dataset(&self.resources).scan().filter(target.into().filter(&snapshot)?).count()?;
        Ok(Deleted { version: snapshot.version(), rows, ..Deleted::default() })
    }
}

/// Whether the filter names `_row` or `_file`, which mean something else in each version.
pub(crate) fn is_positional(filter: &Filter, snapshot: &Snapshot) -> bool {
    filter.bind(snapshot.schema()).is_err()
}

/// The rows that pass a filter, deleted already or not. After a lost race, only new files are read.
pub(crate) struct MatchingRows {
    pub filter: Filter,
    by_file: HashMap<ObjectId, RoaringBitmap>,
    has_run: bool,
    /// The renames and drops, and each file's parts, as they were when its rows were tested.
    changes: Vec<ColumnChange>,
    parts: HashMap<ObjectId, Vec<ObjectId>>,
}

impl MatchingRows {
    pub fn new(filter: Filter) -> Self {
        Self { filter, by_file: HashMap::new(), has_run: false, changes: Vec::new(), parts: HashMap::new() }
    }

    /// Their positions in a file, if it has any.
    pub fn in_file(&self, file: &DataFile) -> Option<&RoaringBitmap> {
        self.by_file.get(&file.id()).filter(|rows| !rows.is_empty())
    }

    /// Deletes them, and counts those that were live.
    pub fn delete(&mut self, edit: &mut Edit<'_>) -> Result<u64> {
        self.update(edit.base)?;
        edit.delete_by_id(&self.by_file)
    }

    fn update(&mut self, snapshot: &Snapshot) -> Result<()> {
        if self.changes != snapshot.history().changes {
            self.changes.clone_from(&snapshot.history().changes);
            self.parts.clear();
        }
        let parts_of = |file: &DataFile| file.parts().files().map(|stored| stored.id).collect::<Vec<_>>();
        let is_untested = |file: &&Arc<DataFile>| self.parts.get(&file.id()) != Some(&parts_of(file));
        let files: Vec<Arc<DataFile>> = match (is_positional(&self.filter, snapshot), self.has_run) {
            (false, _) => snapshot.data_files().iter().filter(is_untested).map(|file| file.whole()).collect(),
            (true, false) => snapshot.data_files().to_vec(),
            (true, true) => {
                // A filter also fails to bind once another writer has renamed or dropped one of its columns.
                self.filter.bind(Projection::everything(snapshot.schema()).schema())?;
                return self.check_unmoved(snapshot);
            }
        };
        let dataset =
            snapshot.variant(snapshot.state().clone(), files.clone()).dataset(&snapshot.collection().resources);
        let passing = dataset.scan().filter(self.filter.clone()).passing_positions()?;
        self.by_file.extend(files.iter().map(|file| file.id()).zip(passing));
        self.parts.extend(files.iter().map(|file| (file.id(), parts_of(file))));
        self.has_run = true;
        Ok(())
    }

    fn check_unmoved(&self, snapshot: &Snapshot) -> Result<()> {
        let present: HashSet<ObjectId> = snapshot.data_files().iter().map(|file| file.id()).collect();
        if self.by_file.iter().all(|(id, rows)| rows.is_empty() || present.contains(id)) {
            return Ok(());
        }
        Err(Error::input("another writer moved the rows that _row or _file named, and nothing was deleted")
            .at(&snapshot.collection().root)
            .with_hint("a key names a row in every version"))
    }
}
