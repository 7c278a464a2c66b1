//! Text, Markdown and HTML files, each of which is one row.

use std::io::Read;
use std::iter;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde_json::{Map, Value};
use tatami_runtime::Result;

use super::chunks::{MAX_RECORD_BYTES, too_long};
use super::context::RecordError;
use super::front_matter::{self, Fields, FrontMatter};
use super::page::{RawPage, read_page};
use super::{Extract, InputSource, ReadContext, ReadPiece, RecordStart, WorkUnits, json, unit_of};
use crate::InputFormat;
use crate::text::lines_with_ends;

/// What a file counts for, at least, when types are guessed from the start of the input. A rule of thumb.
const MIN_SURVEYED_BYTES: usize = 4 << 10;

/// The columns of every document, and then those of the front matter.
pub(crate) fn schema(front_matter: &Schema) -> SchemaRef {
    let own = ["path", "title", "text"].map(|name| Arc::new(Field::new(name, DataType::Utf8, true)));
    Arc::new(Schema::new([&own[..], front_matter.fields()].concat()))
}

/// The shape of a Markdown file's front matter.
pub(crate) fn shape(source: InputSource, context: &ReadContext) -> WorkUnits<json::RecordShape> {
    let context = context.clone();
    Box::new(iter::once(Ok(unit_of(move || {
        let mut start = Vec::new();
        source.text(&context)?.take(front_matter::MAX_BYTES as u64 + 1).read_to_end(&mut start)?;
        let text = start.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let fields = FrontMatter::of(text).and_then(|block| block.fields()).unwrap_or_default();
        let shape = json::shape_of(as_record(fields.others, &context), &context)?;
        Ok(ReadPiece { bytes: start.len().max(MIN_SURVEYED_BYTES), ..shape })
    }))))
}

pub(crate) fn batches(
    source: InputSource,
    format: InputFormat,
    front_matter: &Arc<json::JsonLayout>,
    context: &ReadContext,
) -> Result<WorkUnits<RecordBatch>> {
    let front_matter = front_matter.clone();
    let context = context.clone();
    Ok(Box::new(iter::once(Ok(unit_of(move || read(&source, format, &front_matter, &context))))))
}

fn read(
    source: &InputSource,
    format: InputFormat,
    layout: &json::JsonLayout,
    context: &ReadContext,
) -> Result<ReadPiece<RecordBatch>> {
    let stream = if format == InputFormat::Html { source.content(&context.resources) } else { source.text(context) };
    let mut bytes = Vec::new();
    if stream?.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_RECORD_BYTES {
        return Err(too_long());
    }
    if format == InputFormat::Html {
        return read_html(&bytes, context);
    }
    match simdutf8::compat::from_utf8(&bytes) {
        Ok(text) if format == InputFormat::Markdown => read_markdown(text, layout, context),
        Ok(text) => Ok(ReadPiece::of_batch(row(None, text, context)?, Vec::new())),
        Err(error) => {
            let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() as u64;
            let rejected = context.reject(*RecordError::not_utf8(), RecordStart::Line(line), 0, &bytes)?;
            Ok(ReadPiece::of_batch(RecordBatch::new_empty(schema(&Schema::empty())), vec![rejected]))
        }
    }
}

fn read_html(body: &[u8], context: &ReadContext) -> Result<ReadPiece<RecordBatch>> {
    // A file has no header, so its name and `--encoding` say what a server would.
    let media =
        if context.file.to_ascii_lowercase().contains(".xhtml") { "application/xhtml+xml" } else { "text/html" };
    let content_type = match &context.options.encoding {
        Some(label) => format!("{media}; charset={label}"),
        None => media.to_owned(),
    };
    let raw = RawPage { body, is_html: true, content_type: Some(&content_type), url: None, needs_language: false };
    let page = read_page(&raw, context);
    Ok(ReadPiece::of_batch(row(page.title.as_deref(), &page.text, context)?, Vec::new()))
}

fn read_markdown(whole: &str, layout: &json::JsonLayout, context: &ReadContext) -> Result<ReadPiece<RecordBatch>> {
    let mut text = whole;
    let mut body = whole;
    let mut fields = Fields::default();
    if let Some(block) = FrontMatter::of(whole) {
        body = block.body;
        if let Some(valid) = block.fields() {
            fields = valid;
            if context.options.extract == Extract::Main {
                text = body;
            }
        } else {
            context.count("files whose front matter is not a valid YAML or TOML mapping, read with no fields", 1);
            fields.title = block.title_line().map(str::to_owned);
        }
    }
    let own = row(fields.title.as_deref().or_else(|| first_heading(body)), text, context)?;
    let ReadPiece { value: others, rejected, .. } = json::batch_of(as_record(fields.others, context), layout, context)?;
    // The row is left out if its front matter was set aside.
    let columns = [own.slice(0, others.num_rows()).columns(), others.columns()].concat();
    Ok(ReadPiece::of_batch(RecordBatch::try_new(schema(others.schema_ref()), columns)?, rejected))
}

/// The columns of every document. With no title, it has its file's name.
fn row(title: Option<&str>, text: &str, context: &ReadContext) -> Result<RecordBatch> {
    let path = &*context.file;
    let title = title.or_else(|| Path::new(path).file_stem()?.to_str()).unwrap_or(path);
    let columns = [path, title, text].map(|value| Arc::new(StringArray::from_iter_values([value])) as ArrayRef);
    Ok(RecordBatch::try_new(schema(&Schema::empty()), columns.to_vec())?)
}

fn as_record(mut fields: Map<String, Value>, context: &ReadContext) -> json::JsonRecords {
    // Authors write `tags: rail` for a list of one, which must not keep a file out of a table that has lists.
    for (name, value) in &mut fields {
        let joins_lists = context.expected(name).is_some_and(|field| matches!(field.data_type(), DataType::List(_)));
        if joins_lists && !value.is_array() && !value.is_null() {
            *value = Value::Array(vec![value.take()]);
        }
    }
    let mut records = json::JsonRecords { numbered_after: Some(0), ..json::JsonRecords::default() };
    records.chunk.bytes = Value::Object(fields).to_string().into_bytes();
    records.ranges.push(0..records.chunk.bytes.len());
    records
}

fn first_heading(markdown: &str) -> Option<&str> {
    let mut lines = lines_with_ends(markdown).map(str::trim_end).peekable();
    let mut in_code = false;
    while let Some(line) = lines.next() {
        in_code ^= line.starts_with("```") || line.starts_with("~~~");
        let is_underline =
            |next: &&str| next.len() > 1 && (next.bytes().all(|b| b == b'=') || next.bytes().all(|b| b == b'-'));
        let heading = match line.strip_prefix('#') {
            _ if in_code => None,
            Some(rest) => rest.trim_start_matches('#').strip_prefix(' ').map(without_closing_marks),
            None => lines.peek().is_some_and(is_underline).then_some(line),
        };
        if let Some(heading) = heading.map(str::trim).filter(|heading| !heading.is_empty()) {
            return Some(heading);
        }
    }
    None
}

/// A heading may end as it starts, as in `## Tides ##`. The mark in `C#` has no space before it, and stays.
fn without_closing_marks(heading: &str) -> &str {
    heading.trim_end_matches('#').strip_suffix(' ').unwrap_or(heading)
}
