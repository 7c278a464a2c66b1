//! An input that one machine has listed, for another to read.

use std::fmt;

use serde::{Deserialize, Serialize};
use tatami_dataset::MessageKind;
use tatami_expr::Partition;
use tatami_formats::InputFile;
use tatami_runtime::redact;

use super::{AddJob, AddOptions, Collection};
use crate::{Error, Location, Result};

/// An input that is not in a collection yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pending {
    /// Its absolute path or URL. A URL keeps its signature, since the other machine needs it.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// The `key=value` folders that it was found in, which its name alone does not tell.
    partition: Partition,
}

impl Pending {
    /// The message that names this input to a worker.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        MessageKind::PendingInput.encode(self)
    }

    /// Reads that message.
    pub fn from_bytes(message: &[u8]) -> Result<Self> {
        MessageKind::PendingInput.decode(message)
    }

    pub(super) fn of(file: &InputFile) -> Result<Self> {
        if file.is_pipe() {
            return Err(Error::usage("another machine cannot read a pipe").at(&file.entry.location));
        }
        Ok(Self { name: file.entry.location.unredacted(), bytes: file.entry.size, partition: file.partition.clone() })
    }

    pub(super) fn find(&self, collection: &Collection, options: &AddOptions) -> Result<Vec<InputFile>> {
        let Some(entry) = Location::parse(&self.name)?.stat()? else {
            // A table that is a folder.
            return Ok(AddJob::discover(collection, std::slice::from_ref(&self.name), options)?.files);
        };
        let mut file = InputFile::new(entry);
        file.partition.clone_from(&self.partition);
        Ok(vec![file])
    }
}

impl fmt::Debug for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("name", &redact(&self.name)).field("bytes", &self.bytes).finish_non_exhaustive()
    }
}
