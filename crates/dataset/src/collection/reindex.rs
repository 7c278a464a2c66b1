//! Gives every file another index, in one commit.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use tatami_runtime::{Resources, Result};
use tatami_search::IndexSpec;

use super::data_file::{DataFile, seal};
use super::history::now;
use super::objects::{Draft, Id, Kind, Stored};
use super::{Operation, Snapshot};
use crate::check_indexable;

impl Snapshot {
    /// Rows keep their places, so deletions, keys and origins carry over. Files that others add meanwhile are indexed too.
    pub(crate) fn reindex(&self, spec: &IndexSpec, resources: &Resources) -> Result<()> {
        let draft = Draft::new(self.collection(), self.version());
        let mut copies: HashMap<Id, (Stored, [u8; 32])> = HashMap::new();
        let outcome = self.transact(Operation::Index, |edit| {
            check_indexable(spec, edit.base.schema())?;
            for file in &mut edit.files {
                let (stored, seal) = *match copies.entry(file.id()) {
                    Entry::Occupied(copy) => copy.into_mut(),
                    Entry::Vacant(copy) => {
                        let dataset = edit.base.dataset_of(&[file.whole()], resources);
                        let (output, receipt) = draft.create(Kind::Rows)?;
                        let written = dataset.copy_with_index(&dataset.fragments()[0], spec, output)?;
                        copy.insert((receipt.stored(), seal(&written.open()?)?))
                    }
                };
                *file = Arc::new(DataFile { stored, seal, created: now(), ..DataFile::clone(file) });
            }
            edit.state.settings.get_or_insert_default().layout.index = Some(spec.clone());
            Ok(Some(()))
        });
        draft.settle(outcome).map(drop)
    }
}
