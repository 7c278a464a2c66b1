//! Names for versions, and the copies of their tables that outlive a vacuum.
//!
//! A manifest cannot change, but a purge must take rows out of a tagged version. So a tag points at a copy of that
//! version's table, which a later commit can replace.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::format::data_file::DataFile;
use crate::format::state::TableState;
use crate::store::object::{ObjectId, ObjectRef};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tags {
    pub names: BTreeMap<String, u64>,
    /// One for each version that has a name.
    pub versions: BTreeMap<u64, TaggedVersion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TaggedVersion {
    /// A record of a [`TaggedTable`].
    pub table: ObjectRef,
    /// The version at which a purge last changed it, or 0.
    pub revised: u64,
    /// A purge has yet to rewrite some of its files.
    pub tainted: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TaggedTable {
    /// It has no tags of its own.
    pub state: TableState,
    pub files: Vec<Arc<DataFile>>,
}

impl Tags {
    /// The records of the tables. Each points at more objects.
    pub fn records(&self) -> impl Iterator<Item = ObjectRef> {
        self.versions.values().map(|tagged| tagged.table)
    }
}

impl TaggedTable {
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.files.iter().flat_map(|file| file.objects()).chain(self.state.objects())
    }
}
