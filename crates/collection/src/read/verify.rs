//! Checks all that a version's manifest says of its objects.

use std::collections::BTreeMap;

use tatami_expr::bloom;
use tatami_runtime::{Error, Result};

use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;
use crate::store::object::{ObjectRef, not_as_listed};

/// What streaming one object holds in memory: a rough upper bound.
const VERIFY_BYTES: usize = 64 << 20;

impl Snapshot {
    fn verify_keys(&self) -> Result<()> {
        let Some(column) = self.settings().and_then(|settings| settings.lookup_column()) else { return Ok(()) };
        for batch in self.keys_from(0, column)? {
            let (keys, file_of_row) = batch?;
            let found = self.find_keys(&bloom::hashes(&keys)?)?;
            let nulls = keys.logical_nulls();
            let present = (0..keys.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
            if let Some((_, index)) =
                present.map(|row| file_of_row[row]).enumerate().find(|pair| found.binary_search(pair).is_err())
            {
                return Err(Error::corrupt("the collection's key index lacks some of its keys")
                    .at(self.collection().locate(self.data_files()[index].id())));
            }
        }
        Ok(())
    }

    /// Checks every object against the hash in the manifest, those of tagged versions too, and the key index against
    /// the keys.
    pub(crate) fn verify(&self) -> Result<()> {
        let collection = self.collection();
        let mut tables = self.all_tagged()?;
        tables.push(self.clone());
        let mut whole = BTreeMap::new();
        for table in &tables {
            let keys = table.state().keys.iter().map(|keys| &keys.stored);
            let files = table.data_files().iter().flat_map(|file| file.stored_files());
            whole.extend(files.chain(keys).map(|stored| (stored.id, stored)));
        }
        collection
            .io_resources()
            .at_bytes_per_thread(VERIFY_BYTES)
            .map(whole.into_values(), |stored| collection.check_hash(stored))?;
        tables.iter().try_for_each(Self::verify_records)?;
        self.verify_keys()
    }

    fn verify_records(&self) -> Result<()> {
        let collection = self.collection();
        collection.io_resources().map(self.data_files(), |file| {
            for progress in &file.parts().progress {
                progress.load(collection, file.rows)?;
            }
            file.load_deleted(collection)?;
            file.origins.load(collection, file.rows).map(drop)
        })?;
        self.inputs()?;
        self.blocked().map(drop)
    }
}

impl Collection {
    /// Reads a whole object, and checks its hash.
    fn check_hash(&self, stored: &ObjectRef) -> Result<()> {
        let hash = blake3::Hasher::new().update_reader(self.open_listed(stored)?.stream()?)?.finalize();
        if hash == stored.hash { Ok(()) } else { Err(not_as_listed().at(self.locate(stored.id))) }
    }
}
