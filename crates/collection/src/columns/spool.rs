//! Batches that are kept to be read again: in memory while they fit, and then in a scratch file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;
use tatami_runtime::{Error, Resources, Result};

/// A batch is written in pieces of about this size, since each is copied on its way out and back.
const PIECE_BYTES: usize = 4 << 20;

/// The batches may differ in their schemas.
pub(crate) struct Spool {
    resources: Resources,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    /// Those after `held`, each an Arrow stream of its own.
    file: Option<Mutex<File>>,
    spilled: Vec<Range<u64>>,
}

impl Spool {
    pub fn new(resources: Resources) -> Self {
        Self { resources, held: Vec::new(), held_bytes: 0, file: None, spilled: Vec::new() }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.resources.cancel.check()?;
        self.held_bytes = self.held_bytes.saturating_add(batch.get_array_memory_size());
        if self.held_bytes <= self.resources.memory {
            self.held.push(batch);
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(Mutex::new(self.resources.spill_file()?)),
        };
        let bytes: usize =
            batch.columns().iter().map(|values| values.to_data().get_slice_memory_size().unwrap_or(0)).sum();
        let step = batch.num_rows().div_ceil(bytes / PIECE_BYTES + 1).max(1);
        for start in (0..batch.num_rows()).step_by(step) {
            let mut stream = StreamWriter::try_new(Vec::with_capacity(2 * PIECE_BYTES), batch.schema_ref())?;
            stream.write(&batch.slice(start, step.min(batch.num_rows() - start)))?;
            let encoded = stream.into_inner()?;
            file.get_mut().write_all(&encoded).map_err(Error::scratch)?;
            let offset = self.spilled.last().map_or(0, |last| last.end);
            self.spilled.push(offset..offset + encoded.len() as u64);
        }
        Ok(())
    }

    /// The rows, in the order that they came.
    pub fn batches(self: Arc<Self>) -> impl Iterator<Item = Result<RecordBatch>> {
        (0..self.held.len() + self.spilled.len()).map(move |index| match self.held.get(index) {
            Some(batch) => Ok(batch.clone()),
            None => self.read(&self.spilled[index - self.held.len()]),
        })
    }

    fn read(&self, range: &Range<u64>) -> Result<RecordBatch> {
        let lost = || Error::internal("a batch is missing from its scratch file");
        let length = range.end - range.start;
        let mut bytes = Vec::with_capacity(length as usize);
        let mut file = self.file.as_ref().ok_or_else(lost)?.lock();
        file.seek(SeekFrom::Start(range.start)).map_err(Error::scratch)?;
        (&*file).take(length).read_to_end(&mut bytes).map_err(Error::scratch)?;
        StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?.ok_or_else(lost)
    }
}
