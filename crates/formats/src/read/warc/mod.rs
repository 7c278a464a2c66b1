//! Web archives: WARC, and Common Crawl's WET and WAT. Each capture is a row.
//!
//! The `warc` crate reads on one thread and reserves a megabyte for each record, and HTTP parsers refuse what real
//! servers send.

mod http;
mod record;

use std::borrow::Cow;
use std::iter;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, Int16Builder, MapBuilder, RecordBatch, StringBuilder, TimestampMicrosecondBuilder,
};
use arrow::datatypes::{SchemaRef, TimeUnit};
use tatami_runtime::Result;

use self::http::{Headers, Response};
use self::record::{Record, Records};
use super::chunks::{Chunk, chunks};
use super::context::{Fault, excerpt};
use super::page::{Page, RawPage, read_page};
use super::{Context, Piece, Place, Run, Runs, Source};
use crate::batch::BATCH_BYTES;
use crate::cell::time::Moment;

/// A WET record starts with its page's title, if the page had one. A longer first line is surely text.
const MAX_TITLE_BYTES: usize = 300;

pub(crate) fn schema(context: &Context) -> Result<SchemaRef> {
    Ok(Rows::new(context).finish()?.schema())
}

pub(crate) fn batches(source: Source, context: &Context) -> Result<Runs<RecordBatch>> {
    let chunks = chunks(source.content(&context.resources)?, 1, Records::default(), context);
    let context = context.clone();
    Ok(Box::new(chunks.map(move |chunk| {
        let ((chunk, records), context) = (chunk?, context.clone());
        let mut records = records.into_iter();
        let pieces = iter::from_fn(move || (records.len() > 0).then(|| batch(&chunk, &mut records, &context)));
        Ok(Box::new(pieces) as Run<RecordBatch>)
    })))
}

/// Takes records until the batch is full: compressed bodies can make a chunk grow.
fn batch(chunk: &Chunk, records: &mut impl Iterator<Item = Record>, context: &Context) -> Result<Piece<RecordBatch>> {
    let (mut rows, mut rejected, mut has_lost_body) = (Rows::new(context), Vec::new(), false);
    let wants_text = context.wants("title") || context.wants("text") || context.wants("language");
    let wants_body = context.options.bodies && context.wants("body");
    while rows.content_bytes() < BATCH_BYTES
        && let Some(Record { number, range, content }) = records.next()
    {
        let headers = Headers::parse(&chunk.bytes[range.start..content]).1;
        match Capture::parse(headers, &chunk.bytes[content..range.end], wants_text, wants_body, context) {
            Ok(None) => {}
            Ok(Some(capture)) => {
                has_lost_body |= capture.response.is_some() && wants_text && !context.options.bodies;
                rows.push(capture)?;
            }
            Err(fault) => rejected.push(context.reject(*fault, Place::Record(number), number, &chunk.bytes[range])?),
        }
    }
    if has_lost_body {
        context
            .note("pages are read as their text; --bodies also keeps their markup, and images and other files".into());
    }
    Ok(Piece::of_batch(rows.finish()?, rejected))
}

struct Capture<'a> {
    headers: Headers<'a>,
    date: Option<i64>,
    response: Option<Response<'a>>,
    /// In lower case, with no parameters.
    content_type: Option<String>,
    page: Option<Page>,
    body: Option<Cow<'a, [u8]>>,
}

impl<'a> Capture<'a> {
    /// `None` for a record about the crawl rather than a page: `warcinfo`, `request`, and most `metadata`.
    fn parse(
        headers: Headers<'a>,
        content: &'a [u8],
        wants_text: bool,
        wants_body: bool,
        context: &Context,
    ) -> Result<Option<Self>, Box<Fault>> {
        let (kind, own_type) = (headers.get("WARC-Type").unwrap_or(""), headers.get("Content-Type"));
        let is_wat = kind == "metadata" && own_type.map(essence).as_deref() == Some("application/json");
        if !is_wat && matches!(kind, "warcinfo" | "request" | "metadata") {
            return Ok(None);
        }
        let date = headers.get("WARC-Date").map(|date| {
            let nanos = Moment::parse(date.as_bytes(), None).and_then(|moment| moment.ticks(TimeUnit::Nanosecond));
            nanos.ok_or_else(|| Fault::new(format_args!("WARC-Date {} is not a date", excerpt(date.as_bytes())), None))
        });
        let date = date.transpose()?.map(|nanos| nanos.div_euclid(1000));
        let is_http = own_type.map(essence).as_deref() == Some("application/http");
        let response = is_http.then(|| Response::parse(content)).flatten();
        let declared = response.as_ref().map_or(own_type, |response| response.headers.get("Content-Type"));
        let content_type = declared.or(headers.get("WARC-Identified-Payload-Type")).map(essence);

        let is_html = content_type.as_ref().is_some_and(|name| name.contains("html"));
        let is_text = |name: &String| name.starts_with("text/") || name.ends_with("json") || name.ends_with("xml");
        let reads_text = wants_text && (is_html || content_type.as_ref().is_some_and(is_text));
        // A revisit says that the content is that of an earlier capture.
        let body = ((reads_text || wants_body) && kind != "revisit")
            .then(|| response.as_ref().map_or(Ok(content.into()), Response::body))
            .transpose()?;
        let mut page = None;
        if let Some(body) = body.as_ref().filter(|_| reads_text) {
            let url = headers.get("WARC-Target-URI");
            let language = headers.get("WARC-Identified-Content-Language");
            let mut read = read_page(&RawPage { body, is_html, content_type: declared, url, language }, context);
            if kind == "conversion" && !is_html {
                read.title = read.text.lines().next().filter(|line| line.len() <= MAX_TITLE_BYTES).map(str::to_owned);
            }
            page = Some(read);
        }
        Ok(Some(Self { headers, date, response, content_type, page, body: body.filter(|_| wants_body) }))
    }
}

