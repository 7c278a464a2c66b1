//! Gives every file another index, as a part beside it, in one commit.

use std::collections::HashMap;
use std::sync::Arc;

use tatami_dataset::IndexKind;
use tatami_runtime::{Error, Place, Resources, Result};
use tatami_search::IndexSpec;
use tatami_vector::VectorSpec;

use crate::commit::edit::Edit;
use crate::commit::protocol::settle;
use crate::format::data_file::DataFile;
use crate::format::history::ColumnChange;
use crate::format::log::Operation;
use crate::format::parts::IndexPart;
use crate::format::settings::StoredSettings;
use crate::format::tiers;
use crate::read::snapshot::Snapshot;
use crate::rewrite::new_file::rename_row;
use crate::store::draft::Draft;
use crate::store::object::{ObjectId, ObjectKind};

impl Snapshot {
    pub(crate) fn reindex(&self, spec: &IndexSpec, resources: &Resources) -> Result<()> {
        self.add_index(spec, |settings| settings.set_index(spec), resources)
    }

    pub(crate) fn index_vectors(&self, spec: &VectorSpec, resources: &Resources) -> Result<()> {
        self.add_index(spec, |settings| settings.set_vector_index(spec), resources)
    }

    /// Files that others add meanwhile are indexed too.
    fn add_index(
        &self,
        kind: &dyn IndexKind,
        remember: impl Fn(&mut StoredSettings) -> Result<()>,
        resources: &Resources,
    ) -> Result<()> {
        let draft = self.draft();
        let mut indexes = NewIndexes::new(&draft, resources);
        let outcome = self.transact(Operation::Index, |edit| {
            kind.check(edit.base.schema())?;
            let Some(settings) = &mut edit.state.settings else { return Ok(None) };
            remember(settings)?;
            indexes.attach(edit, kind).map(Some)
        });
        settle(draft, outcome).map(drop)
    }

    /// An index's writer names a row by its position in `file`. Users know it by its `_row`.
    fn at_table_row(&self, error: Error, file: &DataFile) -> Error {
        rename_row(error, |position| {
            let deleted = file.load_deleted(self.collection()).ok()?;
            if deleted.contains(position) {
                return Some(vec![Place::other("a deleted row, which a compaction removes")]);
            }
            let earlier_files = self.data_files().iter().take_while(|other| other.id() != file.id());
            let first_row: u64 = earlier_files.map(|other| other.live_rows()).sum();
            Some(vec![Place::Row(first_row + u64::from(position) - deleted.rank(position))])
        })
    }

    /// Writes an index of one of its files, as a part.
    pub(crate) fn write_index(
        &self,
        file: &DataFile,
        kind: &dyn IndexKind,
        draft: &Draft,
        resources: &Resources,
    ) -> Result<IndexPart> {
        let dataset = self.dataset_of(&[file.whole()], resources);
        let (output, receipt) = draft.create(ObjectKind::Rows)?;
        dataset.write_index(&dataset.fragments()[0], kind, output).map_err(|error| self.at_table_row(error, file))?;
        Ok(IndexPart { stored: receipt.finish()?, epoch: self.history().epoch(), section: kind.section() })
    }
}

/// One index of every file. It is kept between attempts, so that a lost race repeats only what the winner has changed.
pub(crate) struct NewIndexes<'a> {
    draft: &'a Draft,
    resources: &'a Resources,
    /// The renames and drops, and the indexed fields, that `written` was made under.
    naming: (Vec<ColumnChange>, Vec<String>),
    /// By the main file, and then the objects that gave the indexed columns.
    written: HashMap<Vec<ObjectId>, IndexPart>,
}

impl<'a> NewIndexes<'a> {
    pub fn new(draft: &'a Draft, resources: &'a Resources) -> Self {
        Self { draft, resources, naming: Default::default(), written: HashMap::new() }
    }

    /// Gives every file of `edit` the index `kind`, which its settings must name already.
    pub fn attach(&mut self, edit: &mut Edit<'_>, kind: &dyn IndexKind) -> Result<()> {
        let table = edit.table();
        let fields =
            table.settings().iter().flat_map(|settings| settings.indexed_fields()).map(str::to_owned).collect();
        let naming = (table.history().changes.clone(), fields);
        if self.naming != naming {
            self.naming = naming;
            self.written.clear();
        }
        let columns = kind.columns(table.schema());
        let sources = |file: &DataFile| -> Vec<ObjectId> {
            let holder = |&column: &usize| file.holder_of(table.schema().field(column).name(), table.history());
            std::iter::once(file.id()).chain(columns.iter().map(holder)).collect()
        };
        let new: Vec<_> = table.data_files().iter().filter(|file| !self.written.contains_key(&sources(file))).collect();
        for batch in tiers::batches(&new, self.resources.memory, |file| (1, file.bytes())) {
            let write =
                |file: &&Arc<DataFile>| Ok((sources(file), table.write_index(file, kind, self.draft, self.resources)?));
            let written = table.collection().root.io_resources(self.resources).map(batch, write)?;
            self.written.extend(written);
        }
        for file in &mut edit.files {
            let index = self.written[&sources(file)];
            file.parts_mut().set_index(index);
        }
        Ok(())
    }
}
