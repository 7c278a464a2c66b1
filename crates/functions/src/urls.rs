//! Parts of URLs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray};
use tatami_runtime::Result;
use url::{Host, Url};

use crate::column::texts;

/// The host as a browser reads it: in lower case and in ASCII, with no user or port. Null if there is none.
pub fn url_host(urls: &dyn Array) -> Result<ArrayRef> {
    let hosts = texts(urls)?.map(|url| Some(host(url?)?.to_string()));
    Ok(Arc::new(StringArray::from_iter(hosts)))
}

/// The host's public suffix and one label more. Null for an IP address, and for a host that is a suffix itself.
pub fn url_domain(urls: &dyn Array) -> Result<ArrayRef> {
    let domains = texts(urls)?.map(|url| match host(url?)? {
        Host::Domain(name) => psl::domain_str(name.trim_end_matches('.')).map(String::from),
        Host::Ipv4(_) | Host::Ipv6(_) => None,
    });
    Ok(Arc::new(StringArray::from_iter(domains)))
}

fn host(text: &str) -> Option<Host> {
    let url = Url::parse(text).ok().filter(Url::has_host).or_else(|| without_scheme(text))?;
    match url.host()? {
        // Only the web's own schemes have their hosts read as names and addresses.
        Host::Domain(name) if !url.is_special() => Host::parse(name).ok(),
        host => Some(host.to_owned()),
    }
}

/// Reads `//example.org/a` and `example.org/a`. The second needs a known suffix, or `index.html` would be a host.
fn without_scheme(text: &str) -> Option<Url> {
    if text.starts_with("//") {
        return Url::parse(&format!("http:{text}")).ok();
    }
    let url = Url::parse(&format!("http://{text}")).ok()?;
    let has_known_suffix = psl::domain(url.domain()?.as_bytes())?.suffix().is_known();
    (has_known_suffix && text.starts_with(char::is_alphanumeric) && url.username().is_empty()).then_some(url)
}
