//! Files at `http://` and `https://` URLs as a [`Store`], and the Hugging Face Hub as another on the same reader.
//!
//! These use `object_store`'s HTTP client but not its HTTP store, which is for WebDAV: it needs HEAD, ranges and a
//! length, and follows the redirects again for every range.

mod download;
mod endpoint;
mod file;
mod hub;
mod resource;
mod site;
mod version;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use tatami_runtime::{Error, ErrorKind, Result, redact_url};

pub use self::endpoint::Endpoint;
use crate::remote::{RemoteSession, Variables};
use crate::store::read_only;
use crate::{Depth, Entry, Listing, Location, OpenFile, Store};
use file::WebFile;
pub(crate) use hub::Hub;
use site::{Site, explain};

/// The file that every collection has. Without a listing, a collection is the only folder that can be read.
const COLLECTION_MARKER: &str = "_collection";

/// One URL and what lies beneath it. It keeps the URL's secrets, so that no [`Location`] shows them.
#[derive(Clone)]
pub(crate) struct Web {
    site: Arc<Site>,
    /// As it was given.
    url: Url,
    /// The name of its [`Location`].
    name: String,
}

impl Web {
    pub(crate) fn new(text: &str, variables: &Variables) -> Result<Self> {
        let mut url = Url::parse(text).map_err(|error| Error::usage(format_args!("this is no valid URL: {error}")))?;
        url.set_fragment(None);
        let authorization = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<u8>>()))
        });
        let redacted = redact_url(url.as_str());
        let (address, query) = redacted.split_at(redacted.find('?').unwrap_or(redacted.len()));
        let name = format!("{}{query}", address.trim_end_matches('/'));
        Ok(Self { site: Arc::new(Site::new(&url, authorization, variables)?), url, name })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// What lies beneath the URL gets its query too, since one signature can cover a folder.
    fn url_of(&self, file: &Location) -> Result<Url> {
        let mut url = self.url.clone();
        if file.as_str() != self.name {
            url.set_path(Url::parse(file.address()).map_err(Error::usage)?.path());
        }
        Ok(url)
    }

    fn file(&self, file: &Location, pin: Option<&Entry>) -> Result<WebFile> {
        let mut url = self.url_of(file)?;
        // They go in a header. Neither call fails for a URL that has a host.
        let _ = (url.set_username(""), url.set_password(None));
        Ok(WebFile::new(&self.site, url, file, pin))
    }

    /// Whether the URL is that of a collection's folder.
    async fn is_collection(&self) -> Result<bool> {
        let marker = self.file(&Location::remote(&self.name, Arc::new(self.clone())).join(COLLECTION_MARKER), None)?;
        Ok(marker.resource.version().await.is_ok_and(|version| !version.is_html))
    }

    async fn look(self, location: Location) -> Result<Option<Entry>> {
        let file = self.file(&location, None)?;
        let is_given = location.as_str() == self.name;
        match file.resource.version().await {
            Err(failure) if failure.has_status(&[404, 410]) => Ok(None),
            // A server that allows no listing refuses a folder so, and a bucket a missing file too.
            Err(failure) if failure.has_status(&[400, 403]) && self.is_collection().await? => Ok(None),
            Err(failure) => Err(explain(failure)),
            // A page can be the server's index of a folder, or what it shows for anything that is missing.
            Ok(version) if version.is_html && (!is_given || self.is_collection().await?) => Ok(None),
            Ok(_) => file.describe().await.map(Some).map_err(explain),
        }
    }
}

impl Store for Web {
    fn is_remote(&self) -> bool {
        true
    }

    fn can_write(&self) -> bool {
        false
    }

    fn can_list(&self) -> bool {
        false
    }

    fn unredacted(&self, file: &Location) -> Option<String> {
        self.url_of(file).ok().map(String::from)
    }

    fn stat(&self, file: &Location) -> Result<Option<Entry>> {
        RemoteSession::ask(self.clone().look(file.clone()))
    }

    fn list(&self, folder: &Location, _: &str, _: Depth) -> Result<Listing> {
        // Only what would change a collection lists a folder in it.
        if folder.as_str() != self.name {
            return Err(read_only());
        }
        Err(Error::new(ErrorKind::NotFound, "the server has no such file or collection")
            .with_hint("HTTP can list no folder and match no pattern, so name each file"))
    }

    fn open(&self, file: &Location, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>> {
        Ok(Arc::new(self.file(file, pin)?))
    }
}
