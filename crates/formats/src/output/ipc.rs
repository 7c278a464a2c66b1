//! The Arrow IPC stream.

use std::io::BufWriter;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::ipc::writer::StreamWriter;
use tatami_runtime::Result;

use super::{BatchWriter, Sink};

pub(super) struct IpcWriter<'a>(StreamWriter<BufWriter<Sink<'a>>>);

impl<'a> IpcWriter<'a> {
    pub fn new(sink: Sink<'a>, schema: &Schema) -> Result<Self> {
        Ok(Self(StreamWriter::try_new_buffered(sink, schema)?))
    }
}

impl BatchWriter for IpcWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.0.write(batch)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.into_inner()?.into_inner().map_err(|error| error.into_error())?.finish()
    }
}
