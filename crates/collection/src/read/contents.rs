//! Lists what a version holds beside its rows: files, inputs and blocked keys.

use std::sync::Arc;

use arrow::array::{ArrayRef, LargeStringArray, RecordBatch};
use chrono::{DateTime, Utc};
use serde::Serialize;
use tatami_runtime::Result;

use crate::format::blocklist::KeyHash;
use crate::format::data_file::DataFile;
use crate::format::history::Fate;
use crate::format::ledger::{self, InputRecord};
use crate::format::tiers;
use crate::format::time::time_of;
use crate::read::snapshot::Snapshot;
use crate::store::object::{DATA_FOLDER, ObjectRef};

impl Snapshot {
    /// What this version keeps out of adds: a row for each rule, with its `where`, and then one for each key, with its
    /// `key_hash`. The keys themselves are not stored.
    pub fn blocked(&self) -> Result<RecordBatch> {
        let blocklist = &self.state().extensions.blocklist;
        let rules = blocklist.rule_texts(self.collection())?;
        let hashes = blocklist.key_hashes(self.collection())?;
        let wheres: LargeStringArray = rules.iter().map(Some).chain(hashes.iter().map(|_| None)).collect();
        let in_hexadecimal = |hash: &KeyHash| Some(format!("{:032x}", u128::from_be_bytes(*hash)));
        let keys: LargeStringArray = rules.iter().map(|_| None).chain(hashes.iter().map(in_hexadecimal)).collect();
        let columns: [(&str, ArrayRef, bool); 2] =
            [("where", Arc::new(wheres), true), ("key_hash", Arc::new(keys), true)];
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }

    /// Every input that has been taken, in path order.
    pub fn inputs(&self) -> Result<Vec<InputRecord>> {
        Ok(ledger::read(self.collection(), &self.state().ledger, None)?
            .into_values()
            .map(|taken| taken.input)
            .collect())
    }

    /// For each of `paths`, the input that was last taken from it.
    pub fn taken(&self, paths: &[&str]) -> Result<Vec<Option<InputRecord>>> {
        let ledger = ledger::read(self.collection(), &self.state().ledger, Some(paths))?;
        Ok(paths.iter().map(|path| ledger.get(*path).map(|taken| taken.input.clone())).collect())
    }

    /// For each file, the paths of the inputs that it holds live rows of.
    pub fn origins(&self) -> Result<Vec<Vec<String>>> {
        let collection = self.collection();
        collection.io_resources().map(self.data_files(), |file| {
            let inputs = file.origins.load(collection, file.rows)?;
            let deleted = file.load_deleted(collection)?;
            Ok(inputs.into_iter().filter(|(_, rows)| !rows.is_subset(&deleted)).map(|(path, _)| path).collect())
        })
    }

    /// Its data files, in row order. None is opened.
    pub fn files(&self) -> Vec<FileInfo> {
        let describe = |file: &Arc<DataFile>| FileInfo {
            name: format!("{DATA_FOLDER}/{}", file.id()),
            bytes: file.stored.length,
            rows: file.live_rows(),
            deleted_rows: file.deleted_rows(),
            tier: tiers::tier(file.live_bytes()),
            created: time_of(file.created),
            hash: blake3::Hash::from(file.stored.hash).to_string(),
            parts: self.parts_of(file),
        };
        self.data_files().iter().map(describe).collect()
    }

    fn parts_of(&self, file: &DataFile) -> Vec<PartInfo> {
        let history = self.history();
        let describe = |stored: &ObjectRef, columns, is_index| PartInfo {
            name: format!("{DATA_FOLDER}/{}", stored.id),
            bytes: stored.length,
            columns,
            is_index,
            hash: blake3::Hash::from(stored.hash).to_string(),
        };
        let mut parts = Vec::new();
        for part in &file.parts().columns {
            let given = part.names.iter().filter_map(|written| match history.fate(part.epoch, written) {
                Fate::Kept(column) if file.holder_of(column, history) == part.stored.id => Some(column.to_owned()),
                _ => None,
            });
            parts.push(describe(&part.stored, given.collect(), false));
        }
        parts.extend(file.parts().indexes.iter().map(|part| describe(&part.stored, Vec::new(), true)));
        parts
    }
}

/// A data file, as the manifest describes it.
#[derive(Clone, Debug, Serialize)]
pub struct FileInfo {
    /// Its path within the collection.
    pub name: String,
    /// Its size, without its parts.
    pub bytes: u64,
    /// Its live rows.
    pub rows: u64,
    /// The rows that it still holds, but which were deleted or replaced.
    pub deleted_rows: u64,
    /// Its size class: files of one tier are merged into one of the next.
    pub tier: u32,
    /// When it was written.
    pub created: DateTime<Utc>,
    /// Its BLAKE3 hash, in hexadecimal.
    pub hash: String,
    /// The columns and indexes of the same rows that were written later.
    pub parts: Vec<PartInfo>,
}

/// A side part of a data file.
#[derive(Clone, Debug, Serialize)]
pub struct PartInfo {
    /// Its path within the collection.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// The columns that have their values from it.
    pub columns: Vec<String>,
    /// Whether it holds an index, and no columns.
    pub is_index: bool,
    /// Its BLAKE3 hash, in hexadecimal.
    pub hash: String,
}
