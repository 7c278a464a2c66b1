//! The part of a text that a regular expression finds.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringBuilder, UInt64Array};
use regex::Regex;
use tatami_runtime::{Error, Result};

use crate::column::texts;

/// What a group of the pattern holds at its first match, where group 0 is the whole. It is empty if there is none.
pub fn regexp_extract(column: &dyn Array, patterns: &dyn Array, groups: &UInt64Array) -> Result<ArrayRef> {
    let mut extracted = StringBuilder::new();
    let mut last: Option<Regex> = None;
    for ((text, pattern), group) in texts(column)?.zip(texts(patterns)?).zip(groups) {
        let (Some(text), Some(pattern), Some(group)) = (text, pattern, group) else {
            extracted.append_null();
            continue;
        };
        let regex = match last.take().filter(|regex| regex.as_str() == pattern) {
            Some(regex) => regex,
            None => Regex::new(pattern).map_err(Error::usage)?,
        };
        let found = match usize::try_from(group) {
            Ok(0) => regex.find(text),
            Ok(group) if group < regex.captures_len() => regex.captures(text).and_then(|groups| groups.get(group)),
            _ => return Err(Error::usage(format_args!("the pattern '{pattern:.80}' has no group {group}"))),
        };
        extracted.append_value(found.map_or("", |found| found.as_str()));
        last = Some(regex);
    }
    Ok(Arc::new(extracted.finish()))
}
