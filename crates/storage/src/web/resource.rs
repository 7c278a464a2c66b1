//! The bytes at one URL: by ranges if the server sends them, and from a copy if not.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::StreamExt;
use object_store::client::{HttpResponse, HttpResponseBody};
use quick_cache::sync::Cache;
use reqwest::Url;
use tatami_runtime::{Error, ErrorKind, Result};
use tokio::sync::Mutex;

use super::download::{Download, Downloads};
use super::site::Site;
use super::version::ServedVersion;
use crate::object::{changed, index};
use crate::remote::{Attempt, RemoteSession, RequestFailure};

/// How many URLs the process remembers.
const REMEMBERED: usize = 4096;
/// How a server refuses a signed URL that has expired.
const EXPIRED: [u16; 5] = [400, 401, 403, 404, 410];

/// What all readers of a URL share.
#[derive(Default)]
struct UrlState {
    /// Where its redirects end, so that they are followed once and not for each range.
    target: Mutex<Option<Url>>,
    downloading: Mutex<()>,
}

struct Urls(Cache<String, Arc<UrlState>>);

impl Default for Urls {
    fn default() -> Self {
        Self(Cache::new(REMEMBERED))
    }
}

/// What is known of the version to read, from an earlier look.
#[derive(Default)]
pub(super) struct Expected {
    pub size: Option<u64>,
    pub validator: Option<String>,
    /// If there is one, only a whole copy can show that it is the same file.
    pub hash: Option<blake3::Hash>,
}

pub(super) struct Resource {
    site: Arc<Site>,
    url: Url,
    expected: Expected,
    /// From the first reply. All others must agree.
    seen: OnceLock<ServedVersion>,
    copy: OnceLock<Arc<Download>>,
}

struct Reply {
    version: ServedVersion,
    /// Where the body starts in the file; `None` if it is the whole file.
    start: Option<u64>,
    body: HttpResponseBody,
}

impl Resource {
    pub(super) fn new(site: Arc<Site>, url: Url, expected: Expected) -> Self {
        Self { site, url, expected, seen: OnceLock::new(), copy: OnceLock::new() }
    }

    /// Asks for one byte, and not for a HEAD, since a URL is signed for one method.
    pub(super) async fn version(&self) -> Attempt<&ServedVersion> {
        if let Some(version) = self.seen.get() {
            return Ok(version);
        }
        let ask = || async {
            let _connection = RemoteSession::current()?.connection().await;
            let reply = self.request(Some("bytes=0-0")).await?;
            if reply.start.is_some() {
                // The connection is used again only if the body is read.
                reply.body.bytes_stream().next().await;
            }
            Ok(reply.version)
        };
        let version = match self.site.retry().run(ask).await {
            // An empty file has no first byte.
            Err(failure) if failure.has_status(&[416]) => ServedVersion { size: Some(0), ..ServedVersion::default() },
            version => version?,
        };
        Ok(self.seen.get_or_init(|| version))
    }

    pub(super) async fn size(&self) -> Attempt<u64> {
        if let Some(size) = self.expected.size.or(self.copy.get().map(|copy| copy.size)) {
            return Ok(size);
        }
        match self.version().await?.size {
            Some(size) => Ok(size),
            None => Ok(self.copy().await?.size),
        }
    }

    pub(super) async fn read_tail(&self, length: u64) -> Attempt<Bytes> {
        if self.is_unknown() && length == u64::MAX {
            let copy = self.fresh_copy().await?;
            return Ok(copy.read(0..copy.size)?);
        }
        if self.is_unknown() {
            match self.site.retry().run(|| self.try_suffix(length)).await {
                Ok(Some(tail)) => return Ok(tail),
                // Some servers count a range only from the start.
                Ok(None) => {}
                Err(failure) if failure.has_status(&[400, 416, 501]) => {}
                Err(failure) => return Err(failure),
            }
        }
        let size = self.size().await?;
        self.read(size.saturating_sub(length)..size).await
    }

    /// The last `length` bytes, if the server sends just those.
    async fn try_suffix(&self, length: u64) -> Attempt<Option<Bytes>> {
        let _connection = RemoteSession::current()?.connection().await;
        let Reply { version, start, body } = self.request(Some(&format!("bytes=-{length}"))).await?;
        let Some(size) = version.size.filter(|size| start.unwrap_or(0) == size.saturating_sub(length)) else {
            return Ok(None);
        };
        let mut tail = Vec::new();
        let wanted = index(size.min(length));
        let is_whole = read_body(body, &mut tail, wanted).await.is_ok() && tail.len() == wanted;
        Ok(is_whole.then(|| tail.into()))
    }

    /// A reply that is cut short is taken up where it ended.
    pub(super) async fn read(&self, range: Range<u64>) -> Attempt<Bytes> {
        if self.copy.get().is_some() || self.expected.hash.is_some() {
            return Ok(self.copy().await?.read(range)?);
        }
        let length = index(range.end - range.start);
        let mut bytes = Vec::with_capacity(length);
        let mut retry = self.site.retry();
        while bytes.len() < length {
            let before = bytes.len();
            let outcome = self.try_range(range.start + before as u64..range.end, &mut bytes).await;
            if bytes.len() > before {
                retry.note_progress();
            }
            match outcome {
                Ok(false) => return Ok(self.copy().await?.read(range)?),
                Ok(true) if bytes.len() > before => {}
                Ok(true) => retry.pause_after(RequestFailure::Broken("it holds no bytes".to_owned())).await?,
                Err(failure) if failure.has_status(&[416]) => return Err(changed().into()),
                Err(failure) => retry.pause_after(failure).await?,
            }
        }
        Ok(bytes.into())
    }

