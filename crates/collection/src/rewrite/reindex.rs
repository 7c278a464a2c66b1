//! Gives every file another index, in one commit.

use std::collections::HashMap;
use std::sync::Arc;

use tatami_dataset::check_indexable;
use tatami_runtime::{Resources, Result};
use tatami_search::IndexSpec;

use crate::commit::protocol::settle;
use crate::format::data_file::DataFile;
use crate::format::extensions::Extensions;
use crate::format::log::Operation;
use crate::format::tiers;
use crate::format::time::now;
use crate::read::snapshot::Snapshot;
use crate::store::object::{ObjectId, ObjectKind, ObjectRef};

impl Snapshot {
    /// Rows keep their positions, so deletions, keys and origins carry over.
    /// Files that others add meanwhile are indexed too.
    pub(crate) fn reindex(&self, spec: &IndexSpec, resources: &Resources) -> Result<()> {
        let draft = self.draft();
        let mut copies = HashMap::<ObjectId, ObjectRef>::new();
        let outcome = self.transact(Operation::Index, |edit| {
            check_indexable(spec, edit.base.schema())?;
            let copy = |file: &&Arc<DataFile>| {
                let dataset = edit.base.dataset_of(&[file.whole()], resources);
                let (output, receipt) = draft.create(ObjectKind::Rows)?;
                dataset.copy_with_index(&dataset.fragments()[0], spec, output)?;
                Ok((file.id(), receipt.finish()?))
            };
            let new: Vec<_> = edit.files.iter().filter(|file| !copies.contains_key(&file.id())).collect();
            for batch in tiers::batches(&new, resources.memory, |file| (1, file.stored.length)) {
                copies.extend(self.collection().root.io_resources(resources).map(batch, copy)?);
            }
            for file in &mut edit.files {
                let stored = copies[&file.id()];
                let extensions = Extensions::new();
                *file = Arc::new(DataFile { stored, created: now(), extensions, ..DataFile::clone(file) });
            }
            let Some(settings) = &mut edit.state.settings else { return Ok(None) };
            settings.set_index(spec)?;
            Ok(Some(()))
        });
        settle(draft, outcome).map(drop)
    }
}
