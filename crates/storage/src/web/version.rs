//! What a reply's headers say of the file that it comes from.

use std::time::{SystemTime, UNIX_EPOCH};

use chrono::DateTime;
use http::StatusCode;
use object_store::client::HttpResponse;
use tatami_runtime::{Error, ErrorKind, Result};

#[derive(Clone, Default)]
pub(super) struct ServedVersion {
    pub size: Option<u64>,
    /// Without its quotes, or the mark of a weak one.
    pub etag: Option<String>,
    pub modified: Option<SystemTime>,
    pub is_html: bool,
}

impl ServedVersion {
    /// Also gives the offset at which the body starts, if the server has sent a range.
    pub(super) fn of(response: &HttpResponse) -> Result<(Self, Option<u64>)> {
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let (start, size) = if response.status() == StatusCode::PARTIAL_CONTENT {
            let range = header("content-range").and_then(content_range);
            let (start, size) =
                range.ok_or_else(|| Error::new(ErrorKind::Io, "the server sent a range, but not which"))?;
            (Some(start), size)
        } else {
            (None, header("content-length").and_then(|length| length.parse().ok()))
        };
        let etag = header("etag").map(|etag| etag.trim_start_matches("W/").trim_matches('"'));
        let version = Self {
            size,
            etag: etag.filter(|etag| !etag.is_empty()).map(str::to_owned),
            modified: header("last-modified").and_then(|date| DateTime::parse_from_rfc2822(date).ok()).map(Into::into),
            is_html: header("content-type").is_some_and(|kind| kind.starts_with("text/html")),
        };
        Ok((version, start))
    }

    /// A text that changes when the file does, if the server gives any means to tell.
    pub(super) fn validator(&self) -> Option<String> {
        if self.etag.is_some() {
            return self.etag.clone();
        }
        Some(format!("{:x}-{:x}", self.size?, self.modified?.duration_since(UNIX_EPOCH).ok()?.as_secs()))
    }

    /// Whether nothing that both know tells them apart.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let same_size = self.size.zip(other.size).is_none_or(|(ours, theirs)| ours == theirs);
        match (&self.etag, &other.etag) {
            (Some(ours), Some(theirs)) => same_size && ours == theirs,
            _ => same_size && self.modified.zip(other.modified).is_none_or(|(ours, theirs)| ours == theirs),
        }
    }
}

/// The first offset and the file's size in `bytes 0-9/100`, where the size may be `*`.
fn content_range(header: &str) -> Option<(u64, Option<u64>)> {
    let (range, size) = header.trim().strip_prefix("bytes")?.trim_start_matches([' ', '=']).split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()))
}
