//! What a filter can learn of a file from the manifest alone.

use std::sync::Arc;

use arrow::datatypes::Schema;
use bytes::Bytes;
use tatami_expr::{Bounds, ColumnPath, Evidence, Predicate, Verdict};
use tatami_file::Reader;
use tatami_runtime::Result;

use crate::Snapshot;
use crate::data_file::DataFile;
use crate::record::{decode, encode};

/// The manifest has the bounds of this many columns, and of the keys. The others prune once the file is open.
const BOUNDED_COLUMNS: usize = 48;

/// Whether every column of the file is named, and each name with its encoded bounds, or with nothing.
type PackedBounds<'a> = (bool, Vec<(&'a str, &'a [u8])>);

pub(crate) fn pack_bounds(reader: &Reader, key: Option<&str>) -> Result<Bytes> {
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
