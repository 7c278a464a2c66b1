//! What the layer above provides: anything that can be opened by name.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tatami_dataset::{Dataset, SearchRequest};
use tatami_runtime::{Resources, Result};
use tatami_storage::Location;

/// Batches of one schema.
pub type BatchStream = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Opens the files, folders, globs and URLs that statements name.
pub trait Files: Send + Sync {
    /// Opens a source or an input of any format.
    fn open(&self, name: &str, resources: &Resources) -> Result<Opened>;

    /// Opens an input as CSV, whatever its name. `options` are the names and values of those that a read takes.
    fn open_csv(&self, name: &str, options: &[(String, String)], resources: &Resources) -> Result<Box<dyn Input>>;

    /// Opens a source for `search()`, indexing it first if need be.
    fn open_for_search(
        &self,
        name: &str,
        request: &SearchRequest,
        has_embedder: bool,
        resources: &Resources,
    ) -> Result<Dataset>;
}

/// What a name turned out to be.
pub enum Opened {
    /// tatami's own files.
    Stored(Dataset),
    /// Anything else.
    Input(Box<dyn Input>),
}

/// Rows in another format, which can be read any number of times.
pub trait Input: Send + Sync {
    /// The columns. They are final.
    fn schema(&self) -> SchemaRef;

    /// The files that it reads.
    fn locations(&self) -> Vec<Location>;

    /// Their size in bytes.
    fn size(&self) -> u64;

    /// Streams the named columns, which may be none, and may include `_row` and `_file`.
    fn read(&self, columns: &[String]) -> Result<BatchStream>;
}
