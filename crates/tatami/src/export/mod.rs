//! Rows to a file, a folder of shards or a stream, in any format.

mod shards;

use std::io::Write;
use std::str::FromStr;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use tatami_formats::{Categories, Codec, OutputFormat, PrintOptions, Recoder, writer};
use tatami_runtime::{FILE_SUFFIX, message, option};

use crate::{Dataset, Error, Layout, Location, Resources, Result, Rows, Selection, Stats, Table, Writer, convert};

/// A format that rows can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// tatami's own.
    Tatami,
    /// Any other, perhaps compressed as a whole.
    Other(OutputFormat, Codec),
}

impl Format {
    /// The format that a name such as `pages.jsonl.zst` ends in.
    pub fn from_name(name: &str) -> Option<Self> {
        if name.to_ascii_lowercase().ends_with(FILE_SUFFIX) {
            return Some(Self::Tatami);
        }
        OutputFormat::from_name(name).map(|(format, codec)| Self::Other(format, codec))
    }
}

impl FromStr for Format {
    type Err = Error;

    /// Reads a name such as `parquet`, `table` or `jsonl.zst`.
    fn from_str(name: &str) -> Result<Self> {
        Self::from_name(&format!(".{name}")).map_or_else(|| Ok(Self::Other(name.parse()?, Codec::None)), Ok)
    }
}

/// Where rows go, and in what form.
#[derive(Clone)]
pub struct Export {
    /// A file, or with `shard_bytes` a folder.
    pub output: Location,
    /// The format; if `None`, the one that the output's name ends in.
    pub format: Option<Format>,
    /// Splits the rows into files of about this size.
    pub shard_bytes: Option<u64>,
    /// Whether an existing output may be replaced.
    pub replace: bool,
    /// The layout, if the format is tatami's.
    pub layout: Layout,
}

impl Export {
    /// To one new file, in the format that its name ends in.
    pub fn to(output: Location) -> Self {
        Self { output, format: None, shard_bytes: None, replace: false, layout: Layout::default() }
    }

    /// Writes all of `rows`. The output appears whole or not at all.
    pub fn write(&self, rows: &mut Rows, resources: &Resources) -> Result<()> {
        let resources = convert::spilling_beside(&self.output, resources);
        match self.shard_bytes {
            Some(bytes) => shards::write(self, bytes, rows, &resources),
            None => self.write_file(&self.output, &rows.schema().clone(), rows, &resources).map(drop),
        }
    }

    pub(crate) fn format(&self) -> Result<Format> {
        let named = Format::from_name(self.output.name());
        match (self.format, named) {
            // `arrow` names both kinds of IPC, so a name that ends in `.arrows` decides.
            (
                Some(Format::Other(OutputFormat::Arrow, Codec::None)),
                Some(stream @ Format::Other(OutputFormat::ArrowStream, _)),
            ) => Ok(stream),
            (Some(Format::Other(format, Codec::None)), Some(Format::Other(_, codec))) => {
                Ok(Format::Other(format, codec))
            }
            (Some(format), _) | (None, Some(format)) => Ok(format),
            (None, None) if self.shard_bytes.is_some() => Ok(Format::Other(OutputFormat::Jsonl, Codec::None)),
            (None, None) => {
                Err(Error::usage("its name does not say which format to write").at(&self.output).with_hint(message![
                    "end it in .jsonl, .json, .csv, .parquet, .arrow, .xlsx or .tatami, or give ",
                    option("format")
                ]))
            }
        }
    }

