//! The parts that give one file new values, from when they are written until they are committed.
//!
//! They are worked out from one version and committed to a later one, so they remember what they depend on.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Resources, Result};

use crate::commit::edit::Edit;
use crate::format::columns::as_ipc;
use crate::format::data_file::DataFile;
use crate::format::history::ColumnChange;
use crate::format::parts::{ColumnPart, IndexPart};
use crate::format::settings::StoredSettings;
use crate::read::snapshot::Snapshot;
use crate::store::draft::Draft;
use crate::store::object::ObjectId;

/// The percentage of the memory budget for building an index, beside the new values of later files.
const INDEX_SHARE: usize = 55;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NewParts {
    /// The file as it was.
    pub source: Arc<DataFile>,
    changes: Vec<ColumnChange>,
    settings: Option<StoredSettings>,
    /// The columns that the values and the indexes were made from, those that get the values among them.
    reads: Vec<String>,
    /// The columns that get the values.
    #[serde(with = "as_ipc")]
    pub schema: SchemaRef,
    /// The part with those values, and then any without stale vectors. There are none if no row gets a value.
    columns: Vec<ColumnPart>,
    indexes: Vec<IndexPart>,
    /// How many rows get values.
    pub rows: u64,
    /// How many vectors they lose, because their text has changed.
    pub stale_vectors: u64,
}

impl NewParts {
    /// No parts yet, for values of the columns in `schema` that are made from `reads`.
    pub fn new(table: &Snapshot, source: &Arc<DataFile>, schema: &SchemaRef, reads: &[String]) -> Self {
        let written = schema.fields().iter().map(|field| field.name());
        Self {
            source: source.clone(),
            changes: table.history().changes.clone(),
            settings: table.state().settings.clone(),
            reads: reads.iter().chain(written).cloned().collect(),
            schema: schema.clone(),
            columns: Vec::new(),
            indexes: Vec::new(),
            rows: 0,
            stale_vectors: 0,
        }
    }

    /// Takes the part that has the values, clears the vectors that they make stale, and builds anew each index that reads
    /// one of those columns.
    pub fn complete(&mut self, table: &Snapshot, part: ColumnPart, draft: &Draft) -> Result<()> {
        let mut file = self.source.clone();
        file.parts_mut().columns.push(part.clone());
        let embedded = table.vectors_made_of(&part.names);
        self.columns.push(part);
        for (vectors, text) in embedded {
            // Even if the file has none yet: another writer may be making them of the old texts.
            self.reads.push(vectors.to_owned());
            if let Some((part, count)) = table.clear_stale_vectors([&self.source, &file], vectors, text, draft)? {
                file.parts_mut().columns.push(part.clone());
                self.columns.push(part);
                self.stale_vectors += count;
            }
        }
        let resources = table.collection().resources.share(INDEX_SHARE);
        for kind in table.settings().iter().flat_map(|settings| settings.layout.indexes()) {
            let columns = kind.columns(table.schema()).into_iter();
            let indexed: Vec<String> = columns.map(|column| table.schema().field(column).name().clone()).collect();
            if indexed.iter().any(|name| self.writes(name)) {
                self.indexes.push(table.write_index(&file, kind, draft, &resources)?);
                self.reads.extend(indexed);
            }
        }
        Ok(())
    }

    fn writes(&self, column: &String) -> bool {
        self.columns.iter().any(|part| part.names.contains(column))
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.columns.iter().map(|part| part.stored.id).chain(self.indexes.iter().map(|part| part.stored.id))
    }

    /// Whether they would come out the same of `file`, which is their file as `latest` has it.
    pub fn fit(&self, latest: &Snapshot, file: &DataFile) -> Result<bool> {
        let history = latest.history();
        let settings = latest.settings().zip(self.settings.as_ref());
        let has_same_settings = settings.is_some_and(|(now, then)| now.admits(then) && now.embedded == then.embedded);
        let has_same_values =
            |column: &String| file.holder_of(column, history) == self.source.holder_of(column, history);
        if history.changes != self.changes || !has_same_settings || !self.reads.iter().all(has_same_values) {
            return Ok(false);
        }
        if file.deleted == self.source.deleted {
            return Ok(true);
        }
        // A restore may have brought back rows that got no value.
        let collection = latest.collection();
        Ok(self.source.load_deleted(collection)?.is_subset(&file.load_deleted(collection)?))
    }

    /// Adds them to the entry of a file that they [fit](Self::fit), at `index` in `edit`.
    pub fn attach(&self, edit: &mut Edit<'_>, index: usize, input: &str) -> Result<()> {
        if self.columns.is_empty() {
            return Ok(());
        }
        edit.state.extensions.history.unstable.extend(self.columns.iter().flat_map(|part| part.names.clone()));
        let parts = edit.files[index].parts_mut();
        parts.columns.extend_from_slice(&self.columns);
        parts.drop_unused(&edit.state.extensions.history);
        self.indexes.iter().for_each(|index| parts.set_index(*index));
        parts.progress.retain(|progress| !progress.backfill.columns.iter().any(|name| self.writes(name)));
        // Another writer may have widened a column since these values were written, and the type must hold them too.
        edit.make_room_for(&self.schema, input, index..index + 1).map(drop)
    }
}

/// Tells the user of the vectors that a commit has cleared.
pub(crate) fn note_stale_vectors(count: u64, resources: &Resources) {
    if count > 0 {
        let vectors = if count == 1 { "vector" } else { "vectors" };
        resources.note(format_args!("cleared {count} {vectors} of texts that changed; embed those rows again"));
    }
}

impl Edit<'_> {
    /// Adds or widens the columns of `given`, whose values are called `input` in errors. It gives those columns as the
    /// table now has them. `written` are the files that have such values already.
    pub fn make_room_for(&mut self, given: &Schema, input: &str, written: Range<usize>) -> Result<SchemaRef> {
        for (index, field) in given.fields().iter().enumerate() {
            self.base.check_may_set(field.name())?;
            if given.index_of(field.name())? != index {
                return Err(Error::usage(format_args!("column {:?} is given twice", field.name())).at(input));
            }
        }
        let promotions = self.state.columns.widen_some(given, input)?;
        self.check_promotions(promotions, written)?;
        self.check_indexes()?;
        let schema = &self.state.columns.schema;
        let fields = given.fields().iter().map(|field| schema.field_with_name(field.name()).cloned());
        Ok(Schema::new(fields.collect::<Result<Vec<_>, _>>()?).into())
    }
}
