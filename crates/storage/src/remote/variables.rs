//! The environment that a remote store takes its settings from.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;

use reqwest::Url;
use tatami_runtime::{Error, Result};

/// Without this variable, no cloud's metadata service is asked for credentials.
pub(crate) const INSTANCE_METADATA: &str = "TATAMI_INSTANCE_METADATA";

/// An environment, in which an empty variable counts as unset.
pub(crate) struct Variables(BTreeMap<String, String>);

impl Variables {
    pub(crate) fn new(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(variables.into_iter().filter(|(_, value)| !value.is_empty()).collect())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The value of the first of several names for one setting.
    pub(crate) fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(is_true)
    }

    pub(crate) fn count(&self, name: &str) -> Result<Option<NonZero<usize>>> {
        let invalid = |_| Error::usage(format_args!("{name} must be a whole number above 0"));
        self.get(name).map(|value| value.parse().map_err(invalid)).transpose()
    }

    /// The path in the variable `name`, or else `usual` in the home folder.
    pub(crate) fn path(&self, name: &str, usual: &str) -> Option<PathBuf> {
        self.given_path(name).or_else(|| self.at_home(usual))
    }

    /// The path in the variable `name`. The services' own tools take a `~` that no shell has replaced, as in a Dockerfile.
    pub(crate) fn given_path(&self, name: &str) -> Option<PathBuf> {
        let path = self.get(name)?;
        path.strip_prefix("~/").and_then(|rest| self.at_home(rest)).or_else(|| Some(path.into()))
    }

    fn at_home(&self, path: &str) -> Option<PathBuf> {
        self.get("HOME").map(|home| [home, path].iter().collect())
    }

    /// The variables whose names start with `prefix`, by the rest of their names in lower case.
    pub(crate) fn beneath(&self, prefix: &str) -> impl Iterator<Item = (String, String)> {
        self.0.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?.to_lowercase(), value.clone())))
    }
}

pub(super) fn is_true(value: &str) -> bool {
    ["1", "true", "yes", "on", "y"].contains(&value.to_lowercase().as_str())
}

/// Checks the address of a server, and gives it without a final slash.
pub(crate) fn endpoint_url(text: &str) -> Result<String> {
    if text.contains(['@', '?']) {
        return Err(Error::usage("the endpoint's URL must hold no user name, password or query"));
    }
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url.as_str().trim_end_matches('/').to_owned()),
        _ => Err(Error::usage(format_args!("the endpoint {text:?} is not an http:// or https:// URL"))),
    }
}

/// Checks a setting that goes into a header. The error does not repeat it.
pub(crate) fn check_header_value(name: &str, value: &str) -> Result<()> {
    if value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(Error::input(format_args!("{name} holds a space or an unprintable character")))
}
