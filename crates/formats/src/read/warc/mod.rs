//! Web archives: WARC, and Common Crawl's WET and WAT. Each capture is a row.

mod http;
mod record;

use std::iter;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, Int16Builder, MapBuilder, RecordBatch, StringBuilder, TimestampMicrosecondBuilder};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use tatami_runtime::Result;

use self::http::{Headers, Response};
use self::record::{Record, Records};
use super::chunks::{Chunk, chunks};
use super::context::{Fault, excerpt};
use super::html::{Page, declared_encoding};
use super::{Context, Piece, Place, Run, Runs, Source};
use crate::batch::{self, BATCH_BYTES};
use crate::cell::time::Moment;

/// A WET record starts with its page's title, if the page had one. A longer first line is surely text.
const MAX_TITLE_BYTES: usize = 300;

pub(crate) fn schema() -> SchemaRef {
    static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
        let text = |name| Field::new(name, DataType::Utf8, true);
        let headers = arrow::array::Array::data_type(&Rows::default().warc_headers.finish()).clone();
        Arc::new(Schema::new(vec![
            text("url"),
            Field::new("date", DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())), true),
            Field::new("status", DataType::Int16, true),
            text("content_type"),
            text("language"),
            text("title"),
            text("text"),
            Field::new("warc_headers", headers.clone(), true),
            Field::new("http_headers", headers, true),
        ]))
    });
    SCHEMA.clone()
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
    let (mut rows, mut rejected) = (Rows::default(), Vec::new());
    let wants_text = context.wants("title") || context.wants("text");
    while rows.text.values_slice().len() < BATCH_BYTES
        && let Some(Record { number, range, content }) = records.next()
    {
        let headers = Headers::parse(&chunk.bytes[range.start..content]).1;
        match Capture::parse(headers, &chunk.bytes[content..range.end], wants_text) {
            Ok(capture) => capture.into_iter().try_for_each(|capture| rows.push(capture))?,
            Err(fault) => rejected.push(context.reject(*fault, Place::Record(number), number, &chunk.bytes[range])?),
        }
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
}

impl<'a> Capture<'a> {
    /// `None` for a record about the crawl rather than a page: `warcinfo`, `request`, and most `metadata`.
    fn parse(headers: Headers<'a>, content: &'a [u8], wants_text: bool) -> Result<Option<Self>, Box<Fault>> {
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
        let mut page = None;
        if wants_text && kind != "revisit" && (is_html || content_type.as_ref().is_some_and(is_text)) {
            let body = response.as_ref().map_or(Ok(content.into()), Response::body)?;
            let encoding = declared.and_then(|declared| declared_encoding(declared.as_bytes()));
            page = Some(if is_html {
                Page::parse(&body, encoding)
            } else {
                let text = encoding.unwrap_or(encoding_rs::UTF_8).decode(&body).0.into_owned();
                let title = text.lines().next().filter(|line| kind == "conversion" && line.len() <= MAX_TITLE_BYTES);
                Page { title: title.map(str::to_owned), text }
            });
        }
        Ok(Some(Self { headers, date, response, content_type, page }))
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
}

impl Default for Rows {
    fn default() -> Self {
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
        }
    }
}

impl Rows {
    fn push(&mut self, Capture { headers, date, response, content_type, page }: Capture<'_>) -> Result<()> {
        // wget writes the address in angle brackets.
        self.url.append_option(headers.get("WARC-Target-URI").map(|url| url.trim_matches(['<', '>'])));
        self.date.append_option(date);
        self.status.append_option(response.as_ref().map(|response| response.status));
        self.content_type.append_option(content_type);
        self.language.append_option(headers.get("WARC-Identified-Content-Language"));
        self.title.append_option(page.as_ref().and_then(|page| page.title.as_ref()));
        self.text.append_option(page.map(|page| page.text));
        let http_headers = response.map(|response| response.headers);
        for (map, headers) in [(&mut self.warc_headers, Some(headers)), (&mut self.http_headers, http_headers)] {
            for (name, value) in headers.iter().flat_map(|headers| &headers.0) {
                map.keys().append_value(name);
                map.values().append_value(value);
            }
            map.append(headers.is_some())?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<RecordBatch> {
        let columns: Vec<ArrayRef> = vec![
            Arc::new(self.url.finish()),
            Arc::new(self.date.finish()),
            Arc::new(self.status.finish()),
            Arc::new(self.content_type.finish()),
            Arc::new(self.language.finish()),
            Arc::new(self.title.finish()),
            Arc::new(self.text.finish()),
            Arc::new(self.warc_headers.finish()),
            Arc::new(self.http_headers.finish()),
        ];
        let rows = columns[0].len();
        batch::assemble(schema(), columns, rows)
    }
}
