//! Checks a whole dataset.

use tatami_runtime::{Result, Unit};

use crate::Dataset;
use crate::collection::Snapshot;

impl Dataset {
    /// Checks every checksum, that statistics and bloom filters agree with the data, and the index with the text.
    pub fn verify(&self) -> Result<()> {
        for fragment in self.fragments() {
            fragment.reader()?.verify(&self.resources)?;
            fragment.live()?;
            if let Some(index) = fragment.index()? {
                let stage = format!("checking the index of {}", fragment.location().name());
                self.resources.begin(&stage, Some(fragment.stored_rows()), Unit::Items);
                tatami_search::verify(index, self.stored_text(fragment, index.spec())?, &self.resources.share(55))
                    .map_err(|error| error.at(fragment.location()))?;
            }
        }
        self.snapshot().map_or(Ok(()), Snapshot::verify)
    }
}
