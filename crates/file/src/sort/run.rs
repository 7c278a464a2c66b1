//! Sorted rows in a scratch file: one compressed Arrow stream for each batch, so that threads can encode them.

use std::fs::File;
use std::io::{Read, Seek, Write};

use arrow::array::RecordBatch;
use arrow::ipc::CompressionType;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use tatami_runtime::{Error, Resources, Result};

use super::PickStream;

pub(super) struct Run {
    file: File,
    /// Of the streams that have not been read.
    lengths: std::vec::IntoIter<usize>,
    /// How many merges its rows have been through.
    pub tier: usize,
    /// In bytes of memory.
    pub largest_batch: usize,
}

impl Run {
    pub fn write(picks: PickStream, tier: usize, resources: &Resources) -> Result<Self> {
        let (mut file, mut lengths, mut largest_batch) = (resources.spill_file()?, Vec::new(), 0);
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
        Ok(StreamReader::try_new(&bytes[..], None)?.next().transpose()?)
    }
}

fn encode(batch: &RecordBatch) -> Result<(Vec<u8>, usize)> {
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME))?;
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options)?;
    writer.write(batch)?;
    Ok((writer.into_inner()?, batch.get_array_memory_size()))
}

fn scratch_error(error: std::io::Error) -> Error {
    Error::from(error).at("the sort's scratch file").with_hint("--temp-dir names another scratch folder")
}
