//! Some rows of a dataset, stored as parts that are aligned row for row.
//!
//! A *column part* is a file with some of the columns. An *index part* is a section of one of those files, or of a file
//! of its own. The first file is the *main* one: it gives the fragment its name and its row groups. A single `.tatami`
//! file is a fragment with just that file.
//!
//! Only this module reads the files. Callers name a column by its index in the table's schema; the fragment looks up
//! that column's [id](crate::FieldId), and then the newest part that has the id.

mod part;
mod plan;
mod storage;
mod task;
#[cfg(test)]
mod tests;
mod text;

use std::sync::{Arc, LazyLock, OnceLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Schema;
use tatami_expr::Bounds;
use tatami_file::{Reader, SectionId};
use tatami_runtime::{Error, Resources, Result};
use tatami_search::Index;
use tatami_storage::{Location, Object};

pub use part::{IndexNames, PartFile};
pub use plan::{FragmentPlan, PlanRequest};
pub use storage::FragmentDescription;
pub use task::{FragmentRows, FragmentTask};

use crate::index::{OpenIndex, TEXT_SECTION};
use crate::live::Live;
use crate::{CatalogEntry, FilePosition, TableSchema};
use part::{ColumnPart, SideIndex};

/// Rows that are stored together, less those that are deleted. No file is opened until something needs it.
#[derive(Clone)]
pub struct Fragment {
    rows: u64,
    /// The table that it is a part of.
    table: TableSchema,
    /// The main part, then the others from oldest to newest.
    columns: Vec<ColumnPart>,
    /// From oldest to newest. They take precedence over the sections of the main file.
    indexes: Vec<SideIndex>,
    /// One row, of the columns that its `key=value` folders stand for.
    pub(crate) folders: Option<RecordBatch>,
    entry: Option<Arc<dyn CatalogEntry>>,
    live: Arc<OnceLock<Live>>,
}

/// Where a fragment stores one of the table's columns.
#[derive(Clone, Copy)]
struct StoredColumn<'a> {
    part: usize,
    reader: &'a Reader,
    /// Its index in that part's file.
    index: usize,
    in_table: usize,
}

/// The value of `cell`, loaded on first use. Failures are not kept, so that a passing network fault does not end a
/// long-lived reader.
pub fn once<T>(cell: &OnceLock<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => {
            let value = load()?;
            let _delay = tatami_runtime::fork::delay();
            Ok(cell.get_or_init(|| value))
        }
    }
}

impl Fragment {
    fn new(main: PartFile, rows: u64, table: TableSchema, entry: Option<Arc<dyn CatalogEntry>>) -> Self {
        let columns = vec![ColumnPart::following(main, &table)];
        Self { rows, table, columns, indexes: Vec::new(), folders: None, entry, live: Arc::default() }
    }

    /// A whole file that is open already. Its table is its own schema, until it joins a dataset.
    pub fn from_reader(reader: Reader) -> Self {
        let rows = reader.rows();
        let table = TableSchema::numbered(reader.schema().clone());
        Self::new(PartFile::from_reader(reader), rows, table, None)
    }

    /// Opens a whole file.
    pub fn open(file: Object) -> Result<Self> {
        Reader::open(file).map(Self::from_reader)
    }

    /// A file of a collection. It has no columns until it joins a dataset.
    pub fn from_catalog(location: Location, entry: Arc<dyn CatalogEntry>) -> Self {
        static NO_COLUMNS: LazyLock<TableSchema> = LazyLock::new(|| TableSchema::numbered(Schema::empty().into()));
        let opener = entry.clone();
        let main = PartFile::unopened(location, move || opener.open());
        Self::new(main, entry.rows(), NO_COLUMNS.clone(), Some(entry))
    }

    /// Says which names and ids the table's columns had when the main file was written. Without this, they are taken
    /// to be those of the dataset that the fragment joins.
    #[must_use]
    pub fn written_as(mut self, schema: TableSchema) -> Self {
        self.columns[0] = ColumnPart::written_as(self.main().clone(), schema);
        self
    }

    /// Says which fields the indexes of the main file know by another name: see [`PartFile::renaming_indexed`].
    #[must_use]
    pub fn renaming_indexed(mut self, names: IndexNames) -> Self {
        self.columns[0].file = self.main().renaming_indexed(names);
        self
    }

    /// Adds a column part. `columns` has the names and ids of what `file` holds; they replace any with the same ids.
    #[must_use]
    pub fn with_columns(mut self, file: PartFile, columns: TableSchema) -> Self {
        self.columns.push(ColumnPart::written_as(file, columns));
        self
    }

    /// Adds an index part: a section of `file`, which may have no columns. It replaces any such index.
    #[must_use]
    pub fn with_index(mut self, file: PartFile, section: SectionId) -> Self {
        self.indexes.push(SideIndex::Stored(file, section));
        self
    }

    /// Adds an index that no file holds.
    pub(crate) fn with_index_in_memory(mut self, index: OpenIndex) -> Self {
        self.indexes.push(SideIndex::InMemory(index.into()));
        self
    }

    /// Makes it a part of `table`.
    pub(crate) fn join(&mut self, table: &TableSchema) {
        if !self.table.is_same(table) {
            self.table = table.clone();
            self.columns.iter_mut().for_each(|part| part.follow(table));
        }
    }

    /// The same fragment with its deleted rows back, so that a scan of it alone numbers rows by their positions.
    pub(crate) fn with_deleted_rows(&self) -> Self {
        Self { entry: None, live: Arc::default(), ..self.clone() }
    }

