//! Where a search's answer goes, and in which format.

use std::io::{self, IsTerminal};
use std::str::FromStr;
use std::sync::Arc;

use tatami::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use tatami::arrow::datatypes::SchemaRef;
use tatami::formats::{Codec, OutputFormat};
use tatami::internal::{JsonRows, Table, write_compressed};
use tatami::{Dataset, Error, Export, Format, HitBatches, Location, Resources, Result, Rows, RunFormat};

use crate::options::{print_rows, refuse_to_replace};
use crate::terminal;

const JSON_LINES: HitFormat = HitFormat::Rows(Format::Other(OutputFormat::Jsonl, Codec::None));
const TABLE: HitFormat = HitFormat::Rows(Format::Other(OutputFormat::Table, Codec::None));

#[derive(Clone, Copy, PartialEq)]
pub enum HitFormat {
    Trec,
    Rows(Format),
}

impl FromStr for HitFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if name == "trec" { Ok(Self::Trec) } else { name.parse().map(Self::Rows) }
    }
}

pub struct Destination {
    /// `None` is stdout.
    file: Option<Location>,
    /// `None` if nothing says.
    format: Option<HitFormat>,
    replace: bool,
}

impl Destination {
    pub fn new(output: Option<&str>, format: Option<HitFormat>, replace: bool) -> Result<Self> {
        let name = output.filter(|&name| name != "-");
        let format = format.or_else(|| Format::from_name(name?).map(HitFormat::Rows));
        Ok(Self { file: name.map(Location::parse).transpose()?, format, replace })
    }

    /// Fails if the output is a file of the dataset that is searched, or that of the queries.
    pub fn refuse_to_replace(&self, dataset: &Dataset, queries: Option<&str>) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        refuse_to_replace(queries, file)?;
        Table::Stored(dataset.clone()).refuse_as_output(file)
    }

    pub fn is_for_a_person(&self) -> bool {
        self.file.is_none() && self.format.map_or_else(|| io::stdout().is_terminal(), |format| format == TABLE)
    }

    pub fn is_json_lines(&self) -> bool {
        self.format.map_or_else(|| self.file.is_none() && !io::stdout().is_terminal(), |format| format == JSON_LINES)
    }

    pub fn run_format(&self, id_column: &str) -> Result<RunFormat> {
        match self.format.unwrap_or(JSON_LINES) {
            HitFormat::Trec => Ok(RunFormat::Trec { id_column: id_column.to_owned() }),
            HitFormat::Rows(Format::Other(OutputFormat::Jsonl, codec))
                if codec == Codec::None || self.file.is_some() =>
            {
                Ok(RunFormat::Jsonl)
            }
            HitFormat::Rows(_) => Err(Error::usage("--queries writes jsonl or trec")),
        }
    }

    /// Gives `write` a function that prints. A file appears whole or not at all, compressed as its name or format says.
    pub fn write_text<T>(
        &self,
        resources: &Resources,
        write: impl FnOnce(&mut dyn FnMut(&[u8]) -> io::Result<()>) -> Result<T>,
    ) -> Result<T> {
        let Some(file) = &self.file else { return write(&mut terminal::print) };
        let codec = match self.format {
            Some(HitFormat::Rows(Format::Other(_, codec))) if codec != Codec::None => codec,
            _ => Codec::from_name(file.name()),
        };
        let mut output = file.create(self.replace)?;
        let written = write_compressed(codec, &mut output, resources, |out| write(&mut |text| out.write_all(text)))?;
        output.commit()?;
        Ok(written)
    }

    /// A bare number, or one row in a format that cannot hold that.
    pub fn write_count(&self, count: u64, resources: &Resources) -> Result<()> {
        if matches!(self.format, None | Some(JSON_LINES | TABLE)) {
            return self.write_text(resources, |print| Ok(print(format!("{count}\n").as_bytes())?));
        }
        let batch = RecordBatch::try_from_iter([("total", Arc::new(UInt64Array::from(vec![count])) as ArrayRef)])?;
        self.write_rows(batch.schema(), Box::new(std::iter::once(Ok(batch))), resources)
    }

    pub fn write_rows(&self, schema: SchemaRef, batches: HitBatches, resources: &Resources) -> Result<()> {
        if self.is_json_lines() {
            return self.write_text(resources, |print| {
                resources.stream(batches, json_lines).try_for_each(|lines| Ok(print(&lines?)?))
            });
        }
        let format = if let Some(HitFormat::Rows(format)) = self.format { Some(format) } else { None };
        let mut rows = Rows::new(schema, batches);
        match &self.file {
            Some(file) => {
                Export { format, replace: self.replace, ..Export::to(file.clone()) }.write(&mut rows, resources)
            }
            None => print_rows(&mut rows, format, resources),
        }
    }
}

fn json_lines(batch: RecordBatch) -> Result<Vec<u8>> {
    let rows = JsonRows::new(&batch)?;
    let mut lines = Vec::new();
    for row in 0..batch.num_rows() {
        rows.write_row(row, &mut lines);
        lines.push(b'\n');
    }
    Ok(lines)
}
