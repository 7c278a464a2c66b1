//! The HTTP client under every remote store.
//!
//! It follows no redirect by itself, since that would take a session token or a signed query to another host.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use http::Method;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody, HttpResponse, HttpService,
};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy};
use tatami_runtime::{Error, Place, Result};

use super::variables::is_true;
use super::{Attempt, Refusal};

/// A request that gets no byte for this long has failed.
const STALL: Duration = Duration::from_secs(60);
/// The same wait also runs while a body is sent, which can take this long on a slow line.
const UPLOAD_STALL: Duration = Duration::from_secs(600);
/// A larger body gets the time that a slow line needs.
const QUICK_BYTES: usize = 1 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const USER_AGENT: &str = concat!("tatami/", env!("CARGO_PKG_VERSION"));

/// Settings of the connection, by `object_store`'s names for them, and `ca_bundle`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TransportOptions(BTreeMap<String, String>);

impl FromIterator<(String, String)> for TransportOptions {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(settings: I) -> Self {
        let is_ours = |name: &str| name == "ca_bundle" || name.parse::<object_store::ClientConfigKey>().is_ok();
        Self(settings.into_iter().filter(|(name, _)| is_ours(name)).collect())
    }
}

/// Pools of connections. Clones share them.
#[derive(Clone)]
pub(crate) struct Transport(Arc<Pools>);

struct Pools {
    options: TransportOptions,
    /// By whether they speak TLS, and whether they carry large bodies. Each is made when it is first needed, since
    /// loading the system's certificates takes longer than a search.
    clients: [[OnceLock<Result<reqwest::Client>>; 2]; 2],
}

impl Transport {
    pub(super) fn new(options: TransportOptions) -> Self {
        Self(Arc::new(Pools { options, clients: Default::default() }))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transport")
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_secure = request.uri().scheme_str() == Some("https");
        let is_upload = request.body().content_length() > QUICK_BYTES;
        let pool = &self.0.clients[usize::from(is_secure)][usize::from(is_upload)];
        match pool.get_or_init(|| self.0.options.client(is_secure, is_upload)) {
            Ok(client) => client.call(request).await,
            Err(error) => Err(HttpError::new(HttpErrorKind::InvalidRequest, error.clone())),
        }
    }
}

impl TransportOptions {
    fn client(&self, is_secure: bool, is_upload: bool) -> Result<reqwest::Client> {
        let mut builder = ClientBuilder::new()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(self.get("user_agent").unwrap_or(USER_AGENT))
            .connect_timeout(self.duration("connect_timeout")?.unwrap_or(CONNECT_TIMEOUT))
            .read_timeout(self.duration("read_timeout")?.unwrap_or(if is_upload { UPLOAD_STALL } else { STALL }))
            .tls_danger_accept_invalid_certs(self.is_on("allow_invalid_certificates"))
            .dns_resolver(Shuffled);
        if let Some(timeout) = self.duration("timeout")? {
            builder = builder.timeout(timeout);
        }
        if let Some(timeout) = self.duration("pool_idle_timeout")? {
            builder = builder.pool_idle_timeout(timeout);
        }
        if let Some(count) = self.get("pool_max_idle_per_host") {
            builder = builder.pool_max_idle_per_host(count.parse().map_err(Error::usage)?);
        }
        // HTTP/2 would put all ranges on one connection, which is slower than many.
        if self.is_on("http2_only") {
            builder = builder.http2_prior_knowledge();
        } else if self.get("http1_only").is_none_or(is_true) {
            builder = builder.http1_only();
        }
        if let Some(url) = self.get("proxy_url") {
            let proxy = Proxy::all(url).map_err(|_| Error::usage("the proxy's URL is not valid"))?;
            builder = builder.proxy(proxy.no_proxy(self.get("proxy_excludes").and_then(NoProxy::from_string)));
        }
        let certificates = self.certificates()?;
        builder = if is_secure && !self.is_on("disable_system_certificates") {
            builder.tls_certs_merge(certificates)
        } else {
            builder.tls_certs_only(certificates)
        };
        builder.build().map_err(|error| Error::input(format_args!("no HTTP client can be made: {error:?}")))
    }

    fn certificates(&self) -> Result<Vec<Certificate>> {
        let mut certificates = Vec::new();
        if let Some(path) = self.get("ca_bundle") {
            let pem =
                std::fs::read(path).map_err(|error| Error::input(error).at(path).at(Place::other("the CA bundle")))?;
            certificates = Certificate::from_pem_bundle(&pem).map_err(|error| Error::input(error).at(path))?;
        }
        if let Some(pem) = self.get("proxy_ca_certificate") {
            certificates.push(Certificate::from_pem(pem.as_bytes()).map_err(Error::input)?);
        }
        Ok(certificates)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(is_true)
    }

    fn duration(&self, name: &str) -> Result<Option<Duration>> {
        self.get(name)
            .map(humantime::parse_duration)
            .transpose()
            .map_err(|error| Error::usage(error).at(Place::other(name)))
    }
}

/// Gives a host's addresses in random order, which spreads connections over a store's servers.
struct Shuffled;

impl Resolve for Shuffled {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let mut addresses: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            fastrand::shuffle(&mut addresses);
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// Makes `object_store` use a client of ours.
#[derive(Debug)]
pub(crate) struct Connector(pub HttpClient);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(self.0.clone())
    }
}

/// Builds a request. The error repeats neither the URL nor a header, which may be secret.
pub(crate) fn request(
    method: Method,
    url: &str,
    headers: &[(&str, &str)],
    body: impl Into<HttpRequestBody>,
) -> Result<HttpRequest> {
    let body = body.into();
    let has_body = method == Method::PUT || method == Method::POST;
    let mut builder = http::Request::builder().method(method).uri(url);
    if has_body {
        builder = builder.header(http::header::CONTENT_LENGTH, body.content_length());
    }
    for &(name, value) in headers {
        builder = builder.header(name, value);
    }
    builder.body(body).map_err(|error| Error::usage(format_args!("no request can be made of this: {error}")))
}

/// Sends a request, and fails unless the reply is a success.
pub(crate) async fn send(transport: &Transport, request: HttpRequest) -> Attempt<HttpResponse> {
    let response = transport.call(request).await?;
    if response.status().is_success() { Ok(response) } else { Err(Refusal::read(response).await.into()) }
}
