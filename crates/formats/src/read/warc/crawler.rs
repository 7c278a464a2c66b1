//! What particular crawlers record about their captures, and about themselves.

use foldhash::HashMap;
use memchr::memmem;
use serde_json::Value;

use super::framing::Record;
use super::headers::field;

/// Whether an address names the crawler's own log, arguments or screenshot. wget's arguments can hold a password.
pub(super) fn is_crawlers_own(url: &str) -> bool {
    /// Names of real documents, whereas crawlers make theirs up, as in `urn:pageinfo:` and `urn:X-wpull:log`.
    const REGISTERED: [&str; 5] = ["urn:doi:", "urn:isbn:", "urn:issn:", "urn:nbn:", "urn:uuid:"];
    let starts_with = |prefix: &str| url.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    starts_with("metadata:") || (starts_with("urn:") && !REGISTERED.into_iter().any(starts_with))
}

/// The languages that Common Crawl's `metadata` records name, by the `WARC-Record-ID` of their capture.
/// They are spelled as in its WET files: ISO 639-3 codes, joined by commas.
pub(super) fn languages(records: &[Record]) -> HashMap<String, String> {
    let of_record = |record: &Record| {
        field(&record.head, "WARC-Type").filter(|kind| kind.eq_ignore_ascii_case(b"metadata"))?;
        let found: Value = serde_json::from_slice(field(&record.content, "languages-cld2")?).ok()?;
        let languages = found["languages"].as_array()?;
        let codes: Vec<&str> = languages.iter().filter_map(|language| language["code-iso-639-3"].as_str()).collect();
        let capture = field(&record.head, "WARC-Concurrent-To").or_else(|| field(&record.head, "WARC-Refers-To"))?;
        (!codes.is_empty()).then(|| (String::from_utf8_lossy(capture).into_owned(), codes.join(",")))
    };
    records.iter().filter_map(of_record).collect()
}

/// The date of the capture that a WAT record describes. The record's own date is that of the extraction.
pub(super) fn wat_capture_date(json: &[u8]) -> Option<String> {
    // Only the one small object is parsed. The links after it are most of the record.
    const KEY: &[u8] = b"\"WARC-Header-Metadata\"";
    memmem::find_iter(json, KEY).take(4).find_map(|start| {
        let value = json[start + KEY.len()..].trim_ascii_start().strip_prefix(b":")?;
        let headers: Value = serde_json::Deserializer::from_slice(value).into_iter().next()?.ok()?;
        headers["WARC-Date"].as_str().map(str::to_owned)
    })
}
