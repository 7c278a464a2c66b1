//! Teide's splayed tables (a folder with a file for each column) and partitioned databases of them.
//!
//! Opening reads only the headers of the column files. Their rows are read a batch at a time.

mod batches;
mod column;
mod folder;
mod input;
mod partitions;
mod symbols;
#[cfg(test)]
mod tests;
mod texts;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Schema, SchemaRef};
use batches::BatchJobs;
use folder::SplayedFolder;
use symbols::Symbols;
use tatami_runtime::{Error, Resources, Result};

/// A splayed table, or one table of a partitioned database. Clones are cheap.
#[derive(Clone)]
pub struct SplayedTable(Arc<SplayedFiles>);

struct SplayedFiles {
    schema: SchemaRef,
    symbols: Symbols,
    /// One for each partition, in row order.
    folders: Vec<PathBuf>,
    /// Each partition's value in the first column, if the table is partitioned.
    keys: Option<ArrayRef>,
}

impl SplayedTable {
    /// Opens the table in `folder`. Unless it is given, the symbol file is `sym` beside the folder, in it, or two
    /// levels up.
    pub fn splayed(folder: &Path, symbols: Option<&Path>) -> Result<Self> {
        if !folder::is_table(folder) {
            return Err(Error::input("this is no splayed table: it has no .d file").at(folder.display()));
        }
        let symbols = symbols.map_or_else(|| Symbols::near(folder), Symbols::read)?;
        let schema = Schema::new(SplayedFolder::open(folder, &symbols)?.fields()).into();
        Ok(Self(Arc::new(SplayedFiles { schema, symbols, folders: vec![folder.into()], keys: None })))
    }

    /// Opens the table `name` in every partition of `root`. Its first column, `date` or `part`, is the partition.
    pub fn parted(root: &Path, name: &str) -> Result<Self> {
        let names = partitions::holding(root, name)?;
        let symbols = Symbols::read(&root.join(symbols::FILE_NAME))?;
        let folders: Vec<_> = names.iter().map(|partition| root.join(partition).join(name)).collect();
        // A damaged partition should fail only the queries that read it.
        let sound = folders.iter().find_map(|folder| SplayedFolder::open(folder, &symbols).ok());
        let mut fields = sound.map_or_else(|| SplayedFolder::open(&folders[0], &symbols), Ok)?.fields();
        let (key_name, keys) = partitions::keys(&names);
        if fields.iter().any(|field| field.name() == key_name) {
            let clash = format_args!("table {name:?} stores a column {key_name:?}, which is also its partitions' name");
            return Err(Error::input(clash).at(root.display()));
        }
        fields.insert(0, Field::new(key_name, keys.data_type().clone(), false));
        Ok(Self(Arc::new(SplayedFiles { schema: Schema::new(fields).into(), symbols, folders, keys: Some(keys) })))
    }

    /// Opens `path` if it is a splayed table, `ROOT/TABLE` of a partitioned database, or the root of one that has a
    /// single table.
    pub fn detect(path: &Path) -> Result<Option<Self>> {
        if folder::is_table(path) {
            return Self::splayed(path, None).map(Some);
        }
        if path.exists() {
            return match &partitions::tables(path)[..] {
                [] => Ok(None),
                [name] => Self::parted(path, name).map(Some),
                several => Err(Error::usage(format_args!("this database has the tables {}", several.join(", ")))
                    .at(path.display())
                    .with_hint(format_args!("name one, as in {}", path.join(&several[0]).display()))),
            };
        }
        let root = Path::new(".").join(path.parent().unwrap_or(path));
        let name = partitions::tables(&root).into_iter().find(|name| path.ends_with(name));
        name.map(|name| Self::parted(&root, &name)).transpose()
    }

    /// The columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    /// The folder of each partition; a splayed table has one.
    pub fn folders(&self) -> &[PathBuf] {
        &self.0.folders
    }

    /// For a partitioned table, the first column's value in each partition.
    pub fn partition_keys(&self) -> Option<&ArrayRef> {
        self.0.keys.as_ref()
    }

    /// Every file that it is read from.
    pub fn files(&self) -> Vec<PathBuf> {
        let names = || self.stored_fields().iter().map(|field| field.name().as_str()).chain([folder::NAMES_FILE]);
        let columns = self.folders().iter().flat_map(|folder| names().map(|name| folder.join(name)));
        columns.chain([self.0.symbols.path().to_owned()]).collect()
    }

    /// How many rows a partition has.
    pub fn rows(&self, partition: usize) -> Result<usize> {
        Ok(self.open_partition(partition)?.rows())
    }

    /// Streams some columns, or all, of every partition.
    pub fn read(&self, columns: Option<&[usize]>) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let columns = columns.map_or_else(|| (0..self.schema().fields().len()).collect(), <[_]>::to_vec);
        self.read_within(columns, &Resources::default())
    }

    fn read_within(
        &self,
        columns: Vec<usize>,
        resources: &Resources,
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        self.pieces((0..self.folders().len()).collect(), columns, resources).map(|piece| piece?())
    }

    /// Some columns of some partitions, as jobs that each read a batch. No other partition is opened.
    pub fn pieces(
        &self,
        partitions: Vec<usize>,
        columns: Vec<usize>,
        resources: &Resources,
    ) -> impl Iterator<Item = Result<impl FnOnce() -> Result<RecordBatch> + Send + use<>>> + Send + use<> {
        let table = self.clone();
        let resources = resources.clone();
        let jobs = partitions.into_iter().flat_map(move |partition| {
            let (batches, failure) = match BatchJobs::new(&table, partition, &columns, &resources) {
                Ok(batches) => (Some(batches), None),
                Err(error) => (None, Some(Err(error))),
            };
            batches.into_iter().flatten().chain(failure)
        });
        jobs.map(|job| job.map(|job| move || job.run()))
    }

    fn stored_fields(&self) -> &[Arc<Field>] {
        &self.schema().fields()[usize::from(self.0.keys.is_some())..]
    }

    fn open_partition(&self, partition: usize) -> Result<SplayedFolder> {
        let folder = SplayedFolder::open(&self.folders()[partition], &self.0.symbols)?;
        folder.arranged_as(self.stored_fields())
    }
}