    /// Appends as much of `range` as comes. It gives `false` if the server sends no ranges.
    async fn try_range(&self, range: Range<u64>, bytes: &mut Vec<u8>) -> Attempt<bool> {
        let _connection = RemoteSession::current()?.connection().await;
        let reply = self.request(Some(&format!("bytes={}-{}", range.start, range.end - 1))).await?;
        if reply.start != Some(range.start) {
            return Ok(false);
        }
        let end = bytes.len() + index(range.end - range.start);
        read_body(reply.body, bytes, end).await.map(|()| true)
    }

    /// A copy of this version, which an earlier reader may have made.
    async fn copy(&self) -> Attempt<&Arc<Download>> {
        let shared = self.shared()?;
        let _alone = shared.downloading.lock().await;
        let validator = self.seen.get().and_then(ServedVersion::validator);
        let is_this_version = |copy: &Arc<Download>| match self.expected.hash {
            Some(hash) => copy.hash() == hash,
            None => validator.is_some() && copy.version.validator() == validator,
        };
        match RemoteSession::current()?.state::<Downloads>().find(&self.key()).filter(is_this_version) {
            Some(copy) => Ok(self.copy.get_or_init(|| copy)),
            None => self.fresh_copy().await,
        }
    }

    /// Downloads the file, unless this reader has.
    pub(super) async fn fresh_copy(&self) -> Attempt<&Arc<Download>> {
        if let Some(copy) = self.copy.get() {
            return Ok(copy);
        }
        let mut download = Download::default();
        let mut retry = self.site.retry();
        let mut furthest = 0;
        while let Err(failure) = self.try_download(&mut download).await {
            if download.size > furthest {
                furthest = download.size;
                retry.note_progress();
            }
            retry.pause_after(failure).await?;
        }
        if self.expected.hash.is_some_and(|hash| hash != download.hash()) {
            return Err(changed().into());
        }
        let download = Arc::new(download);
        RemoteSession::current()?.state::<Downloads>().keep(&self.key(), download.clone());
        Ok(self.copy.get_or_init(|| download))
    }

    /// Goes on from where `download` ends, or starts it again if the server cannot.
    async fn try_download(&self, download: &mut Download) -> Attempt<()> {
        let _connection = RemoteSession::current()?.connection().await;
        let range = (download.size > 0).then(|| format!("bytes={}-", download.size));
        let reply = self.request(range.as_deref()).await?;
        match reply.start {
            None | Some(0) => *download = Download::new(reply.version),
            Some(start) if start == download.size => {}
            Some(_) => return Err(Error::new(ErrorKind::Io, "the server sent another range than was asked for").into()),
        }
        let mut chunks = reply.body.bytes_stream();
        while let Some(chunk) = chunks.next().await {
            download.append(&chunk?)?;
        }
        match download.version.size.or(self.expected.size) {
            Some(size) if download.size < size => {
                Err(RequestFailure::Broken(format!("{} of {size} bytes came", download.size)))
            }
            _ => Ok(()),
        }
    }

    /// One try, whose reply must be of the version that is being read.
    async fn request(&self, range: Option<&str>) -> Attempt<Reply> {
        let response = self.get(range).await?;
        let (version, start) = ServedVersion::of(&response)?;
        let Expected { size, validator, .. } = &self.expected;
        let is_expected = size.zip(version.size).is_none_or(|(expected, found)| expected == found)
            && validator.clone().zip(version.validator()).is_none_or(|(expected, found)| expected == found);
        if !is_expected || !self.seen.get_or_init(|| version.clone()).agrees_with(&version) {
            return Err(changed().into());
        }
        Ok(Reply { version, start, body: response.into_body() })
    }

    /// Asks where the redirects ended last time. It follows them again on a first look, or if that URL has expired.
    async fn get(&self, range: Option<&str>) -> Attempt<HttpResponse> {
        let shared = self.shared()?;
        let mut expired = None;
        loop {
            let mut target = shared.target.lock().await;
            let Some(known) = target.clone().filter(|_| !self.is_unknown() && *target != expired) else {
                let (found, response) = self.site.get(&self.url, range).await?;
                *target = Some(found);
                return Ok(response);
            };
            drop(target);
            match self.site.get(&known, range).await {
                Err(failure) if known != self.url && failure.has_status(&EXPIRED) => expired = Some(known),
                outcome => return outcome.map(|(_, response)| response),
            }
        }
    }

    fn is_unknown(&self) -> bool {
        self.expected.size.is_none() && self.seen.get().is_none()
    }

    fn shared(&self) -> Result<Arc<UrlState>> {
        RemoteSession::current()?.state::<Urls>().0.get_or_insert_with(&self.key(), || Ok(Arc::default()))
    }

    /// Another user may get another file, or none.
    fn key(&self) -> String {
        format!("{} {}", self.url, self.site.authorization.as_deref().unwrap_or_default())
    }
}

/// Appends a body to `bytes`, but not beyond a length of `end`.
async fn read_body(body: HttpResponseBody, bytes: &mut Vec<u8>, end: usize) -> Attempt<()> {
    let mut chunks = body.bytes_stream();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk?;
        let room = end - bytes.len();
        bytes.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            break;
        }
    }
    Ok(())
}
