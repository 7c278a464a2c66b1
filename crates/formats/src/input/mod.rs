//! Any number of files as one table.
//!
//! JSON, Ion and CSV carry no types, and the right ones depend on every row. Reading everything twice would double the
//! work, so types are guessed from the first rows. A value that does not fit fails the read; only then are the types
//! *settled* by a pass over the whole input, and the job run again.

mod batches;
mod bundle;
mod discover;
mod file;
mod folder;
mod format;
mod growth;
mod hive;
mod hugging_face;
mod options;
mod rejects;
mod schedule;
mod schema;
mod shards;
mod types;

use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tatami_runtime::{Action, Error, ErrorKind, Resources, Result, Unit, action, message, option};
use tatami_storage::IoStats;

use self::batches::InputProjection;
pub use self::batches::{InputBatch, InputBatches};
use self::bundle::{BundleKind, Unbundled};
pub use self::discover::is_pipe;
pub use self::file::InputFile;
pub use self::format::InputFormat;
pub use self::options::{CsvOptions, ExternalReader, ExternalTable, ReadOptions, TableBatches};
pub use self::rejects::Rejects;
use self::schema::{InputLayout, SurveyExtent};
pub use self::types::{parse_type, parse_types};
use crate::read::{self, ReadContext, WorkUnit, WorkUnits};

/// One or more inputs as one table with one schema.
#[derive(Clone)]
pub struct Input {
    /// The files as they were given.
    inputs: Arc<[InputFile]>,
    /// The same, with the members of each zip or tar in its place.
    files: Arc<[InputFile]>,
    owners: Arc<[usize]>,
    context: ReadContext,
    layout: Arc<InputLayout>,
}

impl Input {
    /// Opens files, folders, globs, `s3://` URLs or `-` for standard input.
    pub fn open(specs: &[String], options: &ReadOptions, resources: &Resources) -> Result<Self> {
        Self::from_files(Self::discover(specs, options, resources)?, options, resources)
    }

    /// The files that [`Input::open`] would read, for a caller that wants only some. Pipes are read to their end.
    pub fn discover(specs: &[String], options: &ReadOptions, resources: &Resources) -> Result<Vec<InputFile>> {
        discover::files(specs, options, resources)
    }

    /// Opens exactly these files, in this order.
    pub fn from_files(files: Vec<InputFile>, options: &ReadOptions, resources: &Resources) -> Result<Self> {
        if files.is_empty() {
            return Err(Error::usage("there is no input"));
        }
        let context = ReadContext::new(options, resources)?;
        let opening = schedule::for_opening(&files, resources);
        let files: Arc<[InputFile]> = opening.map(files, |file| identify(file, &context))?.into();
        let Unbundled { inputs, files, owners } = bundle::unbundle(files, &context)?;
        let layout = InputLayout::find(&files, &context, SurveyExtent::Start)?;
        Ok(Self { inputs, files, owners, context, layout: Arc::new(layout) })
    }

    /// The files, in the order that they are read. A zip or tar is one file, with the format of its members.
    #[expect(clippy::misnamed_getters, reason = "callers do not see the members")]
    pub fn files(&self) -> &[InputFile] {
        &self.inputs
    }

    /// The files' bytes, as stored. A zip or tar counts as those of its members that are read.
    pub fn size(&self) -> u64 {
        self.files.iter().map(|file| file.entry.size).sum()
    }

    /// What has been read of the files so far. Tables that read themselves are not counted.
    pub fn io(&self) -> IoStats {
        self.inputs.iter().map(|file| *file.io.lock()).sum()
    }

    /// The columns. For JSON, CSV and Ion they are a guess until [`Input::settle`].
    pub fn schema(&self) -> SchemaRef {
        self.layout.chunker.as_ref().map_or(&self.layout.schema, |chunker| &chunker.schema).clone()
    }

    /// Whether the schema is final.
    pub fn is_settled(&self) -> bool {
        self.layout.is_settled
    }

    /// Makes the schema final by reading what it must, for a caller that cannot start again.
    pub fn settle(&mut self) -> Result<()> {
        if !self.is_settled() {
            self.context.resources.begin("finding types", Some(self.size()), Unit::Bytes);
            self.layout = Arc::new(InputLayout::find(&self.files, &self.context, SurveyExtent::Whole)?);
        }
        Ok(())
    }

    /// Runs `job`. If it fails because the guessed schema was too narrow, settles the schema and runs it once more.
    pub fn attempt<T>(&mut self, mut job: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        let error = match job(self) {
            Err(error) if !self.is_settled() && error.kind() != ErrorKind::Cancelled => error,
            done => return done,
        };
        // A column that the job asks for may come later in the input, too.
        let has_widened = self.context.widened.load(Ordering::Relaxed);
        let guess = self.schema();
        if has_widened || error.kind() == ErrorKind::Usage {
            self.settle()?;
        }
        if has_widened || self.schema() != guess { job(self) } else { Err(error) }
    }

