//! Record batches that wait in a scratch file.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use tatami_runtime::{Error, Resources, Result};

/// A rule of thumb.
const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// A scratch file of Arrow streams, one after another.
pub(crate) struct BatchSpill(Arc<File>);

impl BatchSpill {
    pub fn new(resources: &Resources) -> Result<Self> {
        Ok(Self(Arc::new(resources.spill_file()?)))
    }

    /// Starts a stream. It must be finished before the next is started.
    pub fn start(&self, schema: &Schema) -> Result<SpillWriter> {
        let start = (&*self.0).stream_position().map_err(Error::scratch)?;
        let out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, self.0.clone());
        Ok(SpillWriter { stream: StreamWriter::try_new(out, schema).map_err(Error::scratch)?, start })
    }
}

pub(crate) struct SpillWriter {
    stream: StreamWriter<BufWriter<Arc<File>>>,
    start: u64,
}

impl SpillWriter {
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.stream.write(batch).map_err(Error::scratch)
    }

    pub fn finish(self) -> Result<Spilled> {
        let buffered = self.stream.into_inner().map_err(Error::scratch)?;
        let file = buffered.into_inner().map_err(|error| Error::scratch(error.into_error()))?;
        Ok(Spilled { file, position: self.start })
    }
}

/// A finished stream. Any number of a file's streams can be read side by side.
pub(crate) struct Spilled {
    file: Arc<File>,
    position: u64,
}

impl Spilled {
    pub fn batches(self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send> {
        let stream = StreamReader::try_new(BufReader::new(self), None).map_err(Error::scratch)?;
        Ok(stream.map(|batch| batch.map_err(Error::scratch)))
    }
}

impl Read for Spilled {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.position)?;
        self.position += length as u64;
        Ok(length)
    }
}
