//! Checks a whole dataset.

use tatami_runtime::{Resources, Result, Unit};

use crate::{Catalog, Dataset, Fragment};

/// A file with no more bytes of values than this has no use for several threads.
const SMALL_BYTES: u64 = 1 << 20;

impl Dataset {
    /// Checks every checksum, that statistics and bloom filters agree with the data, and the index with the text.
    pub fn verify(&self) -> Result<()> {
        let side_by_side = self.io_resources();
        let memory = self.resources.memory / side_by_side.threads.min(self.fragments().len()).max(1);
        let alone = self.with_resources(Resources { threads: 1, memory, ..self.resources.clone() });
        let large = side_by_side.map(self.fragments(), |fragment| {
            let columns = fragment.reader()?.describe()?.columns;
            match columns.iter().fold(0, |sum, column| column.raw_bytes.saturating_add(sum)) {
                ..=SMALL_BYTES => alone.verify_file(fragment).map(|()| None),
                _ => Ok(Some(fragment)),
            }
        })?;
        large.into_iter().flatten().try_for_each(|fragment| self.verify_file(fragment))?;
        self.catalog().map_or(Ok(()), Catalog::verify)
    }

    fn verify_file(&self, fragment: &Fragment) -> Result<()> {
        fragment.reader()?.verify(&self.resources)?;
        fragment.live()?;
        let Some(index) = fragment.index()? else { return Ok(()) };
        let stage = format!("checking the index of {}", fragment.location().name());
        self.resources.begin(&stage, Some(fragment.stored_rows()), Unit::Items);
        tatami_search::verify(index, self.stored_text(fragment, index.spec())?, &self.resources.share(55))
            .map_err(|error| error.at(fragment.location()))
    }
}
