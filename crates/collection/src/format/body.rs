//! A version's table: its state, and its files as a change to a checkpoint.
//!
//! A manifest never depends on another manifest, so a version opens in two reads, however long the history.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

use crate::format::data_file::DataFile;
use crate::format::state::TableState;
use crate::store::draft::Draft;
use crate::store::object::{ObjectId, ObjectKind, ObjectRef};

/// A manifest's list of files may always have this many items before a checkpoint is written. A rule of thumb.
const MIN_LIST_ITEMS: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ManifestBody {
    pub state: TableState,
    pub checkpoint: Option<ObjectRef>,
    file_list: Vec<FileListItem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum FileListItem {
    /// These files of the checkpoint.
    Kept(Range<usize>),
    File(Arc<DataFile>),
}

/// A list of files that many versions share.
#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub stored: ObjectRef,
    pub files: Vec<Arc<DataFile>>,
}

impl ManifestBody {
    /// Describes `files` by how they differ from `checkpoint`, or from a new one if that is no longer short.
    pub fn new(
        state: TableState,
        files: &[Arc<DataFile>],
        checkpoint: Option<Arc<Checkpoint>>,
        draft: &Draft,
    ) -> Result<(Self, Option<Arc<Checkpoint>>)> {
        // A checkpoint holds bounds, which are users' data and must not outlive their file.
        let ids: HashSet<ObjectId> =
            files.iter().flat_map(|file| file.stored_files()).map(|stored| stored.id).collect();
        let is_held = |file: &Arc<DataFile>| file.stored_files().all(|stored| ids.contains(&stored.id));
        let mut checkpoint = checkpoint.filter(|checkpoint| checkpoint.files.iter().all(is_held));
        let mut file_list = difference(files, checkpoint.as_ref().map_or(&[], |checkpoint| &checkpoint.files));
        // At the square root, manifests and checkpoints cost the same over time.
        if file_list.len() > MIN_LIST_ITEMS.max(files.len().isqrt()) {
            checkpoint = Some(
                Checkpoint { stored: draft.record(ObjectKind::Checkpoint, &files)?, files: files.to_vec() }.into(),
            );
            file_list = vec![FileListItem::Kept(0..files.len())];
        }
        let stored = checkpoint.as_ref().map(|checkpoint| checkpoint.stored);
        Ok((Self { state, checkpoint: stored, file_list }, checkpoint))
    }

    /// The version's files, given those of its checkpoint.
    pub fn files(&self, checkpoint: &[Arc<DataFile>]) -> Result<Vec<Arc<DataFile>>> {
        let mut files = Vec::new();
        let mut kept = 0;
        for item in &self.file_list {
            match item {
                FileListItem::File(file) => files.push(file.clone()),
                FileListItem::Kept(range) => {
                    let found = checkpoint.get(range.clone()).filter(|_| range.start >= kept);
                    files.extend_from_slice(
                        found.ok_or_else(|| Error::corrupt("the manifest does not fit its checkpoint"))?,
                    );
                    kept = range.end;
                }
            }
        }
        if files.iter().any(|file| file.live_rows() == 0) {
            return Err(Error::corrupt("the manifest lists a file with no rows"));
        }
        Ok(files)
    }

    /// The objects that it points at, other than through its checkpoint.
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        let files = self
            .file_list
            .iter()
            .filter_map(|item| if let FileListItem::File(file) = item { Some(file) } else { None });
        files.flat_map(|file| file.objects()).chain(self.state.objects()).chain(self.checkpoint.map(|stored| stored.id))
    }
}

fn difference(files: &[Arc<DataFile>], checkpoint: &[Arc<DataFile>]) -> Vec<FileListItem> {
    let indexes: HashMap<ObjectId, usize> =
        checkpoint.iter().enumerate().map(|(index, file)| (file.id(), index)).collect();
    let mut file_list = Vec::new();
    let mut kept = 0;
    for file in files {
        let Some(&index) = indexes.get(&file.id()).filter(|&&index| index >= kept && checkpoint[index] == *file) else {
            file_list.push(FileListItem::File(file.clone()));
            continue;
        };
        kept = index + 1;
        match file_list.last_mut() {
            Some(FileListItem::Kept(range)) if range.end == index => range.end = kept,
            _ => file_list.push(FileListItem::Kept(index..kept)),
        }
    }
    file_list
}
