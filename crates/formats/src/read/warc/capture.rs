//! From a record to the values of its row.

use std::borrow::Cow;

use arrow::datatypes::TimeUnit;
use foldhash::HashMap;

use super::crawler::{is_crawlers_own, wat_capture_date};
use super::framing::{Record, RecordState};
use super::headers::{Headers, field};
use super::http::Response;
use super::media::{Media, essence, is_not_text};
use super::rows::CostlyColumns;
use crate::cell::time::ParsedDateTime;
use crate::read::ReadContext;
use crate::read::page::{Page, RawPage, read_page};

/// A WET record starts with its page's title, if the page had one. A longer first line is surely text. A rule of thumb.
const MAX_TITLE_BYTES: usize = 300;

pub(super) struct Capture<'a> {
    pub headers: Headers<'a>,
    /// In lower case.
    pub kind: Option<String>,
    pub url: Option<Cow<'a, str>>,
    pub date: Option<i64>,
    pub response: Option<Response<'a>>,
    /// In lower case, with no parameters.
    pub content_type: Option<String>,
    pub language: Option<String>,
    pub page: Option<Page>,
    pub body: Option<Cow<'a, [u8]>>,
}

impl<'a> Capture<'a> {
    /// `None` for a record about the crawl rather than a page. `languages` are by the id of their record.
    pub fn parse(
        record: &'a Record,
        languages: &HashMap<String, String>,
        wanted: CostlyColumns,
        context: &ReadContext,
    ) -> Option<Self> {
        let kind = field(&record.head, "WARC-Type").map(|kind| String::from_utf8_lossy(kind).to_ascii_lowercase());
        if matches!(kind.as_deref(), Some("warcinfo" | "request")) {
            return None;
        }
        let headers = Headers::parse(&record.head).1;
        let own_type = headers.get("Content-Type").map(essence);
        let is_wat = kind.as_deref() == Some("metadata") && own_type.as_deref() == Some("application/json");
        match kind.as_deref() {
            None | Some("response" | "resource" | "revisit" | "conversion") => {}
            Some("metadata") if is_wat => {}
            Some("metadata") => return None,
            Some(_) => {
                context.count("records of an unknown WARC-Type, which give no row", 1);
                return None;
            }
        }
        let url = field(&record.head, "WARC-Target-URI").map(url_text);
        if url.as_deref().is_some_and(is_crawlers_own) {
            context.count("records of the crawler's own (metadata: and urn: addresses), which give no row", 1);
            return None;
        }

        let is_http = matches!(own_type.as_deref(), Some("application/http" | "message/http"));
        let may_be_http = is_http || matches!(kind.as_deref(), Some("response" | "revisit"));
        let response = if may_be_http { Response::parse(&record.content) } else { None };
        let described_date = if is_wat { wat_capture_date(&record.content) } else { None };
        let date = described_date.as_deref().or(headers.get("WARC-Date")).and_then(|date| {
            let micros = parse_date(date);
            context.count("captures whose WARC-Date is not a date, read with none", micros.is_none().into());
            micros
        });
        let language = match headers.get("WARC-Identified-Content-Language") {
            Some(language) => Some(language.to_owned()),
            None => headers.get("WARC-Record-ID").and_then(|id| languages.get(id)).cloned(),
        };
        let mut capture =
            Self { headers, kind, url, date, response, content_type: None, language, page: None, body: None };
        capture.read_content(record, is_http, wanted, context);
        Some(capture)
    }

