//! Arrow IPC, as a file or a stream.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::iter;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow::ipc::{Block, root_as_footer};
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
            let mut file = source.unpacked(resources)?.reader()?;
            check_lengths(&mut file).map_err(unreadable)?;
            Ok(Box::new(FileReader::try_new(file, None).map_err(unreadable)?))
        } else {
            Ok(Box::new(StreamReader::try_new(BufReader::new(stream), None).map_err(unreadable)?))
        }
    })
}

/// Arrow's reader sets aside as much memory as the footer claims, for itself and for each block, before it reads them.
fn check_lengths(file: &mut (impl Read + Seek)) -> Result<(), ArrowError> {
    let too_long = |part: &str| ArrowError::IpcError(format!("{part} claims more bytes than the file has"));
    let mut tail = [0; 10];
    let end = file.seek(SeekFrom::End(-(tail.len() as i64)))?;
    file.read_exact(&mut tail)?;
    let length = read_footer_length(tail)?;
    let start = end.checked_sub(length as u64).ok_or_else(|| too_long("the footer"))?;
    let mut footer = vec![0; length];
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut footer)?;
    // The reader verifies a footer in the same way, and says what is wrong with it.
    let Ok(footer) = root_as_footer(&footer) else { return Ok(()) };
    let fits = |block: &Block| {
        let parts = [block.offset(), block.metaDataLength().into(), block.bodyLength()].map(i128::from);
        parts.iter().all(|&part| part >= 0) && parts.iter().sum::<i128>() <= start.into()
    };
    let mut blocks = [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten();
    if blocks.all(fits) { Ok(()) } else { Err(too_long("a block")) }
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
