//! Finding the one schema of many files.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use tatami_expr::Partition;
use tatami_expr::schema::{RowChange, restate, unify};
use tatami_runtime::{Error, Resources, Result, message, option};

use super::{InputFile, InputFormat, hive, schedule, shards};
use crate::chunking::Chunker;
use crate::read::{self, ReadContext, WorkUnits, csv, json};

/// Types are guessed from about this much text. A rule of thumb: a wrong guess costs a second pass, and never a wrong
/// result.
const GUESS_BYTES: usize = 2 << 20;

/// How much of the text inputs to look at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SurveyExtent {
    Start,
    Whole,
}

/// The schema, and what the text formats need in order to produce it.
pub(super) struct InputLayout {
    pub schema: SchemaRef,
    pub json: Arc<json::JsonLayout>,
    pub front_matter: Arc<json::JsonLayout>,
    pub csv: Arc<csv::CsvLayout>,
    pub chunker: Option<Chunker>,
    pub is_settled: bool,
}

impl InputLayout {
    pub fn find(files: &Arc<[InputFile]>, context: &ReadContext, extent: SurveyExtent) -> Result<Self> {
        let mut survey = Survey { files, context, extent, is_complete: true };
        let shape = survey.run(is_json, json::RecordShape::merge, |file, context| {
            let frames = if file.format == Some(InputFormat::Ion) { read::ion::frames } else { json::frames };
            Ok(json::shapes(frames(file.source()?, context)?, context))
        })?;
        let evidence = survey.run(is_csv, csv::CsvEvidence::merge, |file, context| {
            csv::evidence(file.source()?, file.format.unwrap_or(InputFormat::Csv), context)
        })?;
        let front_matter = survey.run(is_markdown, json::RecordShape::merge, |file, context| {
            Ok(read::document::shape(file.source()?, context))
        })?;
        let is_settled = survey.is_complete;
        let own = schedule::for_opening(files, &context.resources).map(files.iter(), |file| {
            own_schema(file, &context.for_file(&file.entry.location)).map_err(|error| error.at(&file.entry.location))
        })?;

        let found = evidence.layout(context).and_then(|csv| {
            let json = shape.layout(&context.options.types);
            let front_matter = Arc::new(front_matter.layout(&context.options.types));
            let markdown = read::document::schema(&front_matter.schema);
            let of_text = |file| match file {
                _ if is_csv(file) => csv.schema.clone(),
                _ if is_markdown(file) => markdown.clone(),
                _ => json.schema.clone(),
            };
            let mut schemas: Vec<_> =
                files.iter().zip(own).map(|(file, own)| own.unwrap_or_else(|| of_text(file))).collect();
            let is_settled = shards::reconcile(files, &mut schemas, context, extent)? && is_settled;
            let schema = combine(files, schemas, context)?;
            let chunker = context.options.chunk.as_ref().map(|chunking| Chunker::new(chunking, &schema)).transpose()?;
            Ok(Self { schema, json: Arc::new(json), front_matter, csv: Arc::new(csv), chunker, is_settled })
        });
        // The rest of the input may hold the missing column, or the date that tells days from months.
        if found.is_err() && !is_settled { Self::find(files, context, SurveyExtent::Whole) } else { found }
    }
}

fn is_json(file: &InputFile) -> bool {
    file.table.is_none() && matches!(file.format, Some(InputFormat::Json | InputFormat::Ion))
}

fn is_csv(file: &InputFile) -> bool {
    file.table.is_none() && matches!(file.format, Some(InputFormat::Csv | InputFormat::Tsv))
}

fn is_markdown(file: &InputFile) -> bool {
    file.table.is_none() && file.format == Some(InputFormat::Markdown)
}

/// A pass over the files of one family, which gathers what their values say about types.
struct Survey<'a> {
    files: &'a Arc<[InputFile]>,
    context: &'a ReadContext,
    extent: SurveyExtent,
    is_complete: bool,
}

