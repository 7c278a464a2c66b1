//! Rules files out of a scan by the manifest's bounds and the key index.

use std::sync::Arc;

use arrow::datatypes::Schema;
use tatami_expr::{Bounds, ColumnPath, Evidence, Predicate, Verdict};
use tatami_runtime::Result;

use crate::format::bounds::PackedBounds;
use crate::format::data_file::DataFile;
use crate::format::history::ColumnHistory;
use crate::read::snapshot::Snapshot;
use crate::store::record::decode;

impl Snapshot {
    /// For each file, whether it may hold a row that passes `predicate`. No data file is opened.
    pub(crate) fn may_match(&self, predicate: &Predicate) -> Result<Vec<bool>> {
        let schema = self.schema();
        let history = self.history();
        let key = self.settings().and_then(|settings| schema.index_of(settings.lookup_column()?).ok());
        let probes =
            predicate.probes().into_iter().filter(|(path, _)| Some(path.column) == key && path.fields.is_empty());
        let hashes: Vec<u64> = probes.flat_map(|(_, hashes)| hashes).copied().collect();
        let mut lacks_keys = vec![!hashes.is_empty(); self.data_files().len()];
        for (_, file) in self.find_keys(&hashes)? {
            lacks_keys[file] = false;
        }

        let passes = |evidence: &FileEvidence<'_>| predicate.test(evidence) != Verdict::Never;
        // If no file without the keys can pass, the bounds of such files need not be decoded.
        let may_lack_keys =
            passes(&FileEvidence { schema, history, file: None, bounds: (false, Vec::new()), lacking: key });
        let test = |(file, lacks_keys): (&Arc<DataFile>, bool)| {
            let lacking = key.filter(|_| lacks_keys);
            Ok((may_lack_keys || !lacks_keys)
                && passes(&FileEvidence { schema, history, file: Some(file), bounds: decode(&file.bounds)?, lacking }))
        };
        self.data_files().iter().zip(lacks_keys).map(test).collect()
    }
}

struct FileEvidence<'a> {
    schema: &'a Schema,
    history: &'a ColumnHistory,
    /// `None` stands for any file.
    file: Option<&'a DataFile>,
    /// Those of the main file.
    bounds: PackedBounds<'a>,
    /// The key column, if the file has none of the keys that the predicate asks for.
    lacking: Option<usize>,
}

impl Evidence for FileEvidence<'_> {
    fn bounds(&self, path: &ColumnPath) -> Option<Bounds> {
        let name = self.schema.field(path.column).name();
        let file = self.file?;
        let all_null = || Bounds::all_null(file.rows.into());
        let of_part: PackedBounds<'_>;
        let (epoch, (complete, columns)) = match file.parts().holder_of(name, self.history) {
            Some(part) => {
                of_part = decode(&part.bounds).ok()?;
                (part.epoch, &of_part)
            }
            None => (file.parts().epoch, &self.bounds),
        };
        let Some(written) = self.history.name_at(epoch, name) else { return Some(all_null()) };
        let is_first_of_its_name = self.schema.fields().find(name).is_some_and(|(index, _)| index == path.column);
        match columns.iter().find(|(column, _)| *column == written) {
            Some((_, bounds)) if path.fields.is_empty() && is_first_of_its_name => decode(bounds).ok(),
            Some(_) => None,
            None => complete.then(all_null),
        }
    }

    fn may_contain(&self, path: &ColumnPath, _: &[u64]) -> bool {
        self.lacking != Some(path.column)
    }
}
