//! From what the user typed to a [`Location`] in the right store.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use tatami_runtime::{Error, Result, redact_url};

use crate::Location;
use crate::bucket::Bucket;
use crate::remote::Variables;
use crate::web::{Hub, Web};

impl Location {
    /// Reads a path, or a URL that starts with `s3://`, `gs://`, `az://`, `hf://`, `https://`, `http://` or `file://`.
    pub fn parse(text: &str) -> Result<Self> {
        let text_only = |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
        // A path needs no environment, so it is not copied before it is asked for.
        Self::parse_with(text, std::iter::once_with(std::env::vars_os).flatten().filter_map(text_only))
    }

    /// Like [`Location::parse`], with a store's settings taken from `variables` in place of the environment.
    pub fn parse_with(text: &str, variables: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        match text.split_once("://") {
            Some(("file", path)) => Ok(Path::new(path).into()),
            Some((scheme, rest)) if scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                let remote = Self::parse_remote(&scheme.to_ascii_lowercase(), rest, &Variables::new(variables));
                remote.map_err(|error| error.at(place_of(text)))
            }
            _ if text.is_empty() => Err(Error::usage("the path is empty")),
            _ => Ok(Path::new(text).into()),
        }
    }

    fn parse_remote(scheme: &str, rest: &str, variables: &Variables) -> Result<Self> {
        let url = format!("{scheme}://{}", rest.trim_end_matches('/'));
        let bucket = rest.split('/').next().unwrap_or_default();
        match scheme {
            "http" | "https" => {
                let web = Arc::new(Web::new(&format!("{scheme}://{rest}"), variables)?);
                Ok(Self::remote(web.name(), web.clone()))
            }
            "s3" | "gs" | "az" | "hf" if bucket.contains([':', '@']) || is_signed(&url) => {
                Err(Error::usage(format_args!("{scheme}:// takes no keys, tokens, host or port in the URL"))
                    .with_hint(format_args!("set {}", usual_variables(scheme))))
            }
            "s3" | "gs" | "az" => Ok(Self::remote(&url, Arc::new(Bucket::new(scheme, bucket, variables)?))),
            "hf" => Hub::new(&url, variables).map(|(hub, name)| Self::remote(&name, Arc::new(hub))),
            _ => Err(Error::usage(format_args!("{scheme}:// is not supported"))
                .with_hint("give a local path, or an s3://, gs://, az://, hf:// or https:// URL")),
        }
    }
}

/// Whether what follows a `?` holds a secret. Anything else there is part of a key, or of a pattern.
fn is_signed(url: &str) -> bool {
    url.contains('?') && url.contains('=') && redact_url(url).matches('=').count() < url.matches('=').count()
}

/// What an error calls a URL that could not be read. A password with a slash in it looks like a host and a path.
fn place_of(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let address = rest.split('?').next().unwrap_or_default();
    match address.rfind('@') {
        Some(end) if address[..end].contains(':') => redact_url(&format!("{scheme}://{}", &rest[end + 1..])),
        _ => redact_url(url),
    }
}

fn usual_variables(scheme: &str) -> &'static str {
    match scheme {
        "gs" => "GOOGLE_APPLICATION_CREDENTIALS",
        "az" => "AZURE_STORAGE_ACCOUNT_NAME, and AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN",
        "hf" => "HF_TOKEN and HF_ENDPOINT",
        _ => "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL",
    }
}
