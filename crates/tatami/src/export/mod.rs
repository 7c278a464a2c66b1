//! Rows to a file, a folder of shards or partitions, or a stream, in any format.

mod cutter;
mod folder;
mod partitions;
mod shards;

use std::io::Write;
use std::str::FromStr;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use tatami_expr::Stability;
use tatami_formats::{Categories, Codec, OutputFormat, PrintOptions, Recoder, writer};
use tatami_runtime::{FILE_SUFFIX, message, option};
use tatami_storage::Output;

use self::folder::NewFolder;
use self::partitions::Partitioning;
use self::shards::{MAX_SHARDS, ShardWriter};
use crate::table::refuse_inputs_within;
use crate::{Dataset, Error, Layout, Location, Resources, Result, Rows, Selection, Stats, Table, Writer, convert};

/// The percentage of the memory budget for a shuffle, and for grouping rows into partitions. It leaves room for the
/// input while they take rows, and the writer has what is left while they give them.
const REARRANGING_SHARE: usize = 45;

type BatchSource<'a> = &'a mut dyn Iterator<Item = Result<RecordBatch>>;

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
    /// A file, or with `shard_bytes`, `shards` or `partition_by` a folder.
    pub output: Location,
    /// The format; if `None`, the one that the output's name ends in.
    pub format: Option<Format>,
    /// Splits the rows into files of about this size.
    pub shard_bytes: Option<u64>,
    /// Splits the rows into this many files, which differ by at most one row. Fewer rows make a file each.
    pub shards: Option<u64>,
    /// Splits the rows into Hive-style folders by their values in these columns. Each folder has shards of its own.
    pub partition_by: Vec<String>,
    /// Writes the rows in the random order that this seed stands for: see [`Rows::shuffled`].
    pub shuffle: Option<u64>,
    /// Whether an existing output may be replaced.
    pub replace: bool,
    /// The layout, if the format is tatami's.
    pub layout: Layout,
}

impl Export {
    /// To one new file, in the format that its name ends in.
    pub fn to(output: Location) -> Self {
        Self {
            output,
            format: None,
            shard_bytes: None,
            shards: None,
            partition_by: Vec::new(),
            shuffle: None,
            replace: false,
            layout: Layout::default(),
        }
    }

    /// Writes all of `rows`. The output appears whole or not at all.
    pub fn write(&self, rows: &mut Rows, resources: &Resources) -> Result<()> {
        self.write_first(rows, None, resources)
    }

    /// Whether the output is a folder.
    pub fn is_folder(&self) -> bool {
        self.shard_bytes.is_some() || self.shards.is_some() || !self.partition_by.is_empty()
    }

    /// A shuffle stops after `limit` rows. All that can be refused is, before the first row is read.
    fn write_first(&self, rows: &mut Rows, limit: Option<u64>, resources: &Resources) -> Result<()> {
        self.check()?;
        let resources = convert::spilling_beside(&self.output, resources);
        let steps = usize::from(self.shuffle.is_some()) + usize::from(!self.partition_by.is_empty());
        let for_step = resources.share(REARRANGING_SHARE / steps.max(1));
        let for_writer = if steps == 0 { resources } else { resources.share(100 - REARRANGING_SHARE) };
        let shuffle = |rows: &mut Rows| self.shuffle.map(|seed| rows.shuffled(seed, limit, &for_step)).transpose();
        if !self.is_folder() {
            let output = self.output.create(self.replace)?;
            let mut shuffled = shuffle(rows)?;
            let rows = shuffled.as_mut().unwrap_or(rows);
            return self.write_file(output, &rows.schema().clone(), rows, &for_writer).map(drop);
        }
        // Other readers refuse a file that has a column of its folder's. Ours takes it, and so keeps its type and index.
        let keeps_columns = self.format()? == Format::Tatami;
        let partitioning = match &self.partition_by[..] {
            [] => None,
            names => Some(Partitioning::new(rows.schema(), names, keeps_columns)?),
        };
        let folder = NewFolder::start(&self.output, self.replace)?;
        let mut shuffled = shuffle(rows)?;
        let rows = shuffled.as_mut().unwrap_or(rows);
        let Some(partitioning) = partitioning else { return self.write_shards(folder, rows, &for_writer) };
        let (partitions, mut grouped) = partitioning.group(rows, &for_step)?;
        drop(shuffled);
        let mut shards = ShardWriter::new(folder, self, &mut grouped, &for_writer)?;
        partitions.iter().try_for_each(|partition| shards.write(&partition.path, Some(partition.rows)))?;
        if partitions.is_empty() {
            // A table with no rows still has columns.
            shards.write("", Some(0))?;
        }
        shards.commit()
    }

