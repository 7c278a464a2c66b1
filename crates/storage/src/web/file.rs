//! A file on the web, and the ETag that it is given where the server's will not do.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use reqwest::Url;
use tatami_runtime::{FILE_SUFFIX, Result};

use super::download::IN_MEMORY_BYTES;
use super::resource::{Expected, Resource};
use super::site::{Site, explain};
use crate::remote::{Attempt, RemoteSession, read_in_pieces};
use crate::{Entry, Location, OpenFile};

/// Fewer than for a bucket, since a web server may be a small one.
const IN_FLIGHT: usize = 16;
/// These start an ETag that is a hash: of the whole file, or of its end. A server's own has no space.
const CONTENT: &str = "content ";
const TAIL: &str = "tail ";
/// How much of a tatami file's end is hashed to tell its versions apart, when the server gives no ETag.
const TAIL_BYTES: u64 = 16 << 10;

#[derive(Clone)]
pub(super) struct WebFile {
    pub resource: Arc<Resource>,
    location: Location,
    entry: Arc<OnceLock<Entry>>,
}

impl WebFile {
    /// Opens the version that `pin` describes, or else the one that the first request finds.
    pub(super) fn new(site: &Arc<Site>, url: Url, location: &Location, pin: Option<&Entry>) -> Self {
        let expected = pin.map_or_else(Expected::default, |pin| {
            let hash = pin.etag.strip_prefix(CONTENT).and_then(|hex| blake3::Hash::from_hex(hex).ok());
            let is_ours = hash.is_some() || pin.etag.starts_with(TAIL);
            Expected { size: Some(pin.size), validator: (!is_ours).then(|| pin.etag.clone()), hash }
        });
        Self::expecting(site, url, location, expected, pin)
    }

    /// Opens a URL that is never given to other content, and whose ETag was learnt elsewhere.
    pub(super) fn immutable(site: &Arc<Site>, url: Url, entry: &Entry) -> Self {
        let expected = Expected { size: Some(entry.size), ..Expected::default() };
        Self::expecting(site, url, &entry.location, expected, Some(entry))
    }

    fn expecting(site: &Arc<Site>, url: Url, location: &Location, expected: Expected, entry: Option<&Entry>) -> Self {
        Self {
            resource: Arc::new(Resource::new(site.clone(), url, expected)),
            location: location.clone(),
            entry: Arc::new(entry.cloned().map_or_else(OnceLock::new, OnceLock::from)),
        }
    }

    pub(super) async fn describe(&self) -> Attempt<Entry> {
        let version = self.resource.version().await?;
        let size = self.resource.size().await?;
        let etag = match version.validator() {
            // Servers differ in what they say of a file that has no range to give.
            _ if size == 0 => format!("{CONTENT}{}", blake3::hash(&[])),
            Some(etag) if version.etag.is_some() => etag,
            // The end of such a file holds the checksums of the rest.
            _ if self.location.name().ends_with(FILE_SUFFIX) => {
                format!("{TAIL}{}", blake3::hash(&self.resource.read_tail(TAIL_BYTES).await?))
            }
            // A time in whole seconds can miss a change, so a small file is not left to it.
            Some(size_and_time) if size > IN_MEMORY_BYTES => size_and_time,
            _ => format!("{CONTENT}{}", self.resource.fresh_copy().await?.hash()),
        };
        let entry =
            Entry { location: self.location.clone(), size, modified: version.modified.unwrap_or(UNIX_EPOCH), etag };
        Ok(self.entry.get_or_init(|| entry).clone())
    }
}

impl OpenFile for WebFile {
    fn entry(&self) -> Result<Entry> {
        if let Some(entry) = self.entry.get() {
            return Ok(entry.clone());
        }
        let file = self.clone();
        RemoteSession::ask(async move { file.describe().await.map_err(explain) })
    }

    fn read_tail(&self, length: u64) -> Result<Bytes> {
        if length == 0 {
            return Ok(Bytes::new());
        }
        let resource = self.resource.clone();
        RemoteSession::ask(async move { resource.read_tail(length).await.map_err(explain) })
    }

    fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let resource = self.resource.clone();
        let fetch = move |range| {
            let resource = resource.clone();
            async move { resource.read(range).await.map_err(explain) }
        };
        RemoteSession::ask(read_in_pieces(ranges.to_vec(), IN_FLIGHT, fetch))
    }

    fn check_reads(&self) -> Result<()> {
        Ok(())
    }
}
