//! Choosing the columns to index, and indexing what has no index yet.

use std::collections::{BTreeSet, HashSet};
use std::str::FromStr;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tatami_dataset::{column_of_field, strings_of, text_fields};
use tatami_formats::ReadOptions;
use tatami_runtime::{Action, Message, action, message, option};
use tatami_search::{Field, MAX_FIELDS};

use crate::convert::spilling_beside;
use crate::table::{Foreign, select};
use crate::{
    Compression, ConvertOptions, Dataset, Embedder, Error, FILE_COLUMN, IndexSpec, Language, Location, Resources,
    Result, Retrieval, Rows, SearchRequest, Selection, Table, VectorSpec, WriteOptions, write,
};

/// The largest input that is indexed or converted in memory for a search: 256 MB.
const ON_THE_FLY_BYTES: u64 = 256_000_000;

/// Columns that are indexed for their name alone, with their weights.
const KNOWN_COLUMNS: [(&str, f32); 7] =
    [("title", 3.0), ("anchor", 2.0), ("url", 1.5), ("text", 1.0), ("body", 1.0), ("content", 1.0), ("markdown", 1.0)];
const SAMPLE_ROWS: usize = 1000;
const SAMPLE_CHARS: usize = 400;
/// Labels, dates and names have fewer words than this on average.
const PROSE_WORDS: usize = 3;

/// The columns to index.
#[derive(Clone, Debug, Default)]
pub enum Fields {
    /// Those that hold prose.
    #[default]
    Auto,
    /// These, with their weights.
    Named(Vec<Field>),
}

impl FromStr for Fields {
    type Err = Error;

    /// Reads `auto`, or a list such as `title^3,body`.
    fn from_str(text: &str) -> Result<Self> {
        Ok(if text == "auto" { Self::Auto } else { Self::Named(IndexSpec::parse(text)?.fields) })
    }
}

/// A language to stem in, as a user names it: `none` turns stemming off.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stemming(Option<Language>);

impl Stemming {
    /// `None` if it is off.
    pub(crate) fn language(self) -> Option<Language> {
        self.0
    }
}

impl FromStr for Stemming {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(if text.eq_ignore_ascii_case("none") { None } else { Some(text.parse()?) }))
    }
}

/// The index that a user asks for.
#[derive(Clone, Debug, Default)]
pub struct IndexRequest {
    /// The columns.
    pub fields: Fields,
    /// The language to stem in.
    pub stem: Option<Language>,
}

impl From<IndexSpec> for IndexRequest {
    fn from(spec: IndexSpec) -> Self {
        Self { fields: Fields::Named(spec.fields), stem: spec.stem }
    }
}

impl IndexRequest {
    /// Settles the fields, if need be by looking at the first of `rows`, which stay unread.
    pub fn resolve(&self, rows: &mut Rows, resources: &Resources) -> Result<IndexSpec> {
        let fields = match &self.fields {
            Fields::Named(fields) => fields.clone(),
            Fields::Auto => {
                let fields = prose_fields(rows)?;
                resources.note(format_args!("indexing {}", IndexSpec::new(fields.clone())));
                fields
            }
        };
        Ok(IndexSpec { stem: self.stem, ..IndexSpec::new(fields) })
    }

    pub(crate) fn resolve_on(&self, dataset: &Dataset) -> Result<IndexSpec> {
        if let Fields::Named(fields) = &self.fields {
            return Ok(IndexSpec { stem: self.stem, ..IndexSpec::new(fields.clone()) });
        }
        let schema = dataset.schema();
        let paths = text_fields(schema.fields());
        let places: BTreeSet<usize> = paths.iter().filter_map(|path| column_of_field(schema, path)).collect();
        let text = places.into_iter().map(|place| schema.field(place));
        let batches = dataset.scan().columns(text.map(|field| field.name())).limit(SAMPLE_ROWS as u64).batches()?;
        self.resolve(&mut batches.into(), dataset.resources())
    }
}

fn prose_fields(rows: &mut Rows) -> Result<Vec<Field>> {
    let schema = rows.schema().clone();
    let sample = rows.peek(SAMPLE_ROWS)?;
    let mut prose = Vec::new();
    let mut labels = Vec::new();
    for name in text_fields(schema.fields()).into_iter().filter(|name| name != FILE_COLUMN) {
        let known = KNOWN_COLUMNS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name));
        let kind = if known.is_some() || is_prose(&sample, &name)? { &mut prose } else { &mut labels };
        kind.push(Field { name, weight: known.map_or(1.0, |&(_, weight)| weight) });
    }
    // A URL alone is not what anyone wants to search a table by.
    if prose.iter().all(|field| field.name.eq_ignore_ascii_case("url")) {
        let is_column = |field: &Field| schema.index_of(&field.name).is_ok();
        let has_columns = labels.iter().any(is_column);
        prose.extend(labels.into_iter().filter(|field| is_column(field) || !has_columns));
    }
    if prose.len() > MAX_FIELDS {
        return Err(Error::limit(format_args!("{} fields hold text, and an index covers {MAX_FIELDS}", prose.len()))
            .with_hint(message![option("index"), " names the ones to search"]));
    }
    if prose.is_empty() {
        return Err(Error::input("no column holds text, so there is nothing to index"));
    }
    Ok(prose)
}

