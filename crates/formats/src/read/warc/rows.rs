//! The columns of a web archive.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, Int16Builder, MapBuilder, RecordBatch, StringBuilder, TimestampMicrosecondBuilder,
};
use tatami_runtime::Result;
use url::Url;

use super::capture::Capture;
use super::headers::Headers;
use crate::read::ReadContext;

/// Which of the columns that take work are asked for. The others are left null.
#[derive(Clone, Copy)]
pub(super) struct CostlyColumns {
    pub text: bool,
    pub language: bool,
    pub body: bool,
    host: bool,
    warc_headers: bool,
    http_headers: bool,
}

impl CostlyColumns {
    pub fn of(context: &ReadContext) -> Self {
        Self {
            text: context.wants("title") || context.wants("text"),
            language: context.wants("language"),
            body: context.options.bodies && context.wants("body"),
            host: context.wants("host"),
            warc_headers: context.wants("warc_headers"),
            http_headers: context.wants("http_headers"),
        }
    }
}

type HeaderMaps = MapBuilder<StringBuilder, StringBuilder>;

pub(super) struct CaptureBatchBuilder {
    wanted: CostlyColumns,
    url: StringBuilder,
    date: TimestampMicrosecondBuilder,
    status: Int16Builder,
    content_type: StringBuilder,
    language: StringBuilder,
    title: StringBuilder,
    text: StringBuilder,
    warc_headers: HeaderMaps,
    http_headers: HeaderMaps,
    kind: StringBuilder,
    host: StringBuilder,
    body: Option<BinaryBuilder>,
}

impl CaptureBatchBuilder {
    pub fn new(context: &ReadContext) -> Self {
        let text = StringBuilder::new;
        Self {
            wanted: CostlyColumns::of(context),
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

    pub fn content_bytes(&self) -> usize {
        self.text.values_slice().len() + self.body.as_ref().map_or(0, |body| body.values_slice().len())
    }

    pub fn push(&mut self, capture: Capture<'_>) -> Result<()> {
        let Capture { headers, kind, url, date, response, content_type, language, page, body } = capture;
        let parsed_url = url.as_deref().filter(|_| self.wanted.host).and_then(|url| Url::parse(url).ok());
        self.host.append_option(parsed_url.as_ref().and_then(Url::host_str));
        self.url.append_option(url);
        self.kind.append_option(kind);
        self.date.append_option(date);
        self.status.append_option(response.as_ref().and_then(|response| response.status));
        self.content_type.append_option(content_type);
        self.language.append_option(language.as_deref().or(page.as_ref().and_then(|page| page.language)));
        self.title.append_option(page.as_ref().and_then(|page| page.title.as_ref()));
        self.text.append_option(page.map(|page| page.text));
        if let Some(bodies) = &mut self.body {
            bodies.append_option(body);
        }
        let http_headers = response.map(|response| response.headers);
        append_headers(&mut self.warc_headers, self.wanted.warc_headers.then_some(headers))?;
        append_headers(&mut self.http_headers, http_headers.filter(|_| self.wanted.http_headers))
    }

    pub fn finish(mut self) -> Result<RecordBatch> {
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

fn append_headers(maps: &mut HeaderMaps, headers: Option<Headers<'_>>) -> Result<()> {
    let is_present = headers.is_some();
    for (name, value) in headers.into_iter().flat_map(Headers::merged) {
        maps.keys().append_value(name);
        maps.values().append_value(value);
    }
    Ok(maps.append(is_present)?)
}