impl Survey<'_> {
    fn run<T: Default + Send + 'static>(
        &mut self,
        is_member: fn(&InputFile) -> bool,
        merge: fn(&mut T, T),
        open: fn(&InputFile, &ReadContext) -> Result<WorkUnits<T>>,
    ) -> Result<T> {
        let files = self.files.clone();
        let mut context = self.context.clone();
        if self.extent == SurveyExtent::Start {
            let threads = if schedule::wait_for_network(&files) { context.resources.threads } else { 1 };
            context.resources = Resources { threads, progress: None, ..context.resources };
        }
        let resources = context.resources.clone();
        let places = (0..files.len()).filter(|&place| is_member(&files[place])).collect();
        let open = move |place: usize| open(&files[place], &context.for_file(&files[place].entry.location));
        let mut found = T::default();
        let mut bytes = 0;
        for piece in schedule::in_order(self.files, places, &resources, open) {
            let (place, piece) = piece?;
            merge(&mut found, piece.value);
            // A remote file costs a round trip, however small.
            bytes += piece.bytes.max(if self.files[place].entry.location.is_remote() { GUESS_BYTES / 32 } else { 0 });
            if self.extent == SurveyExtent::Start && bytes >= GUESS_BYTES {
                self.is_complete = false;
                break;
            }
        }
        Ok(found)
    }
}

/// The schema of a file that has one of its own.
fn own_schema(file: &InputFile, context: &ReadContext) -> Result<Option<SchemaRef>> {
    Ok(match (&file.table, file.format) {
        (Some(table), _) => Some(table.schema()),
        (_, Some(InputFormat::Parquet)) => Some(read::parquet::schema(file.source()?, context)?),
        (_, Some(InputFormat::Arrow)) => Some(read::ipc::schema(file.source()?, context)?),
        (_, Some(InputFormat::Warc)) => Some(read::warc::schema(context)?),
        (_, Some(InputFormat::Text | InputFormat::Html)) => Some(read::document::schema(&Schema::empty())),
        _ => None,
    })
}

/// Joins the files' schemas, adds the partition columns, and applies the types that the user chose.
fn combine(files: &[InputFile], schemas: Vec<SchemaRef>, context: &ReadContext) -> Result<SchemaRef> {
    let declared = &context.options.types;
    let declare = |field: &Field| match declared.iter().rfind(|(name, _)| name == field.name()) {
        Some((name, data_type)) if data_type != field.data_type() => Field::new(name, data_type.clone(), true),
        _ => field.clone(),
    };
    let mut joined: Option<Schema> = None;
    let mut last: Option<SchemaRef> = None;
    for (file, schema) in files.iter().zip(schemas) {
        if last.as_ref() != Some(&schema) {
            let fields: Vec<Field> = schema.fields().iter().map(|field| declare(field)).collect();
            let next = restate(&schema, fields, RowChange::Same);
            let unified = joined.map(|joined| unify(&joined, &next)).transpose();
            joined = unified.map_err(|error| with_types_hint(error).at(&file.entry.location))?.or(Some(next));
            last = Some(schema);
        }
    }
    let if_empty = || context.options.expected.as_deref().cloned().unwrap_or_else(Schema::empty);
    let joined = joined.filter(|joined| !joined.fields().is_empty()).unwrap_or_else(if_empty);
    if joined.fields().is_empty() {
        let error = Error::input("there is nothing to read: it is empty, or holds no good record with a field");
        return Err(match files.first() {
            Some(file) => error.at(&file.entry.location),
            None => error,
        });
    }
    let mut fields = joined.fields().to_vec();
    for key in Partition::fields(files.iter().map(|file| &file.partition)) {
        if joined.column_with_name(key.name()).is_none() {
            fields.push(Arc::new(declare(&hive::field(key, files, context)?)));
        }
    }
    let rows = if files.len() == 1 && context.options.chunk.is_none() { RowChange::Same } else { RowChange::Changed };
    let names = || fields.iter().map(|field| field.name().as_str());
    match declared.iter().find(|(name, _)| names().all(|known| known != name)) {
        Some((name, _)) => Err(Error::unknown_column(name, names())),
        None => Ok(Arc::new(restate(&joined, fields, rows))),
    }
}

/// For files that disagree on a column's type.
pub(super) fn with_types_hint(error: Error) -> Error {
    match error.advice() {
        Some(_) => error,
        None => error.with_hint(message![
            option("types").choose("TYPE").for_column("COLUMN"),
            " gives the column one type in all files"
        ]),
    }
}
