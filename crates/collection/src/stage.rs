//! Writes data files that no version holds yet. Any machine can, and one [`Collection::add`] commits them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use roaring::{MultiOps, RoaringBitmap};
use serde::{Deserialize, Serialize};
use tatami_dataset::{Fragment, check_indexable};
use tatami_expr::is_ordered;
use tatami_expr::schema::conform;
use tatami_runtime::{Argument, Error, Result, message, option};

use crate::blocklist::Blocklist;
use crate::columns::{Columns, as_ipc};
use crate::data_file::{DataFile, Rows};
use crate::draft::Draft;
use crate::fill::ColumnSets;
use crate::gate::Gate;
use crate::keys::NewKeys;
use crate::new_file::{NewFile, Order, Repeats, Written};
use crate::objects::{Id, Kind, Stored};
use crate::origins::{Origins, RowsByInput, span};
use crate::record::{decode, encode};
use crate::state::StoredSettings;
use crate::tiers::MAX_FILE_ROWS;
use crate::{CHUNK_COLUMN, Collection, NewInput, Settings, Snapshot};

/// A file is ended after this many bytes of rows, before compression.
const MAX_FILE_INPUT_BYTES: usize = 4 << 30;

/// Data files that are written but not committed, described for the process that will commit them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Staged {
    pub(crate) settings: StoredSettings,
    /// Whether its files have tags.
    pub(crate) is_signed: bool,
    /// The version that the writer started from.
    pub(crate) born: u64,
    pub(crate) schemas: Vec<NamedSchema>,
    /// The columns that become text, in the earlier rows too.
    pub(crate) text_columns: Vec<String>,
    pub(crate) inputs: Vec<NewInput>,
    pub(crate) files: Vec<StagedFile>,
    pub(crate) keys: Vec<NewKeys>,
    /// The rows that were not written, since they are blocked.
    pub(crate) blocked_rows: u64,
}

/// A new file, with what the commit needs in order to settle its keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StagedFile {
    pub file: Arc<DataFile>,
    pub repeats: Repeats,
    /// A blocklist that is known to block none of its rows.
    pub admitted_by: Blocklist,
    /// If there is a key, its rows by the sorted names of the columns that their input had.
    given: Vec<(Vec<String>, Rows)>,
}

impl StagedFile {
    /// Its rows, by the places of the columns of `table` that their input lacked.
    fn lacking<'a>(&'a self, table: &'a Schema) -> impl Iterator<Item = (Vec<usize>, &'a RoaringBitmap)> {
        self.given.iter().map(|(names, Rows(rows))| {
            let is_lacking = |&place: &usize| names.binary_search(table.field(place).name()).is_err();
            ((0..table.fields().len()).filter(is_lacking).collect(), rows)
        })
    }

    /// The rows whose input lacked a column of `table` that `is_wanted`, by its place.
    pub fn rows_lacking(&self, table: &Schema, is_wanted: impl Fn(usize) -> bool) -> RoaringBitmap {
        let lacking = self.lacking(table).filter(|(columns, _)| columns.iter().any(|&place| is_wanted(place)));
        lacking.map(|(_, rows)| rows).union()
    }

    /// For each row, the number in `sets` of the columns that its input lacked.
    pub fn lacking_by_position(&self, table: &Schema, sets: &mut ColumnSets) -> Vec<u32> {
        let mut numbers = vec![0; self.file.rows as usize];
        for (columns, rows) in self.lacking(table) {
            let number = sets.number(columns);
            rows.iter().for_each(|position| numbers[position as usize] = number);
        }
        numbers
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NamedSchema {
    pub input: String,
    #[serde(with = "as_ipc")]
    pub schema: SchemaRef,
}

impl Staged {
    /// A short description, to send to another process.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }

    /// Reads what [`Staged::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = Id> {
        self.files
            .iter()
            .flat_map(|staged| staged.file.objects())
            .chain(self.keys.iter().filter_map(|keys| Some(keys.segment()?.stored.id)))
    }
}

/// Writes rows to new files of a collection. Dropping it removes them.
pub struct Stager {
    draft: Draft,
    columns: Columns,
    staged: Staged,
    gate: Gate,
    blocklist: Blocklist,
    /// What the rows being written are called in errors.
    name: String,
    open: Option<OpenFile>,
}

struct OpenFile {
    writer: NewFile,
    bytes: usize,
    notes: FileNotes,
}

/// What is known of a file's rows, by their order of arrival.
#[derive(Default)]
struct FileNotes {
    origins: RowsByInput,
    given: BTreeMap<Vec<String>, RoaringBitmap>,
    admitted_by: Blocklist,
}

