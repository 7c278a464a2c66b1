//! Sorted rows in a scratch file: one compressed Arrow stream for each batch, so that threads can encode them.

use std::fs::File;
use std::io::{Read, Seek, Write};

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use tatami_codec::zstandard;
use tatami_runtime::{Error, Place, Resources, Result};

use super::PickStream;

/// About as quick as a disk.
const LEVEL: i32 = -5;

pub(super) struct SortedRun {
    file: File,
    /// Of the streams that have not been read.
    lengths: std::vec::IntoIter<usize>,
    /// How many merges its rows have been through.
    pub tier: usize,
    /// In bytes of memory.
    pub largest_batch: usize,
}

impl SortedRun {
    pub fn write(picks: PickStream, tier: usize, resources: &Resources) -> Result<Self> {
        let mut file = resources.spill_file()?;
        let mut lengths = Vec::new();
        let mut largest_batch = 0;
        for encoded in resources.stream(picks, |picks| encode(&picks.gather()?)) {
            let (bytes, in_memory) = encoded?;
            file.write_all(&bytes).map_err(scratch_error)?;
            lengths.push(bytes.len());
            largest_batch = largest_batch.max(in_memory);
        }
        file.rewind().map_err(scratch_error)?;
        Ok(Self { file, lengths: lengths.into_iter(), tier, largest_batch })
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(length) = self.lengths.next() else { return Ok(None) };
        let mut bytes = vec![0; length];
        self.file.read_exact(&mut bytes).map_err(scratch_error)?;
        Ok(StreamDecoder::new().decode(&mut Buffer::from_vec(zstandard::decompress(&bytes, &[])?))?)
    }
}

fn encode(batch: &RecordBatch) -> Result<(Vec<u8>, usize)> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    Ok((zstandard::compress(&writer.into_inner()?, LEVEL)?, batch.get_array_memory_size()))
}

fn scratch_error(error: std::io::Error) -> Error {
    Error::from(error).at(Place::other("the sort's scratch file")).with_hint(tatami_runtime::scratch_hint())
}
