//! How a fragment is stored: what `inspect`, `verify`, statistics and copying need to know of its files.

use std::ops::Range;

use arrow::datatypes::{Field, Schema, SchemaRef};
use tatami_file::{Closing, ColumnDescription, Description, SectionId, WriteOptions};
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{Entry, Output};

use super::{Fragment, PartFile, SideIndex};
use crate::index::is_index;
use crate::{FilePosition, Stats, TableSchema};

/// Where a fragment's bytes go.
#[derive(Clone, Debug)]
pub struct FragmentDescription {
    /// Its main file.
    pub main: Description,
    /// Its other files.
    pub others: Vec<Description>,
    /// Each column of the table, under the table's name for it; `None` if the fragment does not store it.
    pub columns: Vec<Option<ColumnDescription>>,
}

impl FragmentDescription {
    /// All its files, the main one first.
    pub fn files(&self) -> impl Iterator<Item = &Description> {
        std::iter::once(&self.main).chain(&self.others)
    }
}

impl Fragment {
    /// Its files, each once: those of the column parts in order, then those with only indexes.
    pub(super) fn files(&self) -> impl Iterator<Item = &PartFile> {
        let of_columns = self.columns.iter().map(|part| &part.file);
        let all = of_columns.clone().chain(self.indexes.iter().filter_map(SideIndex::file));
        let earlier = all.clone();
        let of_indexes = all.enumerate().skip(self.columns.len());
        let of_indexes =
            of_indexes.filter(move |(count, file)| !earlier.clone().take(*count).any(|other| other.is_same(file)));
        of_columns.chain(of_indexes.map(|(_, file)| file))
    }

    /// The size of its files.
    pub fn bytes(&self) -> Result<u64> {
        self.files().map(|file| file.reader()?.object().size()).sum()
    }