impl Collection {
    /// Starts writing files under `settings`, which must be the collection's if it has any.
    pub fn stager(&self, settings: Settings) -> Result<Stager> {
        self.prepared()?.stager(settings)
    }

    /// Removes files that will not be committed after all. Never call it after an unknown outcome.
    pub fn discard(&self, staged: &[Staged]) {
        self.remove(staged.iter().flat_map(Staged::objects));
    }
}

impl Snapshot {
    /// Like [`Collection::stager`], for a caller that has read a version already.
    pub fn stager(&self, settings: Settings) -> Result<Stager> {
        self.check_writable()?;
        if self.settings().is_some_and(|ours| !ours.admits(&settings)) {
            return Err(self.collection().other_settings());
        }
        let (settings, is_signed) = (StoredSettings::new(settings)?, self.collection().is_signed);
        let (schemas, text_columns, inputs, files, keys) = Default::default();
        Ok(Stager {
            draft: Draft::new(self),
            columns: self.state().columns.clone(),
            staged: Staged {
                settings,
                is_signed,
                born: self.version(),
                schemas,
                text_columns,
                inputs,
                files,
                keys,
                blocked_rows: 0,
            },
            gate: Gate::of(self)?,
            blocklist: self.state().extensions.blocklist,
            name: String::new(),
            open: None,
        })
    }
}

impl Stager {
    /// Has the commit turn `column` into text if it holds numbers, times or booleans. It comes before any rows.
    pub fn turn_into_text(&mut self, column: &str) {
        self.columns.turn_into_text(column);
        self.staged.text_columns.push(column.to_owned());
    }

    /// Announces rows of `schema`, called `name` in errors.
    pub fn begin(&mut self, name: &str, schema: &SchemaRef) -> Result<()> {
        if self.staged.settings.key.is_some() && holds_chunks(schema) {
            self.staged.settings.remember(&Settings { chunked: true, ..Settings::default() })?;
        }
        let before = self.columns.schema.clone();
        self.columns.widen(schema, name)?;
        check_columns(&self.staged.settings, &self.columns.schema).map_err(|error| error.at(name))?;
        if before != self.columns.schema {
            self.end_file()?;
        }
        // Files are written with every column so far, and must fit whatever the version is that they join.
        if self.staged.schemas.last().is_none_or(|last| last.schema != self.columns.schema) {
            self.staged.schemas.push(NamedSchema { input: name.to_owned(), schema: self.columns.schema.clone() });
        }
        self.name = name.to_owned();
        Ok(())
    }