fn essence(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

struct Rows {
    url: StringBuilder,
    date: TimestampMicrosecondBuilder,
    status: Int16Builder,
    content_type: StringBuilder,
    language: StringBuilder,
    title: StringBuilder,
    text: StringBuilder,
    warc_headers: MapBuilder<StringBuilder, StringBuilder>,
    http_headers: MapBuilder<StringBuilder, StringBuilder>,
    kind: StringBuilder,
    host: StringBuilder,
    body: Option<BinaryBuilder>,
}

impl Rows {
    fn new(context: &Context) -> Self {
        let text = StringBuilder::new;
        Self {
            url: text(),
            date: TimestampMicrosecondBuilder::new().with_timezone("UTC"),
            status: Int16Builder::new(),
            content_type: text(),
            language: text(),
            title: text(),
            text: text(),
            warc_headers: MapBuilder::new(None, text(), text()),
            http_headers: MapBuilder::new(None, text(), text()),
            kind: text(),
            host: text(),
            body: context.options.bodies.then(BinaryBuilder::new),
        }
    }

    fn content_bytes(&self) -> usize {
        self.text.values_slice().len() + self.body.as_ref().map_or(0, |body| body.values_slice().len())
    }

    fn push(&mut self, Capture { headers, date, response, content_type, page, body }: Capture<'_>) -> Result<()> {
        // wget writes the address in angle brackets.
        let url = headers.get("WARC-Target-URI").map(|url| url.trim_matches(['<', '>']));
        self.url.append_option(url);
        self.host.append_option(url.and_then(|url| url::Url::parse(url).ok()).as_ref().and_then(url::Url::host_str));
        self.kind.append_option(headers.get("WARC-Type").map(str::to_ascii_lowercase));
        self.date.append_option(date);
        self.status.append_option(response.as_ref().map(|response| response.status));
        self.content_type.append_option(content_type);
        let detected = page.as_ref().and_then(|page| page.language.as_deref());
        self.language.append_option(headers.get("WARC-Identified-Content-Language").or(detected));
        self.title.append_option(page.as_ref().and_then(|page| page.title.as_ref()));
        self.text.append_option(page.map(|page| page.text));
        if let Some(bodies) = &mut self.body {
            bodies.append_option(body);
        }
        let http_headers = response.map(|response| response.headers);
        for (map, headers) in [(&mut self.warc_headers, Some(headers)), (&mut self.http_headers, http_headers)] {
            let is_present = headers.is_some();
            for (name, value) in headers.into_iter().flat_map(Headers::merged) {
                map.keys().append_value(name);
                map.values().append_value(value);
            }
            map.append(is_present)?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<RecordBatch> {
        let mut columns: Vec<(&str, ArrayRef)> = vec![
            ("url", Arc::new(self.url.finish())),
            ("date", Arc::new(self.date.finish())),
            ("status", Arc::new(self.status.finish())),
            ("content_type", Arc::new(self.content_type.finish())),
            ("language", Arc::new(self.language.finish())),
            ("title", Arc::new(self.title.finish())),
            ("text", Arc::new(self.text.finish())),
            ("warc_headers", Arc::new(self.warc_headers.finish())),
            ("http_headers", Arc::new(self.http_headers.finish())),
            ("type", Arc::new(self.kind.finish())),
            ("host", Arc::new(self.host.finish())),
        ];
        columns.extend(self.body.map(|mut body| ("body", Arc::new(body.finish()) as ArrayRef)));
        Ok(RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, column)| (name, column, true)))?)
    }
}