    /// The name, size, time and tag that each of its files had when it was opened. The main file comes first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.files().map(|file| file.reader()?.object().entry()).collect()
    }

    /// The same, of its main file alone.
    pub fn main_entry(&self) -> Result<Entry> {
        self.reader(0)?.object().entry()
    }

    /// The columns of its main file, as they were written.
    pub fn written_schema(&self) -> Result<&SchemaRef> {
        Ok(self.reader(0)?.schema())
    }

    /// The options that its main file was written with, under the table's names for the columns that it still has.
    pub fn write_options(&self) -> Result<WriteOptions> {
        let mut options = self.reader(0)?.options();
        let current = |written: String| {
            let column = self.table.column(self.columns[0].id_of(&written)?)?;
            Some(self.table.arrow().field(column).name().clone())
        };
        options.sort_key = options.sort_key.and_then(current);
        options.bloom = options.bloom.into_iter().filter_map(current).collect();
        options.blob = options.blob.into_iter().filter_map(current).collect();
        Ok(options)
    }

    /// The column of [`Fragment::written_schema`] by which its rows ascend.
    pub fn sort_key(&self) -> Result<Option<&Field>> {
        let reader = self.reader(0)?;
        Ok(reader.sort_key().map(|column| reader.schema().field(column)))
    }

    /// Whether one of its files has a column.
    pub fn stores(&self, column: usize) -> Result<bool> {
        Ok(self.stored(column)?.is_some())
    }

    /// Whether most of a column is in a blob region.
    pub fn is_blob(&self, column: usize) -> Result<bool> {
        Ok(self.stored(column)?.is_some_and(|stored| stored.reader.is_blob(stored.index)))
    }

    /// The stored ones among `columns`, with the table's names and ids and the types that they are stored in.
    pub(crate) fn stored_schema(&self, columns: &[usize]) -> Result<TableSchema> {
        let mut fields = Vec::new();
        let mut ids = Vec::new();
        for &column in columns {
            if let Some(stored) = self.stored(column)? {
                let name = self.table.arrow().field(column).name();
                fields.push(stored.reader.schema().field(stored.index).clone().with_name(name));
                ids.extend(self.table.id(column));
            }
        }
        TableSchema::with_ids(Schema::new(fields).into(), ids)
    }

    /// How many row groups its main file has. No file is opened.
    pub fn groups(&self) -> usize {
        match self.main().if_open() {
            Some(reader) => reader.groups(),
            None => self.entry.as_ref().map_or(0, |entry| entry.groups()),
        }
    }

    /// The rows of one of those groups, deleted ones included.
    pub fn group_positions(&self, group: usize) -> Result<Range<FilePosition>> {
        let rows = self.reader(0)?.group_rows(group);
        Ok(FilePosition(rows.start)..FilePosition(rows.end))
    }

    /// The group that holds a row.
    pub fn group_of(&self, position: FilePosition) -> Result<usize> {
        Ok(self.reader(0)?.group_of(position.0))
    }

    /// Describes it, with at most one read of each file.
    pub fn describe(&self) -> Result<FragmentDescription> {
        let mut files = self.files().map(|file| file.reader()?.describe(is_index)).collect::<Result<Vec<_>>>()?;
        let mut columns = Vec::new();
        for (column, field) in self.table.arrow().fields().iter().enumerate() {
            let stored = self.stored(column)?.map(|stored| files[stored.part].columns[stored.index].clone());
            columns.push(stored.map(|stored| ColumnDescription { name: field.name().clone(), ..stored }));
        }
        Ok(FragmentDescription { main: files.remove(0), others: files, columns })
    }

    /// Describes one row group of its main file, for each column of [`Fragment::written_schema`].
    pub fn describe_group(&self, group: usize) -> Result<Vec<ColumnDescription>> {
        self.reader(0)?.describe_group(group)
    }

    /// The index in [`Fragment::written_schema`] of a column of the table, if the main file is where it is stored.
    pub fn written_column(&self, column: usize) -> Result<Option<usize>> {
        Ok(self.stored(column)?.filter(|stored| stored.part == 0).map(|stored| stored.index))
    }

    /// Checks every byte of its files, and that they and the list of deleted rows agree on the number of rows.
    pub(crate) fn verify_files(&self, resources: &Resources) -> Result<()> {
        for part in 0..self.columns.len() {
            self.reader(part)?;
        }
        for file in self.files() {
            file.reader()?.verify(resources)?;
        }
        self.live().map(drop)
    }

    /// Adds what has been read of it to `stats`. It counts as scanned if its main file is open.
    pub(crate) fn add_reads_to(&self, stats: &mut Stats) {
        if let Some(main) = self.main().if_open() {
            stats.files_scanned += 1;
            stats.groups_scanned += main.groups() as u64;
        }
        for reader in self.files().filter_map(PartFile::if_open) {
            stats.pages_read += reader.pages_read();
            *stats = stats.plus(reader.object().io());
        }
    }

    /// Copies it byte for byte. It must be a single file.
    pub fn copy_to(&self, output: &mut Output) -> Result<()> {
        self.check_is_one_file()?;
        std::io::copy(&mut self.reader(0)?.object().stream()?, output)?;
        Ok(())
    }

    /// Copies all of it but the sections `replaced`, which the caller then adds. It must be a single file.
    pub(crate) fn copy_without(
        &self,
        replaced: &[SectionId],
        output: Output,
        resources: &Resources,
    ) -> Result<Closing> {
        self.check_is_one_file()?;
        self.reader(0)?.copy_without(replaced, output, resources)
    }

    /// Fails if one of its files was changed after it was opened.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        self.files().filter_map(PartFile::if_open).try_for_each(|reader| reader.object().check_unchanged())
    }

    fn check_is_one_file(&self) -> Result<()> {
        match self.files().count() {
            1 => Ok(()),
            count => Err(Error::usage(format_args!("its rows are in {count} files, so it cannot be copied as one"))
                .at(self.location())),
        }
    }
}
