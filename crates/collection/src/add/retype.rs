//! Gives a column another kind of value: timestamps for dates, or text.
//!
//! Files usually keep their own types, and are widened as they are read. Here that will not do, since their bounds and
//! hashes would say nothing true of the new values. So the add that changes the column also writes every file anew.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use tatami_dataset::FileWriter;
use tatami_expr::schema::{conform, copy_with_type_hint, needs_rewrite, type_name, types_option};
use tatami_runtime::{Error, ErrorKind, Message, Result, Unit, message, option};

use crate::add::staged::Staged;
use crate::commit::edit::Edit;
use crate::format::columns::changed_fields;
use crate::format::data_file::DataFile;
use crate::format::settings::{CHUNK_COLUMN, Settings};
use crate::format::tiers;
use crate::read::snapshot::Snapshot;
use crate::rewrite::new_file::WrittenFile;
use crate::store::draft::Draft;
use crate::store::object::{ObjectId, ObjectKind};

/// The percentage of the memory budget for the new file, whose writer holds a row group and the index.
const WRITER_SHARE: usize = 80;
/// The same for the old file, which is only streamed.
const READER_SHARE: usize = 15;

/// The columns of `before` whose files must be written anew for `after`, each with what it becomes.
fn retyped<'a>(before: &'a Schema, after: &'a Schema) -> impl Iterator<Item = (&'a Field, &'a Field)> {
    changed_fields(before, after).filter(|(old, new)| needs_rewrite(old.data_type(), new.data_type()))
}

impl Snapshot {
    /// Whether the statistics of a file with this schema are true of its values as the collection's types.
    pub fn keeps_statistics_of(&self, schema: &Schema) -> bool {
        retyped(schema, self.schema()).next().is_none()
    }
}

/// The work of one add. It is kept between attempts, so that a lost race repeats only the winner's files.
pub(crate) struct Retype<'a> {
    draft: &'a Draft,
    /// The schema that `copies` were written with.
    schema: SchemaRef,
    /// By the objects that held each file's columns.
    copies: HashMap<Vec<ObjectId>, DataFile>,
}

impl<'a> Retype<'a> {
    pub fn new(draft: &'a Draft) -> Self {
        Self { draft, schema: Schema::empty().into(), copies: HashMap::new() }
    }

    /// `edit` has its final columns, and the files of its base before those of `parts`. Rows keep their positions, so
    /// deletions, keys and origins carry over.
    pub fn apply(&mut self, edit: &mut Edit<'_>, parts: &[Staged]) -> Result<()> {
        let base = edit.base;
        let schema = edit.state.columns.schema.clone();
        let settings = edit.state.settings.as_deref().cloned().unwrap_or_default();
        parts.iter().try_for_each(|part| check_staged(part, base, &schema))?;
        if retyped(base.schema(), &schema).next().is_none() {
            return Ok(());
        }
        for (_, field) in retyped(base.schema(), &schema) {
            check_role(field, &settings, base.schema()).map_err(|error| error.at(&base.collection().root))?;
        }
        if self.schema != schema {
            self.schema = schema;
            self.copies.clear();
        }
        self.copy_files(base, &settings)?;
        for file in &mut edit.files {
            if let Some(copy) = self.copies.get(&sources(file)) {
                let DataFile { slot, deleted, origins, tainted, extensions, .. } = DataFile::clone(file);
                *file = Arc::new(DataFile { slot, deleted, origins, tainted, ..copy.clone() });
                file.parts_mut().progress = extensions.parts.progress;
            }
        }
        Ok(())
    }

    fn copy_files(&mut self, base: &Snapshot, settings: &Settings) -> Result<()> {
        let collection = base.collection();
        let files: Vec<_> = base.data_files().iter().filter(|file| !self.copies.contains_key(&sources(file))).collect();
        let rows = files.iter().map(|file| u64::from(file.rows)).sum();
        collection.resources.begin("changing the type of earlier rows", Some(rows), Unit::Items);
        for batch in tiers::batches(&files, collection.resources.memory, |file| (1, file.bytes())) {
            let copies =
                collection.io_resources().map(batch, |file| Ok((sources(file), self.copy(base, file, settings)?)))?;
            self.copies.extend(copies);
        }
        Ok(())
    }

    fn copy(&self, base: &Snapshot, file: &DataFile, settings: &Settings) -> Result<DataFile> {
        let collection = base.collection();
        let resources = &collection.resources;
        let (output, receipt) = self.draft.create(ObjectKind::Rows)?;
        let mut writer = FileWriter::new(
            output,
            self.schema.clone(),
            &settings.file_layout(&self.schema),
            &resources.share(WRITER_SHARE),
        )?;
        for batch in base.dataset_of(&[file.whole()], &resources.share(READER_SHARE)).scan().batches()? {
            let batch = conform(&batch?, &self.schema)?;
            writer.write(&batch)?;
            resources.advance(batch.num_rows() as u64);
        }
        writer.commit()?;
        Ok(WrittenFile::open(collection, receipt.finish()?, settings, base.history().epoch())?.file)
    }
}

fn sources(file: &DataFile) -> Vec<ObjectId> {
    file.column_files().map(|stored| stored.id).collect()
}

/// Fails if new files were written before a racing writer, or a later part, gave one of their columns another kind.
fn check_staged(part: &Staged, base: &Snapshot, table: &Schema) -> Result<()> {
    for named in &part.schemas {
        let Some((own, wider)) = retyped(&named.schema, table).next() else { continue };
        let name = own.name();
        let own_type = type_name(own.data_type());
        let wider_type = type_name(wider.data_type());
        // An add starts again by itself after an error of this kind.
        if base.version() > part.born && !base.keeps_statistics_of(&named.schema) {
            let message = format!("another writer has meanwhile changed column {name:?} to {wider_type}");
            return Err(Error::new(ErrorKind::NotFound, message)
                .at(&named.input)
                .with_hint("nothing was changed: run the command again"));
        }
        let as_wider = types_option(name, wider.data_type());
        return Err(Error::input(format_args!(
            "column {name:?} is {own_type} here, and {wider_type} in another input"
        ))
        .at(&named.input)
        .with_hint(message![as_wider, " reads all inputs as one type"]));
    }
    Ok(())
}

/// Fails if the collection relies on the hashes or the order of the column's values.
fn check_role(field: &Field, settings: &Settings, schema: &SchemaRef) -> Result<()> {
    let is_key = settings.columns_of_key(schema).contains(field.name());
    let roles = [
        (is_key.then_some(field.name().as_str()), Message::from("the key")),
        (settings.layout.columns.sort_key.as_deref(), "the sort key".into()),
        (
            settings.newest.as_deref().filter(|_| field.data_type().is_string()),
            message!["the column of ", option("newest")],
        ),
        (settings.chunked.then_some(CHUNK_COLUMN), "the number of a chunk".into()),
    ];
    let name = field.name();
    let Some((_, role)) = roles.into_iter().find(|(column, _)| *column == Some(name.as_str())) else { return Ok(()) };
    let data_type = field.data_type();
    let cause = message![format!("{name:?} is "), role, ", so it cannot become ", type_name(data_type)];
    Err(Error::input(cause).with_hint(copy_with_type_hint(name, data_type)))
}
