//! Sorted rows in a scratch file: one Arrow stream for each batch, so that threads can encode and compress them.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use tatami_codec::zstandard;
use tatami_runtime::{Error, Resources, Result};

use super::PickStream;
use crate::layout::index;

/// About as quick as a disk.
const LEVEL: i32 = -5;
/// So much of a stream is compressed to learn whether the rest is worth it, which it is if it halves. Prose would lose
/// a third, in more time than writing and reading that third takes.
const SAMPLE_BYTES: usize = 32 << 10;

pub(super) struct SortedRun {
    file: File,
    /// Those that have not been read.
    streams: std::vec::IntoIter<StoredStream>,
    /// How many merges its rows have been through.
    pub tier: usize,
    /// In bytes of memory.
    pub largest_batch: usize,
}

struct StoredStream {
    length: u64,
    is_compressed: bool,
}

impl SortedRun {
    pub fn write(picks: PickStream, tier: usize, resources: &Resources) -> Result<Self> {
        let mut file = resources.spill_file()?;
        let mut streams = Vec::new();
        let mut largest_batch = 0;
        for encoded in resources.stream(picks, |picks| encode(&picks.gather()?)) {
            let (bytes, is_compressed, in_memory) = encoded?;
            file.write_all(&bytes).map_err(Error::scratch)?;
            streams.push(StoredStream { length: bytes.len() as u64, is_compressed });
            largest_batch = largest_batch.max(in_memory);
        }
        file.rewind().map_err(Error::scratch)?;
        Ok(Self { file, streams: streams.into_iter(), tier, largest_batch })
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(StoredStream { length, is_compressed }) = self.streams.next() else { return Ok(None) };
        let mut bytes = Vec::with_capacity(index(length));
        (&self.file).take(length).read_to_end(&mut bytes).map_err(Error::scratch)?;
        if is_compressed {
            bytes = zstandard::decompress(&bytes, &[])?;
        }
        let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
        batch.map(Some).ok_or_else(|| Error::scratch(io::Error::from(io::ErrorKind::UnexpectedEof)))
    }
}

/// The stream, whether it is compressed, and the batch's size in memory.
fn encode(batch: &RecordBatch) -> Result<(Vec<u8>, bool, usize)> {
    let in_memory = batch.get_array_memory_size();
    let mut writer = StreamWriter::try_new(Vec::with_capacity(in_memory + SAMPLE_BYTES), batch.schema_ref())?;
    writer.write(batch)?;
    let stream = writer.into_inner()?;
    // The middle of a stream most likely lies in its largest column.
    let middle = &stream[stream.len() / 2..];
    let sample = &middle[..middle.len().min(SAMPLE_BYTES)];
    if zstandard::compress(sample, LEVEL)?.len() > sample.len() / 2 {
        return Ok((stream, false, in_memory));
    }
    Ok((zstandard::compress(&stream, LEVEL)?, true, in_memory))
}
