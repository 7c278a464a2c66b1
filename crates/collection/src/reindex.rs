//! Gives every file another index, in one commit.

use std::collections::HashMap;
use std::sync::Arc;

use tatami_dataset::check_indexable;
use tatami_runtime::{Resources, Result};
use tatami_search::IndexSpec;

use crate::data_file::DataFile;
use crate::draft::Draft;
use crate::history::now;
use crate::objects::{Id, Kind, Stored};
use crate::state::Extensions;
use crate::{Operation, Snapshot, tiers};

impl Snapshot {
    /// Rows keep their places, so deletions, keys and origins carry over. Files that others add meanwhile are indexed too.
    pub(crate) fn reindex(&self, spec: &IndexSpec, resources: &Resources) -> Result<()> {
        let (draft, mut copies) = (Draft::new(self), HashMap::<Id, Stored>::new());
        let outcome = self.transact(Operation::Index, |edit| {
            check_indexable(spec, edit.base.schema())?;
            let copy = |file: &&Arc<DataFile>| {
                let dataset = edit.base.dataset_of(&[file.whole()], resources);
                let (output, receipt) = draft.create(Kind::Rows)?;
                dataset.copy_with_index(&dataset.fragments()[0], spec, output)?;
                Ok((file.id(), receipt.finish()?))
            };
            let new: Vec<_> = edit.files.iter().filter(|file| !copies.contains_key(&file.id())).collect();
            for batch in tiers::batches(&new, resources.memory, |file| (1, file.stored.length)) {
                copies.extend(self.collection().root.io_resources(resources).map(batch, copy)?);
            }
            for file in &mut edit.files {
                let (stored, extensions) = (copies[&file.id()], Extensions::new());
                *file = Arc::new(DataFile { stored, created: now(), extensions, ..DataFile::clone(file) });
            }
            edit.state.settings.as_mut().map(|settings| settings.set_index(spec)).transpose()
        });
        draft.settle(outcome).map(drop)
    }
}