    fn read_content(&mut self, record: &'a Record, is_http: bool, wanted: CostlyColumns, context: &ReadContext) {
        let declared = match &self.response {
            Some(response) => response.headers.get("Content-Type"),
            None if is_http => None,
            None => self.headers.get("Content-Type"),
        };
        let declared = declared.filter(|name| !name.is_empty());
        let identified = self.headers.get("WARC-Identified-Payload-Type").map(essence);
        self.content_type = declared.map(essence).or_else(|| identified.clone());
        let media = [&self.content_type, &identified].into_iter().flatten().find_map(|name| Media::named(name));

        // A revisit says that the content is that of an earlier capture.
        if self.kind.as_deref() == Some("revisit") {
            return;
        }
        if matches!(record.state, RecordState::TooLong) {
            context.count("captures over 512 MiB, whose rows have no text or body", 1);
            return;
        }
        let wants_page = wanted.text || (wanted.language && self.language.is_none());
        let reads_page = wants_page && media != Some(Media::Binary);
        if !reads_page && !wanted.body {
            return;
        }
        let body = match &self.response {
            Some(response) => response.body(self.headers.get("WARC-Truncated").is_some(), context),
            None => Some(Cow::Borrowed(&record.content[..])),
        };
        let Some(body) = body else { return };
        if reads_page {
            self.page = self.read_text(&body, media, declared, wanted, context);
        }
        self.body = wanted.body.then_some(body);
    }

    /// `None` if the body turns out to be no text.
    fn read_text(
        &self,
        body: &[u8],
        media: Option<Media>,
        declared: Option<&str>,
        wanted: CostlyColumns,
        context: &ReadContext,
    ) -> Option<Page> {
        // What a crawler has converted is labelled by the crawler, not by a server.
        let is_converted = self.kind.as_deref() == Some("conversion");
        let is_html = match media {
            Some(_) if !is_converted && is_not_text(body) && !is_utf16(declared, context) => {
                context.count("captures that are labelled as text but are not, such as PDFs, read with no text", 1);
                return None;
            }
            Some(media) => media == Media::Html,
            None => Some(Media::sniff(body)).filter(|&media| media != Media::Binary)? == Media::Html,
        };
        // The names in scripts, style sheets and data are English in any country.
        let is_prose = matches!(self.content_type.as_deref(), None | Some("text/plain" | "text/markdown"));
        let raw = RawPage {
            body,
            is_html,
            content_type: declared,
            url: self.url.as_deref(),
            needs_language: wanted.language && self.language.is_none() && (is_html || is_prose),
        };
        let mut page = read_page(&raw, context);
        if is_converted && !is_html {
            page.title = page.text.lines().next().filter(|line| line.len() <= MAX_TITLE_BYTES).map(str::to_owned);
        }
        Some(page)
    }
}

/// UTF-16 with no byte-order mark looks like binary data.
fn is_utf16(content_type: Option<&str>, context: &ReadContext) -> bool {
    content_type.is_some_and(|header| header.to_ascii_lowercase().contains("utf-16"))
        || context.encoding.is_some_and(|encoding| encoding.name().starts_with("UTF-16"))
}

/// An address, with spaces and bytes that are not UTF-8 escaped as a browser sends them. Two addresses that differ
/// in such a byte thus stay different.
fn url_text(url: &[u8]) -> Cow<'_, str> {
    // wget writes the address in angle brackets.
    let url = url.strip_prefix(b"<").and_then(|inner| inner.strip_suffix(b">")).unwrap_or(url);
    if let Ok(text) = str::from_utf8(url)
        && !text.contains(' ')
    {
        return text.into();
    }
    let mut text = String::new();
    for chunk in url.utf8_chunks() {
        text.push_str(&chunk.valid().replace(' ', "%20"));
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text.into()
}

/// Microseconds since 1970. WARC allows a year or a month alone, and ARC writes digits only.
fn parse_date(text: &str) -> Option<i64> {
    let is_digits = text.bytes().all(|byte| byte.is_ascii_digit());
    let full: Cow<'_, str> = match text.len() {
        4 if is_digits => format!("{text}-01-01").into(),
        7 => format!("{text}-01").into(),
        8 | 12.. if is_digits => {
            let digits = format!("{text:0<14}");
            let [month, day, hour, minute, second] = [4, 6, 8, 10, 12].map(|start| &digits[start..start + 2]);
            format!("{}-{month}-{day}T{hour}:{minute}:{second}Z", &digits[..4]).into()
        }
        _ => text.into(),
    };
    Some(ParsedDateTime::parse(full.as_bytes(), None)?.ticks(TimeUnit::Nanosecond)?.div_euclid(1000))
}
