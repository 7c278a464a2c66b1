//! Writes data files that no version holds yet. Any machine can, and one [`Collection::add`] commits them all.

use std::io;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use tatami_expr::is_ordered;
use tatami_expr::schema::conform;
use tatami_runtime::{Error, Result};

use super::columns::{Columns, as_ipc};
use super::data_file::{DataFile, Deletions, Rows};
use super::draft::Draft;
use super::keys::NewKeys;
use super::new_file::{NewFile, Order, Written};
use super::objects::{Id, Kind, Stored};
use super::origins::{Origins, RowsByInput, span};
use super::record::{decode, encode};
use super::state::StoredSettings;
use super::tiers::MAX_FILE_ROWS;
use super::{Collection, InputRecord, Settings, Snapshot};
use crate::{Fragment, check_indexable};

/// A file is ended after this many bytes of rows, before compression.
const MAX_FILE_INPUT_BYTES: usize = 4 << 30;

/// Data files that are written but not committed, described for the process that will commit them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Staged {
    pub(super) settings: StoredSettings,
    /// Whether its files have tags.
    pub(super) is_signed: bool,
    /// The version that the writer started from.
    pub(super) born: u64,
    pub(super) schemas: Vec<NamedSchema>,
    pub(super) inputs: Vec<InputRecord>,
    pub(super) files: Vec<Arc<DataFile>>,
    pub(super) keys: Vec<NewKeys>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct NamedSchema {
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

    pub(super) fn objects(&self) -> impl Iterator<Item = Id> {
        self.files
            .iter()
            .flat_map(|file| file.objects())
            .chain(self.keys.iter().filter_map(|keys| Some(keys.segment()?.stored.id)))
    }
}

/// Writes rows to new files of a collection. Dropping it removes them.
pub struct Stager {
    draft: Draft,
    columns: Columns,
    staged: Staged,
    /// What the rows being written are called in errors.
    name: String,
    open: Option<OpenFile>,
}

struct OpenFile {
    writer: NewFile,
    rows: u32,
    bytes: usize,
    origins: RowsByInput,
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
        let (schemas, inputs, files, keys) = Default::default();
        Ok(Stager {
            draft: Draft::new(self),
            columns: self.state().columns.clone(),
            staged: Staged { settings, is_signed, born: self.version(), schemas, inputs, files, keys },
            name: String::new(),
            open: None,
        })
    }
}

impl Stager {
    /// Announces rows of `schema`, called `name` in errors, and the `inputs` that they are all the rows of.
    pub fn begin(&mut self, name: &str, schema: &SchemaRef, inputs: &[InputRecord]) -> Result<()> {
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
        self.staged.inputs.extend_from_slice(inputs);
        self.name = name.to_owned();
        Ok(())
    }

    /// Appends rows that were announced by [`Stager::begin`], perhaps as those of `input`.
    pub fn write(&mut self, batch: &RecordBatch, input: Option<&InputRecord>) -> Result<()> {
        let name = input.map_or(&self.name, |input| &input.path);
        let mut rest = conform(batch, &self.columns.schema).map_err(|error| error.at(name))?;
        if let Some(key) = &self.staged.settings.key
            && rest.column_by_name(key).is_some_and(|keys| keys.logical_null_count() > 0)
        {
            return Err(null_key(key).at(name));
        }
        while rest.num_rows() > 0 {
            let file = match &mut self.open {
                Some(file) => file,
                None => {
                    let writer = NewFile::new(&self.draft, &self.columns.schema, &self.staged.settings)?;
                    self.open.insert(OpenFile { writer, rows: 0, bytes: 0, origins: RowsByInput::new() })
                }
            };
            let rows = u32::try_from(rest.num_rows()).unwrap_or(u32::MAX).min(MAX_FILE_ROWS - file.rows);
            let batch = rest.slice(0, rows as usize);
            rest = rest.slice(batch.num_rows(), rest.num_rows() - batch.num_rows());
            file.writer.write(&batch, file.rows)?;
            if let Some(input) = input {
                file.origins.entry(input.path.clone()).or_default().insert_range(file.rows..file.rows + rows);
            }
            file.rows += rows;
            file.bytes +=
                batch.columns().iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or(0)).sum::<usize>();
            if file.rows == MAX_FILE_ROWS || file.bytes >= MAX_FILE_INPUT_BYTES {
                self.end_file()?;
            }
        }
        Ok(())
    }

    /// Copies a file in byte for byte, which [`Settings::fits`] must allow.
    pub fn copy(&mut self, file: &Fragment, input: &InputRecord) -> Result<()> {
        let reader = file.reader()?;
        self.end_file()?;
        self.begin(&input.path, reader.schema(), std::slice::from_ref(input))?;
        // This file keeps its own types.
        self.staged.schemas.push(NamedSchema { input: input.path.clone(), schema: reader.schema().clone() });
        if reader.rows() == 0 {
            return Ok(());
        }
        let (mut output, receipt) = self.draft.create(Kind::Rows)?;
        io::copy(&mut reader.object().stream()?, &mut output)?;
        output.commit()?;
        let origins = [(input.path.clone(), span(0..reader.rows().try_into().map_err(Error::internal)?))].into();
        self.describe(receipt.finish()?, &Order::default(), origins)
    }

    /// Ends the last file. The caller now owns the files, and commits or discards them.
    pub fn finish(mut self) -> Result<Staged> {
        self.end_file()?;
        self.draft.release();
        Ok(self.staged)
    }

    fn end_file(&mut self) -> Result<()> {
        let Some(OpenFile { writer, origins, .. }) = self.open.take() else { return Ok(()) };
        let (stored, order) = writer.commit()?;
        self.describe(stored, &order, origins)
    }

    fn describe(&mut self, stored: Stored, order: &Order, origins: RowsByInput) -> Result<()> {
        let (draft, settings) = (&self.draft, &self.staged.settings);
        let written = Written::open(&draft.collection, stored, settings)?;
        let mut file = written.file.clone();
        file.origins = Origins::write(draft, order.of_inputs(origins), file.rows)?;
        let hashes = written.hashes()?;
        if let (Some(key), Some(hashes)) = (&settings.key, &hashes) {
            if hashes.len() != file.rows as usize {
                return Err(null_key(key).at(&self.name));
            }
            let replaced = written.replaced_rows(hashes, order)?;
            if !replaced.is_empty() {
                file.deleted =
                    Some(Deletions { count: replaced.len(), bitmap: draft.record(Kind::Deleted, &Rows(replaced))? });
            }
        }
        self.staged.keys.extend(hashes.map(|hashes| NewKeys::of_file(draft, file.slot, hashes)).transpose()?);
        self.staged.files.push(file.into());
        Ok(())
    }
}

fn null_key(key: &str) -> Error {
    Error::input(format_args!("a row has no value for the key {key:?}"))
        .with_hint(format_args!("--where '\"{key}\" IS NOT NULL' leaves such rows out"))
}

fn check_columns(settings: &Settings, schema: &Schema) -> Result<()> {
    if let Some(name) = settings.lookup_column() {
        let names = schema.fields().iter().map(|field| field.name().as_str());
        let data_type = schema.field_with_name(name).map_err(|_| Error::unknown_column(name, names))?.data_type();
        if !is_ordered(data_type) && !data_type.is_null() {
            return Err(Error::usage(format_args!("column {name:?} holds {data_type}, so it cannot be a key")));
        }
    }
    settings.layout.index.as_ref().map_or(Ok(()), |spec| check_indexable(spec, schema))
}