    /// Appends rows that were announced by [`Stager::begin`], perhaps as those of the input with this path in the
    /// ledger. They count as lacking any column that the batch does not have.
    pub fn write(&mut self, batch: &RecordBatch, input: Option<&str>) -> Result<()> {
        let name = input.unwrap_or(&self.name);
        let conformed = conform(batch, &self.columns.schema).map_err(|error| error.at(name))?;
        let key = self.staged.settings.key.clone();
        if let Some(key) = &key
            && conformed.column_by_name(key).is_some_and(|keys| keys.logical_null_count() > 0)
        {
            return Err(null_key(key).at(name));
        }
        let admitted = self.gate.admit(conformed, batch.schema_ref())?;
        self.staged.blocked_rows += (batch.num_rows() - admitted.rows.num_rows()) as u64;
        let mut rest = admitted.rows;
        while rest.num_rows() > 0 {
            let file = match &mut self.open {
                Some(file) => file,
                None => {
                    let writer = NewFile::new(&self.draft, &self.columns.schema, &self.staged.settings)?;
                    let notes = FileNotes { admitted_by: self.blocklist, ..FileNotes::default() };
                    self.open.insert(OpenFile { writer, bytes: 0, notes })
                }
            };
            let start = file.writer.rows();
            let rows = rest.slice(0, rest.num_rows().min((MAX_FILE_ROWS - start) as usize));
            rest = rest.slice(rows.num_rows(), rest.num_rows() - rows.num_rows());
            file.writer.write(&rows)?;
            let arrivals = start..file.writer.rows();
            if let Some(input) = input {
                file.notes.origins.entry(input.to_owned()).or_default().insert_range(arrivals.clone());
            }
            if key.is_some() {
                file.notes.given.entry(sorted_names(batch.schema_ref())).or_default().insert_range(arrivals.clone());
            }
            if !admitted.is_final {
                file.notes.admitted_by = Blocklist::default();
            }
            file.bytes +=
                rows.columns().iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or(0)).sum::<usize>();
            if arrivals.end == MAX_FILE_ROWS || file.bytes >= MAX_FILE_INPUT_BYTES {
                self.end_file()?;
            }
        }
        Ok(())
    }

    /// Has the commit put `input` in the ledger, since all its rows are among those written.
    pub fn record(&mut self, input: NewInput) {
        self.staged.inputs.push(input);
    }

    /// Copies a file in byte for byte, which [`Settings::fits`] must allow.
    pub fn copy(&mut self, file: &Fragment, input: NewInput) -> Result<()> {
        let schema = file.written_schema()?;
        let path = input.record.path.clone();
        self.end_file()?;
        self.begin(&path, schema)?;
        self.record(input);
        // This file keeps its own types.
        self.staged.schemas.push(NamedSchema { input: path.clone(), schema: schema.clone() });
        if file.stored_rows() == 0 {
            return Ok(());
        }
        let (mut output, receipt) = self.draft.create(Kind::Rows)?;
        file.copy_to(&mut output)?;
        output.commit()?;
        let all = span(0..file.stored_rows().try_into().map_err(Error::internal)?);
        let notes = FileNotes {
            origins: [(path, all.clone())].into(),
            given: [(sorted_names(schema), all)].into(),
            admitted_by: Blocklist::default(),
        };
        self.describe(receipt.finish()?, &Order::default(), notes)
    }

    /// Ends the last file. The caller now owns the files, and commits or discards them.
    pub fn finish(mut self) -> Result<Staged> {
        self.end_file()?;
        self.draft.release();
        Ok(self.staged)
    }

    fn end_file(&mut self) -> Result<()> {
        let Some(OpenFile { writer, notes, .. }) = self.open.take() else { return Ok(()) };
        let (stored, order) = writer.commit()?;
        self.describe(stored, &order, notes)
    }

    fn describe(&mut self, stored: Stored, order: &Order, notes: FileNotes) -> Result<()> {
        let (draft, settings) = (&self.draft, &self.staged.settings);
        let written = Written::open(&draft.collection, stored, settings)?;
        let mut file = written.file.clone();
        file.origins = Origins::write(draft, order.of_inputs(notes.origins), file.rows)?;
        let hashes = written.hashes()?;
        let mut repeats = Repeats::default();
        if let (Some(key), Some(hashes)) = (&settings.key, &hashes) {
            if hashes.len() != file.rows as usize {
                return Err(null_key(key).at(&self.name));
            }
            repeats = written.repeats(hashes, order)?;
        }
        self.staged.keys.extend(hashes.map(|hashes| NewKeys::of_file(draft, file.slot, hashes)).transpose()?);
        let given = notes.given.into_iter().map(|(names, rows)| (names, Rows(order.positions(rows)))).collect();
        self.staged.files.push(StagedFile { file: file.into(), repeats, admitted_by: notes.admitted_by, given });
        Ok(())
    }
}

fn sorted_names(schema: &Schema) -> Vec<String> {
    let mut names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    names.sort_unstable();
    names
}

/// Whether the rows were split into chunks by an earlier command.
fn holds_chunks(schema: &Schema) -> bool {
    let is_integer = |name| schema.field_with_name(name).is_ok_and(|field| field.data_type().is_integer());
    [CHUNK_COLUMN, "chunk_start", "chunk_end"].into_iter().all(is_integer)
}

fn null_key(key: &str) -> Error {
    Error::input(format_args!("a row has no value for the key {key:?}")).with_hint(message![
        option("where").set(Argument::text(format_args!("\"{key}\" IS NOT NULL"))),
        " leaves such rows out"
    ])
}

fn check_columns(settings: &Settings, schema: &Schema) -> Result<()> {
    let roles = [
        (settings.lookup_column(), "be a key"),
        (settings.newest.as_deref(), "say which row is the newest"),
        (settings.chunked.then_some(CHUNK_COLUMN), "number chunks"),
    ];
    for (name, role) in roles {
        let Some(name) = name else { continue };
        let names = schema.fields().iter().map(|field| field.name().as_str());
        let data_type = schema.field_with_name(name).map_err(|_| Error::unknown_column(name, names))?.data_type();
        if !is_ordered(data_type) && !data_type.is_null() {
            return Err(Error::usage(format_args!("column {name:?} holds {data_type}, so it cannot {role}")));
        }
    }
    settings.layout.index.as_ref().map_or(Ok(()), |spec| check_indexable(spec, schema))
}