    /// Takes over the open files and caches of `earlier`, the same fragment in another version.
    pub fn inherit(&mut self, earlier: &Self) {
        let of_columns = self.columns.iter_mut().map(|part| &mut part.file);
        let of_indexes = self.indexes.iter_mut().filter_map(SideIndex::file_mut);
        for file in of_columns.chain(of_indexes) {
            let is_same = |other: &&PartFile| other.is_like(file) && other.if_open().is_some();
            if let Some(open) = earlier.files().find(is_same) {
                *file = open.clone();
            }
        }
    }

    /// Where its main file is.
    pub fn location(&self) -> &Location {
        self.main().location()
    }

    /// Its rows, deleted ones included.
    pub fn stored_rows(&self) -> u64 {
        self.rows
    }

    /// The rows that are not deleted.
    pub fn live_rows(&self) -> u64 {
        self.rows.saturating_sub(self.entry.as_ref().map_or(0, |entry| entry.deleted_rows()))
    }

    /// Which rows are not deleted; `None` if all are live.
    pub(crate) fn live(&self) -> Result<Option<&Live>> {
        let Some(entry) = self.entry.as_ref().filter(|entry| entry.deleted_rows() > 0) else { return Ok(None) };
        let load = || {
            // The file vouches for the number of rows before anything of that size is allocated.
            let rows = self.reader(0)?.rows();
            Live::new(rows as usize, &entry.deleted()?).map_err(|error| error.at(self.location()))
        };
        once(&self.live, load).map(Some)
    }

    /// Reads what a merge needs before it can start: its indexes, and which rows are deleted.
    pub fn prefetch(&self) -> Result<()> {
        self.indexes()?;
        self.live().map(drop)
    }

    /// The stored ones among `columns`, at these positions and in their order. A position may come twice.
    pub fn take(&self, positions: &[FilePosition], columns: &[usize], resources: &Resources) -> Result<FragmentRows> {
        let rows: Vec<u64> = positions.iter().map(|position| position.0).collect();
        let mut arrays = Vec::with_capacity(columns.len());
        for read in self.reads_of(columns.iter().copied())? {
            if !read.in_file.is_empty() {
                let batch = read.reader.take(&rows, &read.in_file, resources)?;
                arrays.extend(read.in_table.into_iter().zip(batch.into_parts().1));
            }
        }
        Ok(FragmentRows::new(arrays, rows.len()))
    }

    /// A column's bounds over all its rows, deleted ones included.
    pub fn bounds(&self, column: usize) -> Result<Bounds> {
        if let Some(stored) = self.stored(column)? {
            return stored.reader.bounds(stored.index);
        }
        match self.folder_value(column).filter(|_| self.rows > 0) {
            Some(value) => {
                let one = Bounds::of(value);
                Ok(Bounds::from_parts(value.data_type(), one.range(), one.nulls() * self.rows, self.rows))
            }
            None => Ok(Bounds::all_null(self.rows)),
        }
    }

    /// Its index of one kind, if it has one.
    pub fn index(&self, section: SectionId) -> Result<Option<&OpenIndex>> {
        let (index, file) = match self.indexes.iter().rfind(|part| part.section() == section) {
            Some(SideIndex::InMemory(index)) => return Ok(Some(index.as_ref())),
            Some(SideIndex::Stored(file, _)) => {
                let missing = || Error::corrupt("it lacks the index that it should hold").at(file.location());
                (file.index(section)?.ok_or_else(missing)?, file)
            }
            None => {
                self.reader(0)?;
                let Some(index) = self.main().index(section)? else { return Ok(None) };
                (index, self.main())
            }
        };
        if index.rows() != self.rows {
            return Err(Error::corrupt("its index and its columns hold different numbers of rows").at(file.location()));
        }
        Ok(Some(index))
    }

    /// Its full-text index, if it has one.
    pub fn text_index(&self) -> Result<Option<&Index>> {
        Ok(self.index(TEXT_SECTION)?.and_then(OpenIndex::as_text))
    }

    /// All its indexes of the kinds that this version knows.
    pub fn indexes(&self) -> Result<Vec<&OpenIndex>> {
        self.index_sections()?.into_iter().filter_map(|section| self.index(section).transpose()).collect()
    }

    /// The sections of those indexes, in order.
    pub(crate) fn index_sections(&self) -> Result<Vec<SectionId>> {
        let mut sections: Vec<SectionId> = self.main().index_sections()?.collect();
        sections.extend(self.indexes.iter().map(SideIndex::section));
        sections.sort_unstable();
        sections.dedup();
        Ok(sections)
    }

    /// The one value that its folders give a column.
    pub(crate) fn folder_value(&self, column: usize) -> Option<&ArrayRef> {
        self.folders.as_ref()?.column_by_name(self.table.arrow().fields().get(column)?.name())
    }

    fn main(&self) -> &PartFile {
        &self.columns[0].file
    }

    /// The open file of a column part.
    fn reader(&self, part: usize) -> Result<&Reader> {
        let file = &self.columns[part].file;
        let reader = file.reader()?;
        if reader.rows() != self.rows {
            return Err(Error::corrupt("it does not hold the rows that the collection lists").at(file.location()));
        }
        Ok(reader)
    }

    /// Where a column is stored, if it is. Only that part is opened.
    fn stored(&self, column: usize) -> Result<Option<StoredColumn<'_>>> {
        let Some(id) = self.table.id(column) else { return Ok(None) };
        let Some(part) = self.columns.iter().rposition(|part| part.may_hold(id)) else { return Ok(None) };
        let reader = self.reader(part)?;
        Ok(self.columns[part].index_of(id, reader).map(|index| StoredColumn { part, reader, index, in_table: column }))
    }
}