    fn write_shards(&self, folder: NewFolder, rows: &mut Rows, resources: &Resources) -> Result<()> {
        let must_count = self.shards.is_some() && rows.remaining().is_none();
        let mut counted = must_count.then(|| rows.counted(resources)).transpose()?;
        let rows = counted.as_mut().unwrap_or(rows);
        let total = rows.remaining();
        let mut shards = ShardWriter::new(folder, self, rows, resources)?;
        shards.write("", total)?;
        shards.commit()?;
        if let (Some(total), Some(wanted)) = (total, self.shards)
            && total.max(1) < wanted
        {
            resources.note(format_args!("there are fewer rows than shards, so {} has {}", self.output, total.max(1)));
        }
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<()> {
        let exclusive = |first, second| {
            Err(Error::usage(message![option(first), " and ", option(second), " cannot be used together"]))
        };
        if self.shards.is_some() && self.shard_bytes.is_some() {
            return exclusive("shards", "shard_size");
        }
        if self.shuffle.is_some() && self.layout.columns.sort_key.is_some() {
            return exclusive("shuffle", "sort_key");
        }
        if self.shards.is_some_and(|shards| !(1..=MAX_SHARDS).contains(&shards)) {
            return Err(Error::usage(message![option("shards"), format!(" must be from 1 to {MAX_SHARDS}")]));
        }
        self.format().map(drop)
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
            (None, None) if self.is_folder() => Ok(Format::Other(OutputFormat::Jsonl, Codec::None)),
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
        mut output: Output,
        schema: &SchemaRef,
        batches: BatchSource<'_>,
        resources: &Resources,
    ) -> Result<u64> {
        let entry = match self.format()? {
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
                    resources.cancel.check()?;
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
    ///
    /// The selection's limit applies after a shuffle, and its columns need not name those to partition by.
    pub fn export(&mut self, selection: &Selection, mut export: Export, resources: &Resources) -> Result<Stats> {
        self.refuse_as_output(&export.output)?;
        export.check()?;
        if export.is_folder() {
            refuse_inputs_within(&export.output, self.files())?;
        }
        let mut selection = selection.clone();
        let limit = selection.limit.take_if(|_| export.shuffle.is_some());
        if let Some(columns) = &mut selection.columns {
            let missing: Vec<_> = export.partition_by.iter().filter(|name| !columns.contains(name)).cloned().collect();
            columns.extend(missing);
        }
        let selection = &selection;
        if let (Self::Stored(dataset), Format::Tatami) = (&*self, export.format()?) {
            export.layout = layout_for(dataset, &*selection.scan(dataset).schema()?)?;
            export.layout.columns.sort_key.take_if(|_| export.shuffle.is_some());
        } else if export.format()? == Format::Tatami {
            self.with_models(&[], selection)?;
        }
        // Counting a dataset reads only the columns of the filter, which is quicker than a scratch copy of the rows.
        // But one with `random()` or `now()` would then give other rows than it counted.
        let is_repeatable = selection.filter.as_ref().is_none_or(|filter| filter.stability() == Stability::Immutable);
        let total = match &*self {
            Self::Stored(dataset)
                if is_repeatable
                    && export.shards.is_some()
                    && export.shuffle.is_none()
                    && export.partition_by.is_empty() =>
            {
                Some(selection.scan(dataset).count()?)
            }
            _ => None,
        };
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
            if let Some(total) = total {
                rows = rows.with_total(total);
            }
            export.write_first(&mut rows, limit, resources)?;
            let read = rows.stats();
            Ok(Stats { rows: read.rows.min(limit.unwrap_or(u64::MAX)), ..read })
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
