//! The tatami file: columns in row groups, large values in a blob region, and sections that hold anything else.
//!
//! A [`Writer`] streams record batches into a file. A [`Reader`] plans scans that skip what statistics rule out, and
//! fetches single rows. `docs/format.md` gives the bytes.
//!
//! ```
//! use arrow::array::record_batch;
//! use tatami_file::{Reader, WriteOptions, Writer};
//! use tatami_runtime::Resources;
//! use tatami_storage::Location;
//!
//! let folder = tempfile::tempdir()?;
//! let location = Location::from(folder.path().join("pages.tatami").as_path());
//! let batch = record_batch!(("url", Utf8, ["https://a/1", "https://a/2"]), ("status", Int16, [200, 404]))?;
//!
//! let resources = Resources::default();
//! let mut writer = Writer::new(location.create(false)?, batch.schema(), &WriteOptions::default(), &resources)?;
//! writer.write(&batch)?;
//! writer.end_rows()?.commit()?;
//!
//! let reader = Reader::open(location.open()?)?;
//! assert_eq!(reader.take(&[1], &[0, 1], &resources)?, batch.slice(1, 1));
//! # Ok::<(), tatami_runtime::Error>(())
//! ```

mod blob;
mod bloom;
mod layout;
mod read;
mod scan;
mod sort;
mod write;
mod zones;

pub use layout::{
    MAX_GROUP_ROWS, MAX_ROWS, RequiredFeatures, SectionId, has_magic, record, schema_from_bytes, schema_to_bytes,
};
pub use read::{ColumnDescription, Description, Reader, Region, RegionKind};
pub use scan::{GroupPruning, ScanPlan, ScanRequest, ScanTask, Scanned, Skip, ZonePruning};
pub use sort::{Shuffler, Sorter};
pub use tatami_codec::{Candidate, Compression, Trial, concat, interleave, raw_bytes};
pub use write::{Closing, MAX_GROUP_BYTES, WriteOptions, Writer};
