//! Writes data files that no version holds yet. Any machine can, and one [`Collection::add`] commits them all.

use std::collections::BTreeMap;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use roaring::RoaringBitmap;
use tatami_dataset::{Fragment, KeyColumns};
use tatami_expr::is_ordered;
use tatami_expr::schema::conform;
use tatami_runtime::{Argument, Error, Place, Result, message, option};

use crate::add::blocklist_filter::BlocklistFilter;
use crate::add::staged::{NamedSchema, Staged, StagedFile};
use crate::change::purge_marks::MARKS_LABEL;
use crate::format::bitmap::{StoredBitmap, span};
use crate::format::blocklist::Blocklist;
use crate::format::columns::TableColumns;
use crate::format::key_segment::NewKeys;
use crate::format::ledger::NewInput;
use crate::format::origins::{Origins, RowsByInput};
use crate::format::settings::{CHUNK_COLUMN, Settings, StoredSettings};
use crate::format::tiers::MAX_FILE_ROWS;
use crate::read::snapshot::Snapshot;
use crate::rewrite::new_file::{NewFile, Permutation, RepeatedKeys, WrittenFile, rename_row};
use crate::store::collection::Collection;
use crate::store::draft::Draft;
use crate::store::object::{ObjectKind, ObjectRef};

/// A file is ended after this many bytes of rows, before compression. A rule of thumb.
const MAX_FILE_INPUT_BYTES: usize = 4 << 30;

/// Writes rows to new files of a collection. Dropping it removes them.
pub struct Stager {
    draft: Draft,
    columns: TableColumns,
    fixed_columns: Vec<String>,
    staged: Staged,
    filter: BlocklistFilter,
    blocklist: Blocklist,
    /// What the rows being written are called in errors.
    name: String,
    /// How many rows each input has given to files that have ended.
    ended_rows: BTreeMap<Option<String>, u64>,
    open: Option<FileInProgress>,
}

struct FileInProgress {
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

    pub(crate) fn other_settings(&self) -> Error {
        Error::input("the collection's key, index or sort key is not the one that the new files are written with")
            .at(&self.root)
            .with_hint("another writer may have set it meanwhile; nothing was changed, so run the command again")
    }
}

