//! Parts of URLs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringBuilder};
use foldhash::HashMap;
use tatami_runtime::Result;
use url::{Host, Url};

use crate::column::texts;

/// The host as a browser reads it: in lower case and in ASCII, with no user or port. Null if there is none.
pub fn url_host(urls: &dyn Array) -> Result<ArrayRef> {
    for_each_host(urls, |host| Some(host.to_string()))
}

/// The host's public suffix and one label more. Null for an IP address, and for a host that is a suffix itself.
pub fn url_domain(urls: &dyn Array) -> Result<ArrayRef> {
    for_each_host(urls, |host| match host {
        Host::Domain(name) => psl::domain_str(name.trim_end_matches('.')).map(String::from),
        Host::Ipv4(_) | Host::Ipv6(_) => None,
    })
}

/// What `describe` says of each URL's host. A crawl has many pages of each site, so an origin is parsed only once.
fn for_each_host(urls: &dyn Array, describe: fn(Host) -> Option<String>) -> Result<ArrayRef> {
    let mut results = StringBuilder::with_capacity(urls.len(), 0);
    let mut by_origin = HashMap::default();
    for url in texts(urls)? {
        match url.and_then(plain_origin) {
            Some(origin) => results
                .append_option(by_origin.entry(origin).or_insert_with(|| host(origin).and_then(describe)).as_ref()),
            None => results.append_option(url.and_then(host).and_then(describe)),
        }
    }
    Ok(Arc::new(results.finish()))
}

/// The start of a URL, such as `https://example.org`, if it is so plain that nothing after it can change its host.
fn plain_origin(url: &str) -> Option<&str> {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
    let length = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-')).count();
    let is_whole = length > 0 && matches!(rest.as_bytes().get(length), None | Some(b'/' | b'?' | b'#'));
    is_whole.then(|| &url[..url.len() - rest.len() + length])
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

#[cfg(test)]
mod tests {
    use arrow::array::{AsArray, StringArray};

    use super::*;

    #[test]
    fn a_remembered_origin_gives_the_host_of_the_whole_url() {
        let pieces =
            ["Example.org", "a", ".", "-", "xn--", "1", "0x7f", "/", "?", "#", "@", ":", "\\", " ", "\t", "é", "%41"];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut url = || {
            let rest: String = (0..rng.usize(..6)).map(|_| rng.choice(pieces).unwrap()).collect();
            format!("{}{rest}", rng.choice(["http://", "https://", "ftp://", ""]).unwrap())
        };
        let urls: Vec<String> = (0..20_000).map(|_| url()).collect();
        let expected: StringArray = urls.iter().map(|url| host(url).map(|host| host.to_string())).collect();
        assert_eq!(url_host(&StringArray::from(urls)).unwrap().as_string(), &expected);
    }
}