/// Whether the field's values run to several words, and are not a few labels over and over.
fn is_prose(sample: &[RecordBatch], name: &str) -> Result<bool> {
    let mut values = 0;
    let mut words = 0;
    let mut distinct = HashSet::new();
    for batch in sample {
        strings_of(batch, name, &mut |text| {
            let start = &text[..text.floor_char_boundary(SAMPLE_CHARS)];
            // Scripts from Thai upward may have no spaces: two characters count as a word.
            let unspaced = start.chars().filter(|&c| c >= '\u{e00}' && c.is_alphabetic()).count();
            values += usize::from(!start.is_empty());
            words += start.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count() + unspaced / 2;
            distinct.insert(start.to_owned());
        })?;
    }
    Ok(values > 0 && words >= PROSE_WORDS * values && distinct.len() * 100 > values)
}

/// Adds or replaces the index of every file of `dataset`. If `request` names no language to stem in, that of the index
/// that it replaces is kept.
pub fn index(dataset: &Dataset, request: &IndexRequest) -> Result<IndexSpec> {
    let mut request = request.clone();
    if request.stem.is_none() {
        request.stem = current_stem(dataset)?;
    }
    index_afresh(dataset, &request)
}

fn current_stem(dataset: &Dataset) -> Result<Option<Language>> {
    if let Some(catalog) = dataset.catalog() {
        return Ok(catalog.declared_index().and_then(|index| index.stem));
    }
    for fragment in dataset.fragments() {
        if let Some(stem) = fragment.text_index()?.and_then(|index| index.spec().stem) {
            return Ok(Some(stem));
        }
    }
    Ok(None)
}

/// Like [`index`], but nothing is kept of the index that it replaces.
pub(crate) fn index_afresh(dataset: &Dataset, request: &IndexRequest) -> Result<IndexSpec> {
    let dataset = spilling_beside_its_files(dataset);
    let spec = request.resolve_on(&dataset)?;
    dataset.reindex(&spec)?;
    Ok(spec)
}

/// Adds or replaces the vector index of one column, in every file of `dataset`.
pub fn index_vectors(dataset: &Dataset, spec: &VectorSpec) -> Result<()> {
    spilling_beside_its_files(dataset).index_vectors(spec)
}

fn spilling_beside_its_files(dataset: &Dataset) -> Dataset {
    let beside = dataset.fragments().first().map_or(dataset.location(), |first| first.location());
    dataset.with_resources(spilling_beside(beside, dataset.resources()))
}

/// The dataset's vector indexes, one for each column and with its model, less those whose columns `kept` lacks.
pub(crate) fn kept_vectors(dataset: &Dataset, kept: &Schema) -> Result<Vec<VectorSpec>> {
    let mut specs = dataset.vector_specs()?.to_vec();
    specs.retain(|spec| kept.index_of(&spec.column).is_ok());
    specs.dedup_by(|later, earlier| later.column == earlier.column);
    let with_model = |spec: &VectorSpec| spec.with_model_of(dataset.vector_specs()?);
    specs.iter().map(with_model).collect::<Result<_>>().map_err(|error| error.at(dataset.location()))
}

/// A new index like that of the dataset's first file, less the fields whose columns `kept` lacks.
pub(crate) fn kept_index(dataset: &Dataset, kept: &Schema) -> Result<Option<IndexSpec>> {
    let Some(first) = dataset.fragments().first() else { return Ok(None) };
    let Some(mut spec) = first.text_index()?.map(|index| index.spec().clone()) else { return Ok(None) };
    spec.fields.retain(|field| column_of_field(kept, &field.name).is_some());
    Ok(Some(IndexSpec { stem: spec.stem, ..IndexSpec::new(spec.fields) }).filter(|spec| !spec.fields.is_empty()))
}

