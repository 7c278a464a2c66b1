//! Web archives: WARC, Common Crawl's WET and WAT, and ARC. Each capture is a row.
//!
//! One thread cuts the file into records (`window`, `framing`, `arc`, `segments`, `groups`). All threads turn them
//! into rows (`capture`, `http`, `media`, `crawler`, `rows`).
//!
//! The `warc` crate reads on one thread and reserves a megabyte for each record, and HTTP parsers refuse what real
//! servers send.

mod arc;
mod capture;
mod crawler;
mod framing;
mod groups;
mod headers;
mod http;
mod media;
mod rows;
mod segments;
mod window;

use std::iter;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use foldhash::HashMap;
use tatami_runtime::{Message, Result, message, option};

use self::capture::Capture;
use self::framing::{Record, RecordState};
use self::groups::{Groups, LaterFiles};
use self::rows::{CaptureBatchBuilder, CostlyColumns};
use super::{InputSource, ReadContext, ReadPiece, RecordStart, WorkUnit, WorkUnits};
use crate::batch::BATCH_BYTES;

pub(crate) fn schema(context: &ReadContext) -> Result<SchemaRef> {
    Ok(CaptureBatchBuilder::new(context).finish()?.schema())
}

/// `later_files` are read only if this one ends in the middle of a capture.
pub(crate) fn batches(
    source: InputSource,
    later_files: LaterFiles,
    context: &ReadContext,
) -> Result<WorkUnits<RecordBatch>> {
    let groups = Groups::new(source, later_files, context)?;
    let context = context.clone();
    Ok(Box::new(groups.map(move |group| {
        let mut records = group?.into_iter();
        let context = context.clone();
        let mut languages = None;
        let pieces = iter::from_fn(move || {
            let languages = languages.get_or_insert_with(|| crawler::languages(records.as_slice()));
            (records.len() > 0).then(|| batch(&mut records, languages, &context))
        });
        Ok(Box::new(pieces) as WorkUnit<RecordBatch>)
    })))
}

/// Takes records until the batch is full: compressed bodies can make a group grow.
fn batch(
    records: &mut impl Iterator<Item = Record>,
    languages: &HashMap<String, String>,
    context: &ReadContext,
) -> Result<ReadPiece<RecordBatch>> {
    let wanted = CostlyColumns::of(context);
    let mut rows = CaptureBatchBuilder::new(context);
    let mut rejected = Vec::new();
    let mut has_response = false;
    while rows.content_bytes() < BATCH_BYTES
        && let Some(record) = records.next()
    {
        if let RecordState::Damaged(fault) = record.state {
            rejected.push(context.reject(
                *fault,
                RecordStart::Record(record.number),
                record.number,
                &record.content,
            )?);
        } else if let Some(capture) = Capture::parse(&record, languages, wanted, context) {
            has_response |= capture.response.is_some();
            rows.push(capture)?;
        }
    }
    if has_response && wanted.text && !context.options.bodies {
        context.note(
            Message::from("pages are read as their text")
                .and(message![option("bodies").on(), " also keeps their markup, and images and other files"]),
        );
    }
    Ok(ReadPiece::of_batch(rows.finish()?, rejected))
}