    /// Returns the file's size.
    fn write_file(
        &self,
        location: &Location,
        schema: &SchemaRef,
        batches: &mut dyn Iterator<Item = Result<RecordBatch>>,
        resources: &Resources,
    ) -> Result<u64> {
        let format = self.format()?;
        let mut output = location.create(self.replace)?;
        let entry = match format {
            Format::Tatami => {
                let mut file = Writer::sorting(output, schema.clone(), &self.layout, resources)?;
                for batch in batches {
                    file.write(&batch?)?;
                }
                file.commit()?
            }
            Format::Other(format, codec) => {
                let options = PrintOptions::default();
                let mut file = writer(format, codec, Box::new(&mut output), schema.clone(), &options, resources)?;
                for batch in batches {
                    file.write(&batch?)?;
                }
                file.finish()?;
                output.commit()?
            }
        };
        Ok(entry.size)
    }
}

impl Table {
    /// Writes a selection as `export` says. A tatami file keeps its source's index and key, where their columns remain.
    pub fn export(&mut self, selection: &Selection, mut export: Export, resources: &Resources) -> Result<Stats> {
        self.refuse_as_output(&export.output)?;
        if export.shard_bytes.is_some() {
            export.output.list()?.iter().try_for_each(|shard| self.refuse_as_output(&shard.location))?;
        }
        if let (Self::Stored(dataset), Format::Tatami) = (&*self, export.format()?) {
            export.layout = layout_for(dataset, &*selection.scan(dataset).schema()?)?;
        }
        let keeps_categories = matches!(
            export.format()?,
            Format::Tatami | Format::Other(OutputFormat::Parquet | OutputFormat::ArrowStream, _)
        );
        let mut recoder = match self {
            Self::Stored(dataset) if keeps_categories => ordered_categories(dataset, selection)?,
            _ => None,
        };
        self.attempt(selection, |mut rows| {
            if let Some(recoder) = recoder.take() {
                rows = rows.with_categories(recoder);
            }
            export.write(&mut rows, resources).map(|()| rows.stats())
        })
    }
}

/// Each row group has its own list of an ordered column's categories, and other readers join such lists end to end. So
/// those columns are read first, to find the one order that agrees with every group's.
fn ordered_categories(dataset: &Dataset, selection: &Selection) -> Result<Option<Recoder>> {
    let schema = selection.scan(dataset).schema()?;
    let mut categories = Categories::ordered(&schema);
    if categories.columns().is_empty() {
        return Ok(None);
    }
    let names = categories.columns().iter().map(|&column| schema.field(column).name().clone()).collect();
    for batch in (Selection { columns: Some(names), ..selection.clone() }).scan(dataset).batches()? {
        categories.add(&batch?)?;
    }
    categories.finish().map(Some)
}

/// The layout of the dataset's first file, less what needs a column that `kept` lacks.
fn layout_for(dataset: &Dataset, kept: &Schema) -> Result<Layout> {
    let Some(first) = dataset.fragments().first() else { return Ok(Layout::default()) };
    let is_kept = |name: &String| kept.index_of(name).is_ok();
    let mut columns = first.write_options()?;
    // Several files are each sorted, but not their sequence, and the rows must keep their order.
    columns.sort_key.take_if(|key| !is_kept(key) || dataset.fragments().len() > 1);
    columns.bloom.retain(is_kept);
    columns.blob.retain(is_kept);
    let vectors = crate::indexing::kept_vectors(dataset, kept)?;
    Ok(Layout { index: crate::indexing::kept_index(dataset, kept)?, vectors, columns })
}

impl Rows {
    /// Writes every row to a stream, such as stdout. Arrow is written as its own stream, which needs no seeking to read.
    pub fn write_to(
        &mut self,
        out: impl Write + Send,
        format: Format,
        options: &PrintOptions,
        resources: &Resources,
    ) -> Result<()> {
        let Format::Other(format, codec) = format else {
            return Err(
                Error::usage("a tatami file needs a name").with_hint(message!["give one with ", option("output")])
            );
        };
        let format = if format == OutputFormat::Arrow { OutputFormat::ArrowStream } else { format };
        let mut stream = writer(format, codec, Box::new(out), self.schema().clone(), options, resources)?;
        self.try_for_each(|batch| stream.write(&batch?))?;
        stream.finish()
    }
}
