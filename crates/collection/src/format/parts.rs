//! The side parts of a data file: columns and indexes of the same rows that were written later.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tatami_dataset::vector_section;
use tatami_file::SectionId;

use crate::format::bounds::as_bytes;
use crate::format::data_file::DataFile;
use crate::format::history::{ColumnHistory, Fate};
use crate::format::progress::Progress;
use crate::store::object::{ObjectId, ObjectRef};

/// What a file's entry says beyond the file itself. A file that has none of this stores nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Parts {
    /// The [epoch](super::history) of the main file.
    pub epoch: usize,
    /// From oldest to newest. The newest that has a column gives its values.
    pub columns: Vec<ColumnPart>,
    /// At most one for each section. It takes the place of the main file's.
    pub indexes: Vec<IndexPart>,
    pub progress: Vec<Progress>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ColumnPart {
    pub stored: ObjectRef,
    pub epoch: usize,
    /// Its columns, as they were called then.
    pub names: Vec<String>,
    #[serde(with = "as_bytes")]
    pub bounds: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IndexPart {
    pub stored: ObjectRef,
    pub epoch: usize,
    /// As the table knows it today. That of a vector index follows its column's name.
    pub section: SectionId,
}

impl ColumnPart {
    /// The name under which it has today's `column`, if it does.
    pub fn name_of<'a>(&self, column: &'a str, history: &'a ColumnHistory) -> Option<&'a str> {
        history.name_at(self.epoch, column).filter(|written| self.names.iter().any(|name| name == written))
    }
}

impl Parts {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The files of the column parts, and then those of the index parts.
    pub fn files(&self) -> impl Iterator<Item = &ObjectRef> {
        self.columns.iter().map(|part| &part.stored).chain(self.indexes.iter().map(|part| &part.stored))
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.files().map(|stored| stored.id).chain(self.progress.iter().filter_map(Progress::object))
    }

    /// The part that gives `column` its values, or `None` if that is left to the main file.
    pub fn holder_of(&self, column: &str, history: &ColumnHistory) -> Option<&ColumnPart> {
        self.columns.iter().rfind(|part| part.name_of(column, history).is_some())
    }

    pub fn set_index(&mut self, index: IndexPart) {
        self.indexes.retain(|other| other.section != index.section);
        self.indexes.push(index);
    }

    /// Lets go of the column parts that no longer give any column its values.
    pub fn drop_unused(&mut self, history: &ColumnHistory) {
        let is_used = |part: &&ColumnPart| {
            part.names.iter().any(|name| match history.fate(part.epoch, name) {
                Fate::Kept(column) => self.holder_of(column, history) == Some(part),
                Fate::Dropped(_) => false,
            })
        };
        self.columns = self.columns.iter().filter(is_used).cloned().collect();
    }
}

/// Gives the part that holds a column's vector index to the column's new name, or with `None` lets go of it.
pub(crate) fn move_vector_index(file: &mut Arc<DataFile>, from: &str, to: Option<&str>) {
    let Some(place) = file.parts().indexes.iter().position(|part| part.section == vector_section(from)) else { return };
    let indexes = &mut file.parts_mut().indexes;
    match to {
        Some(to) => indexes[place].section = vector_section(to),
        None => drop(indexes.remove(place)),
    }
}
