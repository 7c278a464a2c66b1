//! Requests to one web site, and to wherever it redirects them.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Method;
use object_store::client::{HttpResponse, HttpService};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use tatami_runtime::{Error, ErrorKind, Result, redact_url};

use crate::remote::{
    Attempt, Patience, Refusal, RemoteSession, RequestFailure, Retry, TransportOptions, Variables, request,
    requested_wait,
};

/// As many as a browser follows, by the Fetch standard.
const MAX_REDIRECTS: usize = 20;
/// A longer pause is not waited out ahead of time: the next request fails, and says why.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

/// A shorter value in a signed URL is a term such as its lifetime, and may be a part of any word.
const MIN_SECRET_BYTES: usize = 6;

/// Until when servers have asked to be left alone. It holds back all requests, not only the one that was told.
#[derive(Default)]
struct Pauses(Mutex<BTreeMap<String, Instant>>);

pub(super) struct Site {
    /// The scheme, host and port.
    pub origin: String,
    /// A header's value, which is sent to `origin` and nowhere else.
    pub authorization: Option<String>,
    patience: Patience,
    has_answered: AtomicBool,
}

impl Site {
    pub(super) fn new(url: &Url, authorization: Option<String>, variables: &Variables) -> Result<Self> {
        let patience = Patience::from_variables(variables)?;
        Ok(Self { origin: origin_of(url), authorization, patience, has_answered: AtomicBool::new(false) })
    }

    pub(super) fn retry(&self) -> Retry<'_> {
        Retry::new(self.patience, &self.origin, &self.has_answered)
    }

    /// One try at a GET, through any redirects. It also gives the URL that answered.
    pub(super) async fn get(&self, url: &Url, range: Option<&str>) -> Attempt<(Url, HttpResponse)> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get_once(&url, range).await?;
            if response.status().is_success() {
                return Ok((url, response));
            }
            let mut refusal = Refusal::read(response).await;
            refusal.body = self.without_secrets(refusal.body, &url);
            let location = refusal.headers.get("location").filter(|_| refusal.status.is_redirection());
            let Some(location) = location else { return Err(refusal.into()) };
            url = redirect(&url, &String::from_utf8_lossy(location.as_bytes()))?;
        }
        Err(Error::new(ErrorKind::Io, format_args!("the server redirects more than {MAX_REDIRECTS} times")).into())
    }

    /// A server's reason for a refusal is shown, and may quote what it was sent.
    fn without_secrets(&self, mut text: String, url: &Url) -> String {
        let shown = redact_url(url.as_str());
        let hidden = url.query().unwrap_or_default().split('&').filter(|parameter| !shown.contains(parameter));
        let values = hidden.filter_map(|parameter| parameter.split_once('='));
        let token = self.authorization.as_deref().and_then(|header| header.split_once(' '));
        for (_, secret) in values.chain(token).filter(|(_, secret)| secret.len() >= MIN_SECRET_BYTES) {
            text = text.replace(secret, "…").replace(&*percent_decode_str(secret).decode_utf8_lossy(), "…");
        }
        text
    }

    async fn get_once(&self, url: &Url, range: Option<&str>) -> Attempt<HttpResponse> {
        let session = RemoteSession::current()?;
        let origin = origin_of(url);
        // Ranges count the stored bytes, so the server must not pack them anew.
        let mut headers = vec![("accept-encoding", "identity")];
        headers.extend(range.map(|range| ("range", range)));
        if let Some(authorization) = self.authorization.as_deref().filter(|_| origin == self.origin) {
            headers.push(("authorization", authorization));
        }
        // The Hub limits its API and its files apart.
        let limit = if url.path().starts_with("/api/") { format!("{origin}/api") } else { origin };
        let pauses = session.state::<Pauses>();
        let pause = pauses.0.lock().get(&limit).and_then(|end| end.checked_duration_since(Instant::now()));
        if let Some(pause) = pause {
            session.announce_wait(format_args!("{limit}: waiting {} s, as the server asks", pause.as_secs() + 1));
            tokio::time::sleep(pause).await;
        }
        let transport = session.transport(&TransportOptions::default());
        let response = transport.call(request(Method::GET, url.as_str(), &headers, Bytes::new())?).await?;
        if let Some(wait) = requested_wait(response.headers()).filter(|&wait| wait <= LONGEST_PAUSE) {
            pauses.0.lock().insert(limit, Instant::now() + wait);
        }
        Ok(response)
    }
}

fn origin_of(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Where a redirect leads, if it may be followed. An error names only the host, since the rest may be signed.
fn redirect(from: &Url, location: &str) -> Result<Url> {
    let refused = |why: &str| Error::new(ErrorKind::Io, format_args!("the server redirects to {why}"));
    let mut to = from.join(location).map_err(|_| refused("something that is no URL"))?;
    to.set_fragment(None);
    match (from.scheme(), to.scheme()) {
        ("https", "http") => Err(refused(&format!("{}, which is not encrypted", origin_of(&to)))),
        (_, "http" | "https") if is_metadata_service(&to) => Err(refused("the address of a cloud's metadata service")),
        (_, "http" | "https") => Ok(to),
        (_, scheme) => Err(refused(&format!("a {scheme}: URL"))),
    }
}

fn is_metadata_service(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => address.is_link_local(),
        Ok(IpAddr::V6(address)) => address.is_unicast_link_local() || address.segments().starts_with(&[0xfd00, 0xec2]),
        Err(_) => matches!(host.trim_end_matches('.'), "metadata" | "metadata.google.internal"),
    }
}

/// What went wrong, and what to do about it.
pub(super) fn explain(failure: RequestFailure) -> Error {
    let Some(refusal) = failure.refusal() else { return failure.into() };
    match refusal.status.as_u16() {
        404 | 410 => Error::new(ErrorKind::NotFound, format_args!("there is no such file: {refusal}")),
        _ if refusal.code() == Some("GatedRepo") => Error::from(failure)
            .with_hint("accept the data set's terms on its page, and set HF_TOKEN to a token of that account"),
        401 | 403 => Error::from(failure).with_hint("the file may be private, or its signed URL may have expired"),
        429 | 503 => Error::from(failure).with_hint("the server is throttling requests: try again later"),
        _ => failure.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_leads_neither_out_of_tls_nor_to_a_metadata_service() {
        let from = Url::parse("https://site.invalid/a/b?token=secret").unwrap();
        assert_eq!(redirect(&from, "../c#part").unwrap().as_str(), "https://site.invalid/c");
        for location in ["http://site.invalid/?secret", "file:///secret", "https://169.254.0.1/", "//metadata/"] {
            assert!(!redirect(&from, location).unwrap_err().message().contains("secret"));
        }
    }
}
