//! Arrow IPC, as a stream or as a file.

use std::io::BufWriter;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::writer::{FileWriter, StreamWriter};
use tatami_runtime::{Error, Resources, Result, message, option};

use super::{BatchWriter, Categories, OutputSink};
use crate::spill::{BatchSpill, SpillWriter};

/// Merging dictionaries takes several times their size.
const DICTIONARIES_SHARE: usize = 15;

pub(super) fn stream_writer<'a>(sink: OutputSink<'a>, schema: &Schema) -> Result<Box<dyn BatchWriter + 'a>> {
    Ok(Box::new(StreamWriter::try_new_buffered(sink, schema)?))
}

pub(super) fn file_writer<'a>(
    sink: OutputSink<'a>,
    schema: &SchemaRef,
    resources: &Resources,
) -> Result<Box<dyn BatchWriter + 'a>> {
    let categories = Categories::all(schema);
    if categories.columns().is_empty() {
        return Ok(Box::new(FileWriter::try_new_buffered(sink, schema)?));
    }
    let rows = BatchSpill::new(resources)?.start(schema)?;
    Ok(Box::new(DictionaryFileWriter { sink, rows, categories, resources: resources.clone() }))
}

impl BatchWriter for StreamWriter<BufWriter<OutputSink<'_>>> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(StreamWriter::write(self, batch)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        finish_sink(self.into_inner()?)
    }
}

impl BatchWriter for FileWriter<BufWriter<OutputSink<'_>>> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(FileWriter::write(self, batch)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        finish_sink(self.into_inner()?)
    }
}

fn finish_sink(buffered: BufWriter<OutputSink<'_>>) -> Result<()> {
    buffered.into_inner().map_err(|error| error.into_error())?.finish()
}

/// A file has one dictionary for each field, so the rows wait in a scratch file until all values are known.
///
/// The format also lets a dictionary grow at its end, but that cannot keep an order, and Polars refuses it.
struct DictionaryFileWriter<'a> {
    sink: OutputSink<'a>,
    rows: SpillWriter,
    categories: Categories,
    resources: Resources,
}

impl BatchWriter for DictionaryFileWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.categories.add(&batch.project(self.categories.columns())?)?;
        if self.categories.bytes() > self.resources.share(DICTIONARIES_SHARE).memory {
            return Err(Error::limit("an Arrow file has one dictionary for a column, and these do not fit in memory")
                .with_hint(message!["raise ", option("memory"), ", or write .arrows, where each batch has its own"]));
        }
        self.rows.write(batch)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let mut recoder = self.categories.finish()?;
        let mut file = FileWriter::try_new_buffered(self.sink, recoder.schema())?;
        for batch in self.rows.finish()?.batches()? {
            self.resources.cancel.check()?;
            file.write(&recoder.recode(&batch?)?)?;
        }
        finish_sink(file.into_inner()?)
    }
}
