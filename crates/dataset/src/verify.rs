//! Checks a whole dataset.

use tatami_runtime::{Resources, Result};

use crate::{Catalog, Dataset, Fragment};

/// A file with no more bytes of values than this has no use for several threads.
const SMALL_BYTES: u64 = 1 << 20;

impl Dataset {
    /// Checks every checksum, that statistics and bloom filters agree with the data, and each index with its rows.
    pub fn verify(&self) -> Result<()> {
        let side_by_side = self.io_resources();
        let memory = self.resources.memory / side_by_side.threads.min(self.fragments().len()).max(1);
        let alone = self.with_resources(Resources { threads: 1, memory, ..self.resources.clone() });
        let large = side_by_side.map(self.fragments(), |fragment| {
            let columns = fragment.describe()?.columns;
            match columns.iter().flatten().map(|column| column.raw_bytes).fold(0, u64::saturating_add) {
                ..=SMALL_BYTES => alone.verify_fragment(fragment).map(|()| None),
                _ => Ok(Some(fragment)),
            }
        })?;
        large.into_iter().flatten().try_for_each(|fragment| self.verify_fragment(fragment))?;
        self.catalog().map_or(Ok(()), Catalog::verify)
    }

    fn verify_fragment(&self, fragment: &Fragment) -> Result<()> {
        fragment.verify_files(&self.resources)?;
        fragment.indexes()?.into_iter().try_for_each(|index| self.verify_index(fragment, index))
    }
}
