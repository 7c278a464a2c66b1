//! Checksummed range reads and atomic writes, on disk, in buckets and over HTTP.
//!
//! A [`Location`] names a file and carries the [`Store`] that holds it. It opens as an [`Object`], which is read by
//! ranges, or is created as an [`Output`], which appears whole or not at all. A long section that is read at random is
//! written by a [`PagedWriter`] and read through a [`View`].

mod block;
mod bucket;
pub mod cache;
mod disk_cache;
mod distant;
mod glob;
mod intercept;
mod local;
mod location;
mod memory;
mod object;
mod output;
mod paged;
mod read_ahead;
mod remote;
mod store;
mod url;
mod web;

pub use block::{Block, checksum};
pub use cache::set_cache_limit;
pub use disk_cache::DEFAULT_DISK_CACHE_BYTES;
pub use intercept::{Call, Fault};
pub use local::sync_folder;
pub use location::{Entry, Location};
pub use object::{IoStats, Object};
pub use output::{Output, UploadCleanup, discard_unfinished};
pub use paged::{Extent, Paged, PagedWriter, View};
pub use read_ahead::ReadAhead;
pub use remote::set_remote_resources;
pub use store::{Depth, Listing, OpenFile, Store, Upload};
pub use web::Endpoint;
