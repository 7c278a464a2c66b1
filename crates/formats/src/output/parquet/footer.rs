//! Ends the file, with a schema that may differ from the one that it was started with.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataWriter};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, TypePtr};

use crate::output::OutputSink;

/// The footer's length and `PAR1`.
const TRAILER_BYTES: usize = 8;

/// A sink that can hold back the end of a file.
pub(super) struct HoldingSink<'a> {
    pub sink: Option<OutputSink<'a>>,
    held: Option<Vec<u8>>,
}

impl<'a> HoldingSink<'a> {
    pub fn new(sink: OutputSink<'a>) -> Self {
        Self { sink: Some(sink), held: None }
    }

    fn target(&mut self) -> io::Result<&mut dyn Write> {
        match (&mut self.held, &mut self.sink) {
            (Some(held), _) => Ok(held),
            (None, Some(sink)) => Ok(sink),
            (None, None) => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

impl Write for HoldingSink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.target()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.target()?.flush()
    }
}

/// Writes the page indexes, and a footer with `schema`, which has the same columns and levels as the file's own.
pub(super) fn finish_as(file: &mut SerializedFileWriter<HoldingSink<'_>>, schema: TypePtr) -> Result<()> {
    file.flush()?;
    file.inner_mut().held = Some(Vec::new());
    let written = file.finish()?;
    let out = file.inner_mut();
    let tail = out.held.take().unwrap_or_default();
    if let Some((rest, &[a, b, c, d, ..])) = tail.split_last_chunk::<TRAILER_BYTES>() {
        out.write_all(&rest[..rest.len() - u32::from_le_bytes([a, b, c, d]) as usize])?;
    }
    let old = written.file_metadata();
    let new = FileMetaData::new(
        old.version(),
        old.num_rows(),
        old.created_by().map(str::to_owned),
        old.key_value_metadata().cloned(),
        Arc::new(SchemaDescriptor::new(schema)),
        None,
    );
    let metadata = ParquetMetaData::new(new, written.into_builder().take_row_groups());
    let mut footer = Vec::new();
    ParquetMetaDataWriter::new(&mut footer, &metadata).finish()?;
    Ok(out.write_all(&footer)?)
}
