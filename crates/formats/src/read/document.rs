//! Text, Markdown and HTML files, each of which is one row.

use std::io::Read;
use std::iter;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tatami_runtime::Result;

use super::chunks::{MAX_RECORD_BYTES, too_long};
use super::context::Fault;
use super::page::{RawPage, read_page};
use super::{Context, Piece, Place, Runs, Source, run_of};
use crate::InputFormat;

pub(crate) fn schema() -> SchemaRef {
    static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
        Arc::new(Schema::new(["path", "title", "text"].map(|name| Field::new(name, DataType::Utf8, true)).to_vec()))
    });
    SCHEMA.clone()
}

pub(crate) fn batches(source: Source, format: InputFormat, context: &Context) -> Result<Runs<RecordBatch>> {
    let context = context.clone();
    Ok(Box::new(iter::once(Ok(run_of(move || read(&source, format, &context))))))
}

fn read(source: &Source, format: InputFormat, context: &Context) -> Result<Piece<RecordBatch>> {
    let stream = if format == InputFormat::Html { source.content(&context.resources) } else { source.text(context) };
    let mut bytes = Vec::new();
    if stream?.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_RECORD_BYTES {
        return Err(too_long());
    }
    let page;
    let (title, text) = match (format, simdutf8::compat::from_utf8(&bytes)) {
        (InputFormat::Html, _) => {
            page = read_page(
                &RawPage { body: &bytes, is_html: true, content_type: None, url: None, language: None },
                context,
            );
            (page.title.as_deref(), page.text.as_str())
        }
        (InputFormat::Markdown, Ok(text)) => (markdown_title(text), text),
        (_, Ok(text)) => (None, text),
        (_, Err(error)) => {
            let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() as u64;
            let rejected = context.reject(*Fault::not_utf8(), Place::Line(line), 0, &bytes)?;
            return Ok(Piece::of_batch(RecordBatch::new_empty(schema()), vec![rejected]));
        }
    };
    let path = &*context.file;
    let title = title.or_else(|| Path::new(path).file_stem()?.to_str()).unwrap_or(path);
    let columns = [path, title, text].map(|value| Arc::new(StringArray::from_iter_values([value])) as ArrayRef);
    Ok(Piece::of_batch(RecordBatch::try_new(schema(), columns.to_vec())?, Vec::new()))
}

/// The `title` of the front matter, or else the first heading.
fn markdown_title(text: &str) -> Option<&str> {
    let mut lines = text.lines().map(str::trim_end).peekable();
    if let Some(fence) = lines.next_if(|line| matches!(*line, "---" | "+++")) {
        let mut front_matter = lines.by_ref().take_while(|line| *line != fence);
        let title = front_matter.find_map(|line| line.strip_prefix("title")?.trim_start().strip_prefix([':', '=']));
        if let Some(title) = title.map(|title| title.trim().trim_matches(['"', '\''])).filter(|title| !title.is_empty())
        {
            return Some(title);
        }
    }
    let mut in_code = false;
    while let Some(line) = lines.next() {
        in_code ^= line.starts_with("```") || line.starts_with("~~~");
        let is_underline =
            |next: &&str| next.len() > 1 && (next.bytes().all(|b| b == b'=') || next.bytes().all(|b| b == b'-'));
        let heading = match line.strip_prefix('#') {
            _ if in_code => None,
            Some(rest) => rest.trim_start_matches('#').strip_prefix(' '),
            None => lines.peek().is_some_and(is_underline).then_some(line),
        };
        if let Some(heading) = heading.map(str::trim).filter(|heading| !heading.is_empty()) {
            return Some(heading);
        }
    }
    None
}