impl Snapshot {
    /// Like [`Collection::stager`], for a caller that has read a version already. The folder must be
    /// [prepared](Snapshot::prepare_folder) before the first row is written.
    pub fn stager(&self, settings: Settings) -> Result<Stager> {
        self.check_writable()?;
        if self.settings().is_some_and(|ours| !ours.admits(&settings)) {
            return Err(self.collection().other_settings());
        }
        let settings = StoredSettings::new(settings)?;
        let is_signed = self.collection().is_signed;

        Ok(Stager {
            draft: self.draft(),
            columns: self.state().columns.clone(),
            fixed_columns: self.fixed_columns(),
            staged: Staged {
                settings,
                is_signed,
                born: self.version(),
                column_changes: self.history().changes.clone(),
                schemas: Vec::new(),
                text_columns: Vec::new(),
                inputs: Vec::new(),
                files: Vec::new(),
                keys: Vec::new(),
                blocked_rows: 0,
            },
            filter: BlocklistFilter::of(self)?,
            blocklist: self.state().extensions.blocklist,
            name: String::new(),
            ended_rows: BTreeMap::new(),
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
        self.columns.widen(schema, name, &self.fixed_columns)?;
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
            && KeyColumns::new(&self.columns.schema, key)?.of_rows(&conformed)?.logical_null_count() > 0
        {
            return Err(null_key(key, &self.columns.schema).at(name));
        }
        let admitted = self.filter.admit(conformed, batch.schema_ref())?;
        self.staged.blocked_rows += (batch.num_rows() - admitted.rows.num_rows()) as u64;
        let mut rest = admitted.rows;
        while rest.num_rows() > 0 {
            let file = match &mut self.open {
                Some(file) => file,
                None => {
                    let writer = NewFile::new(&self.draft, &self.columns.schema, &self.staged.settings)?;
                    let notes = FileNotes { admitted_by: self.blocklist, ..FileNotes::default() };
                    self.open.insert(FileInProgress { writer, bytes: 0, notes })
                }
            };
            let start = file.writer.rows();
            let rows = rest.slice(0, rest.num_rows().min((MAX_FILE_ROWS - start) as usize));
            rest = rest.slice(rows.num_rows(), rest.num_rows() - rows.num_rows());
            let arrivals = start..start + rows.num_rows() as u32;
            if let Some(input) = input {
                file.notes.origins.entry(input.to_owned()).or_default().insert_range(arrivals.clone());
            }
            file.writer.write(&rows).map_err(|error| at_input_row(error, &file.notes, &self.ended_rows, &self.name))?;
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
        let (mut output, receipt) = self.draft.create(ObjectKind::Rows)?;
        file.copy_to(&mut output)?;
        output.commit()?;
        let all = span(0..file.stored_rows().try_into().map_err(Error::internal)?);
        let notes = FileNotes {
            origins: [(path, all.clone())].into(),
            given: [(sorted_names(schema), all)].into(),
            admitted_by: Blocklist::default(),
        };
        self.describe(receipt.finish()?, &Permutation::default(), notes)
    }

    /// Ends the last file. The caller now owns the files, and commits or discards them.
    pub fn finish(mut self) -> Result<Staged> {
        self.end_file()?;
        self.draft.release();
        Ok(self.staged)
    }

    fn end_file(&mut self) -> Result<()> {
        let Some(FileInProgress { writer, notes, .. }) = self.open.take() else { return Ok(()) };
        let rows = writer.rows();
        let (stored, order) =
            writer.commit().map_err(|error| at_input_row(error, &notes, &self.ended_rows, &self.name))?;
        let mut unnamed = u64::from(rows);
        for (input, given) in &notes.origins {
            *self.ended_rows.entry(Some(input.clone())).or_default() += given.len();
            unnamed -= given.len();
        }
        *self.ended_rows.entry(None).or_default() += unnamed;
        self.describe(stored, &order, notes)
    }

    fn describe(&mut self, stored: ObjectRef, order: &Permutation, notes: FileNotes) -> Result<()> {
        let draft = &self.draft;
        let settings = &self.staged.settings;
        let written = WrittenFile::open(&draft.collection, stored, settings, self.staged.column_changes.len())?;
        let mut file = written.file.clone();
        file.origins = Origins::write(draft, order.of_inputs(notes.origins), file.rows)?;
        let hashes = written.hashes()?;
        let mut repeats = RepeatedKeys::default();
        if let (Some(key), Some(hashes)) = (&settings.key, &hashes) {
            if hashes.len() != file.rows as usize {
                return Err(null_key(key, &self.columns.schema).at(&self.name));
            }
            repeats = written.repeats(hashes, order)?;
        }
        if let Some(hashes) = hashes {
            self.staged.keys.push(NewKeys::of_file(draft, file.slot, hashes)?);
        }
        let given = notes.given.into_iter().map(|(names, rows)| (names, StoredBitmap(order.positions(rows)))).collect();
        self.staged.files.push(StagedFile { file: file.into(), repeats, admitted_by: notes.admitted_by, given });
        Ok(())
    }
}

/// Names the row at fault by its input, and by its number from 1 among the rows that were taken of that. `name` stands
/// for the inputs that have no path.
fn at_input_row(error: Error, notes: &FileNotes, ended_rows: &BTreeMap<Option<String>, u64>, name: &str) -> Error {
    rename_row(error, |arrival| {
        let (input, number) = match notes.origins.iter().find(|(_, rows)| rows.contains(arrival)) {
            Some((input, rows)) => (Some(input.clone()), rows.rank(arrival)),
            None => (None, u64::from(arrival) + 1 - notes.origins.values().map(|rows| rows.rank(arrival)).sum::<u64>()),
        };
        let number = number + ended_rows.get(&input).unwrap_or(&0);
        Some(vec![Place::file(input.as_deref().unwrap_or(name)), Place::other(format_args!("new row {number}"))])
    })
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

fn null_key(key: &str, schema: &SchemaRef) -> Error {
    let error = Error::input(format_args!("a row has no value for the key {key:?}"));
    if schema.index_of(key).is_err() {
        return error.with_hint(message![option("where"), " can leave such rows out"]);
    }
    error.with_hint(message![
        option("where").set(Argument::text(format_args!("\"{key}\" IS NOT NULL"))),
        " leaves such rows out"
    ])
}

fn check_columns(settings: &Settings, schema: &SchemaRef) -> Result<()> {
    if let Some(key) = &settings.key {
        KeyColumns::new(schema, key)?;
        // A purge of a key gives other rows new marks, and the values of a sort key cannot change.
        if let Some(name) = settings.layout.columns.sort_key.as_ref().filter(|&name| name != key)
            && schema.field_with_name(name).is_ok_and(|field| field.metadata().contains_key(MARKS_LABEL))
        {
            let cause = format!("column {name:?} holds marks of duplicates, so it cannot be the sort key");
            let hint = message!["a purge must be able to change marks; ", option("sort_key"), " names another column"];
            return Err(Error::usage(cause).with_hint(hint));
        }
    }
    let roles = [
        (settings.layout.columns.sort_key.as_deref().filter(|_| settings.key.is_none()), "be a key"),
        (settings.newest.as_deref(), "say which row is the newest"),
        (settings.chunked.then_some(CHUNK_COLUMN), "number chunks"),
    ];
    let names = || schema.fields().iter().map(|field| field.name().as_str());
    let find = |name: &str| schema.field_with_name(name).map_err(|_| Error::unknown_column(name, names()));
    // An empty input has no columns, and is written to no file.
    if !schema.fields().is_empty() {
        let columns = &settings.layout.columns;
        columns.bloom.iter().chain(&columns.blob).try_for_each(|name| find(name).map(drop))?;
    }
    for (name, role) in roles {
        let Some(name) = name else { continue };
        let data_type = find(name)?.data_type();
        if !is_ordered(data_type) && !data_type.is_null() {
            return Err(Error::usage(format_args!("column {name:?} holds {data_type}, so it cannot {role}")));
        }
    }
    settings.layout.indexes().into_iter().try_for_each(|kind| kind.check(schema))
}
