//! What a filter can learn of a file from the manifest alone.

use std::sync::Arc;

use arrow::datatypes::Schema;
use bytes::Bytes;
use roaring::RoaringBitmap;
use tatami_expr::{Bounds, ColumnPath, Evidence, Predicate, Verdict};
use tatami_file::Reader;
use tatami_runtime::fork::Mutex;
use tatami_runtime::{Error, ErrorKind, Result};
use tatami_storage::Location;

use super::data_file::DataFile;
use super::record::{decode, encode};
use super::{Collection, Snapshot};
use crate::dataset::side_by_side;

/// The manifest has the bounds of this many columns, and of the keys. The others prune once the file is open.
const BOUNDED_COLUMNS: usize = 48;

/// Whether every column of the file is named, and each name with its encoded bounds, or with nothing.
type PackedBounds<'a> = (bool, Vec<(&'a str, &'a [u8])>);

pub(super) fn pack_bounds(reader: &Reader, key: Option<&str>) -> Result<Bytes> {
    let (fields, mut columns) = (reader.schema().fields(), Vec::new());
    for (place, field) in fields.iter().enumerate() {
        let is_key = reader.sort_key() == Some(place) || key == Some(field.name());
        if is_key || place < BOUNDED_COLUMNS {
            let bounds = if is_key || !reader.is_blob(place) { encode(&reader.bounds(place)?)? } else { Vec::new() };
            columns.push((field.name(), bounds));
        }
    }
    encode(&(columns.len() == fields.len(), columns)).map(Bytes::from)
}

/// What a collection knows of a file without opening it.
pub(crate) struct Summary {
    collection: Arc<Collection>,
    file: Arc<DataFile>,
    /// The deleted rows, if they came with the file and have not been asked for yet.
    early: Mutex<Option<RoaringBitmap>>,
}

impl Summary {
    pub(super) fn new(collection: Arc<Collection>, file: Arc<DataFile>) -> Self {
        Self { collection, file, early: Mutex::default() }
    }

    pub fn rows(&self) -> u64 {
        self.file.rows.into()
    }

    pub fn groups(&self) -> usize {
        self.file.groups as usize
    }

    pub fn deleted_rows(&self) -> u64 {
        self.file.deleted_rows()
    }

    pub fn deleted(&self) -> Result<RoaringBitmap> {
        let early = self.early.lock().take();
        early.map_or_else(|| self.file.load_deleted(&self.collection).map_err(perhaps_removed), Ok)
    }

    pub fn open(&self, location: &Location) -> Result<Reader> {
        let open = || self.collection.open_listed(&self.file.stored).and_then(Reader::open).map_err(perhaps_removed);
        if self.file.deleted.is_none() || !location.is_remote() {
            return open();
        }
        // Nearly every reader wants both, and this saves it a round trip.
        let (deleted, reader) = side_by_side(location, || self.deleted(), open);
        *self.early.lock() = deleted.ok();
        reader
    }
}

fn perhaps_removed(error: Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => {
            error.with_hint("a vacuum or a purge may have removed this version: open the collection again")
        }
        _ => error,
    }
}

impl Snapshot {
    /// For each file, whether it may hold a row that passes `predicate`. No data file is opened.
    pub(crate) fn may_match(&self, predicate: &Predicate) -> Result<Vec<bool>> {
        let schema = self.schema();
        let key = self.settings().and_then(|settings| schema.index_of(settings.lookup_column()?).ok());
        let probes =
            predicate.probes().into_iter().filter(|(path, _)| Some(path.column) == key && path.fields.is_empty());
        let hashes: Vec<u64> = probes.flat_map(|(_, hashes)| hashes).copied().collect();
        let mut lacks_keys = vec![!hashes.is_empty(); self.data_files().len()];
        self.find_keys(&hashes)?.into_iter().for_each(|(_, file)| lacks_keys[file] = false);

        let passes = |evidence: &FileEvidence<'_>| predicate.test(evidence) != Verdict::Never;
        let may_lack_keys = passes(&FileEvidence { schema, bounds: (false, Vec::new()), rows: 0, lacking: key });
        let test = |(file, lacks_keys): (&Arc<DataFile>, bool)| {
            let (rows, lacking) = (file.rows.into(), key.filter(|_| lacks_keys));
            Ok((may_lack_keys || !lacks_keys)
                && passes(&FileEvidence { schema, bounds: decode(&file.bounds)?, rows, lacking }))
        };
        self.data_files().iter().zip(lacks_keys).map(test).collect()
    }
}

struct FileEvidence<'a> {
    schema: &'a Schema,
    bounds: PackedBounds<'a>,
    rows: u64,
    /// The key column, if the file has none of the keys that the predicate asks for.
    lacking: Option<usize>,
}

impl Evidence for FileEvidence<'_> {
    fn bounds(&self, path: &ColumnPath) -> Option<Bounds> {
        let (name, (complete, columns)) = (self.schema.field(path.column).name(), &self.bounds);
        let is_first_of_its_name = self.schema.fields().find(name).is_some_and(|(place, _)| place == path.column);
        match columns.iter().find(|(column, _)| column == name) {
            Some((_, bounds)) if path.fields.is_empty() && is_first_of_its_name => decode(bounds).ok(),
            Some(_) => None,
            None => complete.then(|| Bounds::all_null(self.rows)),
        }
    }

    fn may_contain(&self, path: &ColumnPath, _: &[u64]) -> bool {
        self.lacking != Some(path.column)
    }
}
