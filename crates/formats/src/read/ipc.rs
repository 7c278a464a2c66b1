//! Arrow IPC, as a file or a stream.

use std::io::BufReader;
use std::iter;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::reader::{FileReader, StreamReader};
use tatami_runtime::{Error, ErrorKind, Resources, Result, message};

use super::source::split_head;
use super::{InputSource, ReadContext, WorkUnits, units_of_batches};
use crate::guard::without_panics;

const ARROW_FILE_MAGIC: &[u8] = b"ARROW1";

pub(crate) fn schema(source: InputSource, context: &ReadContext) -> Result<SchemaRef> {
    Ok(open(source, &context.resources)?.schema())
}

pub(crate) fn batches(source: InputSource, context: &ReadContext) -> Result<WorkUnits<RecordBatch>> {
    let resources = context.resources.clone();
    let mut unreported = source.size()?;
    let mut reader = open(source, &resources)?;
    let wanted = context.wanted_in(&reader.schema());
    let mut next = move || {
        let batch = without_panics(|| reader.next().transpose().map_err(unreadable))?;
        let done = batch.as_ref().map_or(unreported, |batch| unreported.min(crate::batch::size(batch) as u64));
        unreported -= done;
        resources.advance(done);
        Ok(batch.map(|batch| batch.project(&wanted)).transpose()?)
    };
    Ok(units_of_batches(iter::from_fn(move || next().transpose())))
}

fn open(source: InputSource, resources: &Resources) -> Result<Box<dyn RecordBatchReader + Send>> {
    let quiet = Resources { progress: None, ..resources.clone() };
    let (head, stream) = split_head(source.content(&quiet)?, ARROW_FILE_MAGIC.len())?;
    without_panics(|| -> Result<Box<dyn RecordBatchReader + Send>> {
        if head == ARROW_FILE_MAGIC {
            Ok(Box::new(FileReader::try_new(source.unpacked(resources)?.reader()?, None).map_err(unreadable)?))
        } else {
            Ok(Box::new(StreamReader::try_new(BufReader::new(stream), None).map_err(unreadable)?))
        }
    })
}

fn unreadable(error: ArrowError) -> Error {
    let is_cut = matches!(&error, ArrowError::IoError(_, cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof);
    match Error::from(error) {
        _ if is_cut => Error::input("the Arrow data is cut short"),
        error if error.kind() == ErrorKind::Input => {
            Error::input(message!["this is not readable Arrow data (", error.summary(), ")"])
        }
        error => error,
    }
}