/// Opens a source for facets or histograms of all its rows, which need no index. A small local input in another format
/// is converted in memory.
pub fn open_for_counts(source: &str, version: Option<u64>, resources: &Resources) -> Result<Dataset> {
    let mut table =
        Table::open(&[source.to_owned()], &ReadOptions::default(), version, resources).map_err(for_convert)?;
    let fits = matches!(table, Table::Foreign(_)) && fits_on_the_fly(source, &table)?;
    match &mut table {
        Table::Stored(dataset) => Ok(dataset.clone()),
        Table::Foreign(foreign) if fits => convert_in_memory(source, foreign, None, resources).map_err(for_convert),
        Table::Foreign(_) => Err(Error::input("only a local input of up to 256 MB is converted on the fly")
            .at(source)
            .with_hint(message!["run ", action(Action::Convert).on_quoted(source).on("OUT.tatami"), " first"])),
    }
}

/// Opens a source for `request`. A small one with no index, or a local input in another format, is indexed in memory.
/// A stored source needs no full-text index for a request that can go by vectors alone.
pub fn open_for_request(
    source: &str,
    version: Option<u64>,
    request: &SearchRequest,
    has_embedder: bool,
    resources: &Resources,
) -> Result<Dataset> {
    let opened = Table::open(&[source.to_owned()], &ReadOptions::default(), version, resources);
    searchable_by(source, opened, request, has_embedder, resources)
}

/// [`open_for_request`], given what opening `source` came to.
pub(crate) fn searchable_by(
    source: &str,
    opened: Result<Table>,
    request: &SearchRequest,
    has_embedder: bool,
    resources: &Resources,
) -> Result<Dataset> {
    let Ok(Table::Stored(dataset)) = &opened else { return searchable(source, opened, resources) };
    let goes_by_vectors = if has_embedder && Embedder::applies_to(request) {
        request.retrieval != Some(Retrieval::Hybrid) && !dataset.vector_specs()?.is_empty()
    } else {
        !request.ranks_by_words() && dataset.searcher(request.clone()).is_by_vector()?
    };
    if goes_by_vectors { Ok(dataset.clone()) } else { searchable(source, opened, resources) }
}

/// The source with a full-text index: its own, or else one that is built in memory.
fn searchable(source: &str, opened: Result<Table>, resources: &Resources) -> Result<Dataset> {
    let mut table = opened.map_err(for_convert)?;
    let command = match &table {
        Table::Stored(dataset) if dataset.has_index()? => return Ok(dataset.clone()),
        Table::Stored(_) => action(Action::Index).on_quoted(source),
        Table::Foreign(_) => action(Action::Convert).on_quoted(source).on("OUT.tatami"),
    };
    let command = command.with(option("index").choose("auto"));
    if !fits_on_the_fly(source, &table)? {
        return Err(Error::input(
            "it has no search index, and only a local source of up to 256 MB is indexed on the fly",
        )
        .at(source)
        .with_hint(message!["run ", command, " first"]));
    }
    let dataset = match &mut table {
        Table::Stored(dataset) => dataset.with_temporary_index(&IndexRequest::default().resolve_on(dataset)?)?,
        Table::Foreign(foreign) => {
            convert_in_memory(source, foreign, Some(&IndexRequest::default()), resources).map_err(for_convert)?
        }
    };
    resources.note(Message::from("hint: this index is not kept").and(message![command, " keeps one"]));
    Ok(dataset)
}

fn fits_on_the_fly(source: &str, table: &Table) -> Result<bool> {
    Ok(!Location::parse(source)?.is_remote() && table.bytes()? <= ON_THE_FLY_BYTES)
}

fn convert_in_memory(
    source: &str,
    foreign: &mut Foreign,
    index: Option<&IndexRequest>,
    resources: &Resources,
) -> Result<Dataset> {
    let scratch = Location::in_memory(source);
    foreign.input.attempt(|input| {
        let mut names: Vec<String> = input.schema().fields().iter().map(|field| field.name().clone()).collect();
        let mut columns = WriteOptions { compression: Compression::Fast, ..WriteOptions::default() };
        let is_one_file = matches!(input.files(), [only] if only.entry.location.to_string() == source);
        // Each row keeps the name of its file. As a blob, that is shown only when it is asked for.
        if !is_one_file && !names.iter().any(|name| name == FILE_COLUMN) {
            names.push(FILE_COLUMN.to_owned());
            columns.blob.push(FILE_COLUMN.to_owned());
        }
        let selection = Selection { columns: (!columns.blob.is_empty()).then_some(names), ..Selection::default() };
        let options = ConvertOptions { index: index.cloned(), columns, ..ConvertOptions::default() };
        write(select(input, &selection, resources)?, &scratch, &options, resources)
    })?;
    Dataset::open(&scratch, None, resources)
}

/// A reader's hint names options, which a search does not have.
fn for_convert(error: Error) -> Error {
    match error.advice().filter(|hint| hint.mentions_option() && !hint.mentions_action()).cloned() {
        Some(hint) => error.with_hint(message!["run ", action(Action::Convert), " first, where ", hint]),
        None => error,
    }
}
