//! Looks at a bucket's replies before `object_store` does, for what it would lose: the headers of a refusal, an error
//! under a status of 200, and the slash that ends a folder marker.

use std::collections::HashSet;

use async_trait::async_trait;
use http::Method;
use object_store::client::{HttpClient, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService};
use tatami_runtime::{Error, ErrorKind};

use crate::remote::{Connector, Refusal, Transport};

/// The keys in a page of a listing that ended in a slash, without it. Consoles mark a folder by such an object.
#[derive(Clone, Default)]
pub(super) struct FolderMarkers(pub HashSet<String>);

#[derive(Debug)]
pub(super) struct Inspected {
    pub transport: Transport,
    /// Google unpacks an object that was stored as gzip, and then ignores ranges, unless the client accepts gzip.
    pub accepts_gzip: bool,
}

impl Inspected {
    pub(super) fn connector(self) -> Connector {
        Connector(HttpClient::new(self))
    }
}

#[async_trait]
impl HttpService for Inspected {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut parameters = request.uri().query().unwrap_or_default().split('&');
        let is_listing = parameters.any(|parameter| matches!(parameter, "list-type=2" | "comp=list"));
        let is_answered_in_xml = is_listing || request.method() == Method::POST;
        if self.accepts_gzip && !is_answered_in_xml {
            request.headers_mut().insert(http::header::ACCEPT_ENCODING, http::HeaderValue::from_static("gzip"));
        }
        let response = self.transport.call(request).await?;
        if !response.status().is_success() {
            return Err(HttpError::new(HttpErrorKind::Unknown, Refusal::read(response).await));
        }
        if !is_answered_in_xml {
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        let bytes = body.bytes().await?;
        let xml = String::from_utf8_lossy(&bytes);
        // This includes the error for one key in a batch of deletions.
        if xml.contains("<Error>") {
            let refusal = Refusal { status: head.status, headers: head.headers, body: xml.into_owned() };
            return Err(HttpError::new(HttpErrorKind::Unknown, refusal));
        }
        if xml.contains("<IsTruncated>true<") && !xml.contains("<NextContinuationToken>") {
            let error = Error::new(ErrorKind::Io, "the server gave part of a listing, and no way to get the rest");
            return Err(HttpError::new(HttpErrorKind::Decode, error));
        }
        head.extensions.insert(folder_markers(&xml));
        Ok(HttpResponse::from_parts(head, bytes.into()))
    }
}

fn folder_markers(xml: &str) -> FolderMarkers {
    let ends = xml.match_indices("/</Key>").chain(xml.match_indices("/</Name>"));
    let key_before = |(end, _): (usize, &str)| {
        let start = xml[..end].rfind('<')?;
        let (_, key) = xml[start..end].split_once('>')?;
        Some(quick_xml::escape::unescape(key).ok()?.into_owned())
    };
    FolderMarkers(ends.filter_map(key_before).collect())
}
