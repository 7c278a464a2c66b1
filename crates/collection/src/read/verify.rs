//! Checks all that a version's manifest says of its objects.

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

    /// Checks every object against the hash in the manifest, and the key index against the keys.
    pub(crate) fn verify(&self) -> Result<()> {
        let collection = self.collection();
        let whole =
            self.data_files().iter().map(|file| &file.stored).chain(self.state().keys.iter().map(|keys| &keys.stored));
        collection
            .io_resources()
            .at_bytes_per_thread(VERIFY_BYTES)
            .map(whole, |stored| collection.check_hash(stored))?;
        collection.io_resources().map(self.data_files(), |file| file.origins.load(collection, file.rows).map(drop))?;
        self.inputs()?;
        self.blocked()?;
        self.verify_keys()
    }
}

impl Collection {
    /// Reads a whole object, and checks its hash.
    fn check_hash(&self, stored: &ObjectRef) -> Result<()> {
        let hash = blake3::Hasher::new().update_reader(self.open_listed(stored)?.stream()?)?.finalize();
        if hash == stored.hash { Ok(()) } else { Err(not_as_listed().at(self.locate(stored.id))) }
    }
}
