//! The parts of a fragment, and the files that hold them.

use std::sync::{Arc, OnceLock};

use tatami_file::{Reader, SectionId};
use tatami_runtime::Result;
use tatami_storage::Location;

use super::once;
use crate::index::{OpenIndex, TEXT_SECTION, is_index, vector_section};
use crate::{FieldId, TableSchema};

type Opener = Arc<dyn Fn() -> Result<Reader> + Send + Sync>;

/// A tatami file that holds parts of a fragment. Clones share the open file and its indexes.
#[derive(Clone)]
pub struct PartFile(Arc<LazyFile>);

struct LazyFile {
    location: Location,
    opener: Opener,
    names: IndexNames,
    contents: OnceLock<FileContents>,
}

/// What has become of the columns that a file's indexes cover. Each pair is a name in the file, and then the table's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IndexNames {
    /// The fields of the full-text index that have been renamed.
    pub text_fields: Vec<(String, String)>,
    /// The columns whose vector indexes still hold. With `None`, all do, under the names that they have.
    pub vector_columns: Option<Vec<(String, String)>>,
}

impl IndexNames {
    /// The section by which the table knows a stored one, unless its column has been dropped.
    fn current_section(&self, stored: SectionId) -> Option<SectionId> {
        match &self.vector_columns {
            Some(columns) if stored != TEXT_SECTION => {
                let (_, name) = columns.iter().find(|(written, _)| vector_section(written) == stored)?;
                Some(vector_section(name))
            }
            _ => Some(stored),
        }
    }
}

struct FileContents {
    reader: Reader,
    /// Each is opened on first use, so that one that a newer tatami wrote does not hide the columns.
    indexes: Vec<(SectionId, OnceLock<OpenIndex>)>,
}

impl FileContents {
    fn new(reader: Reader) -> Self {
        let indexes = reader.sections().filter(|&section| is_index(section)).map(|section| (section, OnceLock::new()));
        Self { indexes: indexes.collect(), reader }
    }
}

impl PartFile {
    /// A file that is open already.
    pub fn from_reader(reader: Reader) -> Self {
        let location = reader.object().location().clone();
        let contents = FileContents::new(reader.clone()).into();
        Self(Arc::new(LazyFile {
            location,
            opener: Arc::new(move || Ok(reader.clone())),
            names: IndexNames::default(),
            contents,
        }))
    }

    /// A file that `open` opens when it is first needed.
    pub fn unopened(location: Location, open: impl Fn() -> Result<Reader> + Send + Sync + 'static) -> Self {
        Self(Arc::new(LazyFile {
            location,
            opener: Arc::new(open),
            names: IndexNames::default(),
            contents: OnceLock::new(),
        }))
    }

    /// The same file, whose indexes go by the table's `names`.
    #[must_use]
    pub fn renaming_indexed(&self, names: IndexNames) -> Self {
        let LazyFile { location, opener, .. } = &*self.0;
        Self(Arc::new(LazyFile {
            location: location.clone(),
            opener: opener.clone(),
            names,
            contents: OnceLock::new(),
        }))
    }

    /// Whether it reads just as `other` does.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.location() == other.location() && self.0.names == other.0.names
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// Whether one is a clone of the other.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn reader(&self) -> Result<&Reader> {
        Ok(&self.contents()?.reader)
    }

    pub(super) fn if_open(&self) -> Option<&Reader> {
        self.0.contents.get().map(|contents| &contents.reader)
    }

    pub(super) fn index_sections(&self) -> Result<impl Iterator<Item = SectionId>> {
        Ok(self.contents()?.indexes.iter().filter_map(|(stored, _)| self.0.names.current_section(*stored)))
    }

    pub(super) fn index(&self, section: SectionId) -> Result<Option<&OpenIndex>> {
        let FileContents { reader, indexes } = self.contents()?;
        let is_meant = |stored: SectionId| self.0.names.current_section(stored) == Some(section);
        let Some(&(section, ref cell)) = indexes.iter().find(|(stored, _)| is_meant(*stored)) else { return Ok(None) };
        if let Some(index) = cell.get() {
            return Ok(Some(index));
        }
        let Some((body, head)) = reader.section(section)? else { return Ok(None) };
        let open = || {
            let mut index = OpenIndex::open(section, body, &head).map_err(|error| error.at(self.location()))?;
            index.follow(&self.0.names);
            Ok(index)
        };
        once(cell, open).map(Some)
    }

    fn contents(&self) -> Result<&FileContents> {
        once(&self.0.contents, || (self.0.opener)().map(FileContents::new))
    }
}

/// Some columns of all the fragment's rows.
#[derive(Clone)]
pub(super) struct ColumnPart {
    pub file: PartFile,
    /// The names under which the file has its columns, with their ids. The file may lack some of them.
    schema: TableSchema,
    /// Whether nothing records those names, so that `schema` is that of whichever table the fragment is in.
    follows_table: bool,
    /// For each column of `schema`, its index in the file.
    in_file: Arc<OnceLock<Vec<Option<u32>>>>,
}

impl ColumnPart {
    pub fn written_as(file: PartFile, schema: TableSchema) -> Self {
        Self { file, schema, follows_table: false, in_file: Arc::default() }
    }

    pub fn following(file: PartFile, table: &TableSchema) -> Self {
        Self { follows_table: true, ..Self::written_as(file, table.clone()) }
    }

    /// Notes that the fragment has joined another table.
    pub fn follow(&mut self, table: &TableSchema) {
        if self.follows_table {
            self.schema = table.clone();
            self.in_file = Arc::default();
        }
    }

    /// False if it is known, with the file closed, not to have the column.
    pub fn may_hold(&self, id: FieldId) -> bool {
        self.schema.column(id).is_some()
    }

    /// The id of the column that the file calls `written`.
    pub fn id_of(&self, written: &str) -> Option<FieldId> {
        self.schema.id(self.schema.arrow().index_of(written).ok()?)
    }

    /// The column's index in the file, which `reader` has open.
    pub fn index_of(&self, id: FieldId, reader: &Reader) -> Option<usize> {
        let in_file = once(&self.in_file, || Ok(self.schema.columns_in(reader.schema()))).ok()?;
        in_file[self.schema.column(id)?].map(|index| index as usize)
    }
}

/// An index of all the fragment's rows that is not in its main file.
#[derive(Clone)]
pub(super) enum SideIndex {
    Stored(PartFile, SectionId),
    InMemory(Arc<OpenIndex>),
}

impl SideIndex {
    pub fn section(&self) -> SectionId {
        match self {
            Self::Stored(_, section) => *section,
            Self::InMemory(index) => index.kind().section(),
        }
    }

    pub fn file(&self) -> Option<&PartFile> {
        if let Self::Stored(file, _) = self { Some(file) } else { None }
    }

    pub fn file_mut(&mut self) -> Option<&mut PartFile> {
        if let Self::Stored(file, _) = self { Some(file) } else { None }
    }
}
