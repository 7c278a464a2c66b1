//! Describes staged files to the process that will commit them.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use roaring::{MultiOps, RoaringBitmap};
use serde::{Deserialize, Serialize};
use tatami_runtime::Result;

use crate::format::bitmap::StoredBitmap;
use crate::format::blocklist::Blocklist;
use crate::format::columns::as_ipc;
use crate::format::data_file::DataFile;
use crate::format::history::ColumnChange;
use crate::format::key_segment::NewKeys;
use crate::format::ledger::NewInput;
use crate::format::settings::StoredSettings;
use crate::rewrite::fill::ColumnSets;
use crate::rewrite::new_file::RepeatedKeys;
use crate::store::collection::Collection;
use crate::store::object::ObjectId;
use crate::store::record::{decode, encode};

/// Data files that are written but not committed, described for the process that will commit them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Staged {
    pub(crate) settings: StoredSettings,
    /// Whether its files have tags.
    pub(crate) is_signed: bool,
    /// The version that the writer started from.
    pub(crate) born: u64,
    /// The renames and drops that the names of its columns come after.
    pub(crate) column_changes: Vec<ColumnChange>,
    pub(crate) schemas: Vec<NamedSchema>,
    /// The columns that become text, in the earlier rows too.
    pub(crate) text_columns: Vec<String>,
    pub(crate) inputs: Vec<NewInput>,
    pub(crate) files: Vec<StagedFile>,
    pub(crate) keys: Vec<NewKeys>,
    /// The rows that were not written, since they are blocked.
    pub(crate) blocked_rows: u64,
}

/// A new file, with what the commit needs in order to settle its keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StagedFile {
    pub file: Arc<DataFile>,
    pub repeats: RepeatedKeys,
    /// A blocklist that is known to block none of its rows.
    pub admitted_by: Blocklist,
    /// If there is a key, its rows by the sorted names of the columns that their input had.
    pub given: Vec<(Vec<String>, StoredBitmap)>,
}

impl StagedFile {
    /// Its rows, by the indexes of the columns of `table` that their input lacked.
    fn lacking<'a>(&'a self, table: &'a Schema) -> impl Iterator<Item = (Vec<usize>, &'a RoaringBitmap)> {
        self.given.iter().map(|(names, StoredBitmap(rows))| {
            let is_lacking = |&index: &usize| names.binary_search(table.field(index).name()).is_err();
            ((0..table.fields().len()).filter(is_lacking).collect(), rows)
        })
    }

    /// The rows whose input lacked a column of `table` that `is_wanted`, by its index.
    pub fn rows_lacking(&self, table: &Schema, is_wanted: impl Fn(usize) -> bool) -> RoaringBitmap {
        let lacking = self.lacking(table).filter(|(columns, _)| columns.iter().any(|&index| is_wanted(index)));
        lacking.map(|(_, rows)| rows).union()
    }

    /// For each row, the number in `sets` of the columns that its input lacked.
    pub fn lacking_by_position(&self, table: &Schema, sets: &mut ColumnSets) -> Vec<u32> {
        let mut numbers = vec![0; self.file.rows as usize];
        for (columns, rows) in self.lacking(table) {
            let number = sets.number(columns);
            for position in rows {
                numbers[position as usize] = number;
            }
        }
        numbers
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NamedSchema {
    pub input: String,
    #[serde(with = "as_ipc")]
    pub schema: SchemaRef,
}

impl Staged {
    /// A short description, to send to another process.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }

    /// Reads what [`Staged::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.files
            .iter()
            .flat_map(|staged| staged.file.objects())
            .chain(self.keys.iter().filter_map(|keys| Some(keys.segment()?.stored.id)))
    }
}

impl Collection {
    /// Removes files that will not be committed after all. Never call it after an unknown outcome.
    pub fn discard(&self, staged: &[Staged]) {
        self.remove(staged.iter().flat_map(Staged::objects));
    }
}
