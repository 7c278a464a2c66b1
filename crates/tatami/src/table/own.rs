//! tatami's own files and collections, as inputs among others.

use std::sync::Arc;
use std::time::SystemTime;

use arrow::datatypes::SchemaRef;
use tatami_dataset::Opens;
use tatami_formats::{ExternalReader, ExternalTable, InputFile, ReadOptions, TableBatches};
use tatami_runtime::FILE_SUFFIX;
use tatami_storage::Entry;

use crate::collection::Collection;
use crate::{Dataset, Location, Resources, Result, VectorSpec};

/// Whether it has the name of a tatami file, and can be read by ranges.
pub(crate) fn is_named_as_own(file: &InputFile) -> bool {
    file.entry.location.name().ends_with(FILE_SUFFIX) && !file.is_pipe()
}

/// The vector indexes of an input, which record the models of its vectors. Other formats have none.
pub(crate) fn vector_specs_of(file: &InputFile) -> Result<Vec<VectorSpec>> {
    if !is_named_as_own(file) && !file.is_table() {
        return Ok(Vec::new());
    }
    // It may be a table of another kind, and any other fault is reported when the input is read.
    let Ok(input) = Dataset::open(&file.entry.location, None, &Resources::default()) else { return Ok(Vec::new()) };
    Ok(input.vector_specs()?.to_vec())
}

pub(super) struct OwnFormat(pub Resources);

impl ExternalReader for OwnFormat {
    fn open(&self, location: &Location) -> Result<Option<Arc<dyn ExternalTable>>> {
        Ok(location.open_dataset(None, &self.0)?.map(|dataset| Arc::new(OwnTable(dataset)) as _))
    }
}

/// The same options, for listing inputs: `.tatami` files stay unopened, and a folder of them is its files, not one table.
pub(crate) fn with_own_files(options: &ReadOptions, resources: &Resources) -> ReadOptions {
    ReadOptions { external: Some(Arc::new(OwnFiles(OwnFormat(resources.clone())))), ..options.clone() }
}

struct OwnFiles(OwnFormat);

impl ExternalReader for OwnFiles {
    fn open(&self, location: &Location) -> Result<Option<Arc<dyn ExternalTable>>> {
        let is_table = match location.stat()? {
            Some(_) => !location.name().ends_with(FILE_SUFFIX),
            None => Collection::at(location, &self.0.0)?.latest()?.is_some(),
        };
        if is_table { self.0.open(location) } else { Ok(None) }
    }
}

struct OwnTable(Dataset);

impl ExternalTable for OwnTable {
    fn entry(&self) -> Result<Entry> {
        let location = self.0.location().clone();
        let mut whole = Entry { location, size: 0, modified: SystemTime::UNIX_EPOCH, etag: String::new() };
        let mut tags = xxhash_rust::xxh3::Xxh3::new();
        for fragment in self.0.fragments() {
            for file in fragment.entries()? {
                if file.location == whole.location {
                    return Ok(file);
                }
                whole.size += file.size;
                whole.modified = whole.modified.max(file.modified);
                tags.update(format!("{} {} {}\n", file.location.name(), file.etag, fragment.live_rows()).as_bytes());
            }
        }
        Ok(Entry { etag: format!("{:032x}", tags.digest128()), ..whole })
    }

    fn schema(&self) -> SchemaRef {
        self.0.schema().clone()
    }

    fn read(&self, columns: &[usize], resources: &Resources) -> Result<TableBatches> {
        Ok(Box::new(self.0.with_resources(resources.clone()).scan().columns_at(columns).batches()?))
    }
}
