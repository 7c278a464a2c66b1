//! What users type: sizes, and lists of names.

use tatami_runtime::names;

use crate::{Error, Result};

/// Reads a size such as `500MB` or `2GiB`.
pub fn parse_size(text: &str) -> Result<u64> {
    let size = text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64()).filter(|&bytes| bytes > 0);
    size.ok_or_else(|| Error::usage(format_args!("{text:?} is not a size such as 500MB or 2GiB")))
}

/// Splits a list of names at commas. A name that holds one stands in double quotes.
pub fn split_names(text: &str) -> Vec<String> {
    if text.is_empty() { Vec::new() } else { names::split(text).map(names::unquote).collect() }
}