    /// Reads these columns, or all. Reports the files' bytes to [`Resources::advance`].
    pub fn read(&self, columns: Option<&[usize]>) -> Result<InputBatches> {
        let chunks = self.layout.chunker.as_ref().map(|chunker| chunker.select(columns)).transpose()?;
        let columns = chunks.as_ref().map_or(columns, |chunks| Some(&chunks.source_columns));
        let projection = InputProjection::new(&self.layout.schema, columns, &self.context.options.types)?;
        let schema = projection.schema()?;
        let projection = Arc::new(projection);
        let schema = chunks.as_ref().map_or(schema, |chunks| chunks.schema.clone());
        let context = self.context.for_reading(&projection.named, self.is_settled());
        let counted = context.clone();
        let files = self.files.clone();
        let layout = self.layout.clone();
        let open = move |place: usize| -> Result<WorkUnits<RecordBatch>> {
            let units = open(&files, place, &layout, &context)?;
            let files = files.clone();
            let projection = projection.clone();
            let chunks = chunks.clone();
            let context = context.clone();
            Ok(Box::new(units.map(move |unit| {
                let files = files.clone();
                let projection = projection.clone();
                let context = context.clone();
                let apply = move |batch| projection.apply(batch, &files[place]).map_err(|error| context.doubt(error));
                let pieces = unit?.map(move |piece| piece?.try_map(&apply));
                let unit: WorkUnit<RecordBatch> = Box::new(pieces);
                Ok(if let Some(chunks) = chunks.clone() { chunks.split(unit) } else { unit })
            })))
        };
        let pieces = schedule::in_order(&self.files, (0..self.files.len()).collect(), &self.context.resources, open);
        let pieces = Box::new(pieces.chain(iter::from_fn(move || {
            counted.note_counts();
            None
        })));
        Ok(InputBatches {
            pieces,
            files: self.files.clone(),
            owners: self.owners.clone(),
            to_skip: self.files.iter().map(|file| file.skipped_rows).collect(),
            rejects: self.context.options.rejects.clone(),
            schema,
        })
    }
}

/// Fills in the file's format, unless it is a table that reads itself.
fn identify(file: InputFile, context: &ReadContext) -> Result<InputFile> {
    let options = &context.options;
    let location = &file.entry.location.clone();
    if options.rejects.as_ref().is_some_and(|rejects| rejects.location().same_file(location)) {
        return Err(Error::usage("the file for rejects is one of the inputs").at(location));
    }
    let mut file = discover::open_if_own(file, options)?;
    file.format = file.format.or(options.format).or_else(|| InputFormat::from_name(location.name()));
    let named_bundle = BundleKind::from_name(location.name());
    let may_be_bundle = file.bundle.is_none() && (file.format.is_none() || file.is_pipe() || named_bundle.is_some());
    if file.table.is_none() && may_be_bundle {
        let head = file.source().and_then(|source| source.head()).map_err(|error| error.at(location))?;
        file.bundle = BundleKind::from_content(&head).or(named_bundle);
        if file.bundle.is_none() && file.format.is_none() {
            file.format = Some(InputFormat::from_content(&head).map_err(|error| error.at(location))?);
        }
    }
    if options.refuse_ion && file.format == Some(InputFormat::Ion) {
        return Err(Error::input("Ion input is not allowed here")
            .at(location)
            .with_hint(message![action(Action::Sdb).with(option("unsafe").on()), " allows it"]));
    }
    Ok(file)
}

fn open(
    files: &Arc<[InputFile]>,
    place: usize,
    layout: &Arc<InputLayout>,
    context: &ReadContext,
) -> Result<WorkUnits<RecordBatch>> {
    let file = &files[place];
    let context = context.for_file(&file.entry.location);
    if let Some(table) = &file.table {
        return read::table::batches(table.as_ref(), file.entry.size, &context);
    }
    let source = file.source()?;
    match file.format.ok_or_else(|| Error::internal("the file has no format"))? {
        InputFormat::Parquet => read::parquet::batches(source, &context),
        InputFormat::Arrow => read::ipc::batches(source, &context),
        InputFormat::Json => read::json::batches(read::json::frames(source, &context)?, &layout.json, &context),
        InputFormat::Ion => read::json::batches(read::ion::frames(source, &context)?, &layout.json, &context),
        format @ (InputFormat::Csv | InputFormat::Tsv) => read::csv::batches(source, format, &layout.csv, &context),
        InputFormat::Warc => {
            let files = files.clone();
            let later_files = (place + 1..files.len()).map(move |later| files[later].source());
            read::warc::batches(source, Box::new(later_files), &context)
        }
        format @ (InputFormat::Text | InputFormat::Markdown | InputFormat::Html) => {
            read::document::batches(source, format, &layout.front_matter, &context)
        }
    }
}
