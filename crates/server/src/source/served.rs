//! One version of the source, and whether its files are still there.

use std::sync::Arc;

use tatami::internal::Fragment;
use tatami::{Dataset, IndexSpec, Result, VectorSpec};

/// One version, with its indexes open, so that no request waits for that.
pub struct Served {
    pub dataset: Dataset,
    pub index: Option<IndexSpec>,
    pub vectors: Vec<VectorSpec>,
    /// The columns of large text, and of embeddings.
    pub blobs: Vec<String>,
    /// The size of its files.
    pub bytes: u64,
    /// Changes whenever the rows or columns do.
    pub fingerprint: String,
}

/// What has become of a version's files, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileStatus {
    Unchanged,
    /// One was replaced, or could not be looked at.
    InDoubt,
    Missing,
}

impl Served {
    pub fn new(dataset: Dataset) -> Result<Arc<Self>> {
        let index = dataset.has_index()?.then(|| dataset.index_spec().cloned()).transpose()?;
        let blobs = dataset.long_columns()?;
        let vectors = dataset.vector_specs()?.to_vec();
        let bytes = dataset.fragments().iter().map(|file| file.bytes()).sum::<Result<_>>()?;
        let fingerprint = format!("{:016x}", dataset.fingerprint()?);
        Ok(Arc::new(Self { dataset, index, vectors, blobs, bytes, fingerprint }))
    }

    /// The column in which a later row replaces an earlier one. A sort key is no such column.
    pub fn unique_key(&self) -> Option<&str> {
        let key = tatami::collection::Snapshot::of(&self.dataset)?.key();
        // A key of several columns, or within a struct, is no column of a row.
        key.filter(|key| self.dataset.schema().index_of(key).is_ok())
    }

    /// Compares each open file with what now has its name.
    pub fn files(&self) -> FileStatus {
        let look = |file: &Fragment| -> Result<FileStatus> {
            let mut worst = FileStatus::Unchanged;
            for opened in file.entries()? {
                worst = worst.max(match opened.location.stat()? {
                    Some(now) if now.etag == opened.etag => FileStatus::Unchanged,
                    Some(_) => FileStatus::InDoubt,
                    None => FileStatus::Missing,
                });
            }
            Ok(worst)
        };
        match self.dataset.io_resources().map(self.dataset.fragments(), look) {
            Ok(all) => all.into_iter().max().unwrap_or(FileStatus::Unchanged),
            Err(_) => FileStatus::InDoubt,
        }
    }
}
