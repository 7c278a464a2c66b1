//! Takes purged keys out of the marks of duplicates, in which other rows name the row that was kept for them.
//!
//! The rows that named a purged key still repeat each other. The first of them becomes the *heir*: it loses its mark, and
//! the others name it. New marks go to side parts, in the purge's first commit. A file that still stores a purged key
//! after that, as a mark that was overwritten or dropped or whose row was deleted, is tainted like any other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray, new_empty_array, new_null_array};
use arrow::datatypes::{DataType, Field, Schema};
use roaring::RoaringBitmap;
use tatami_dataset::{Dataset, FindOptions, KeyColumns, evaluate};
use tatami_expr::schema::common_type;
use tatami_expr::{Filter, Predicate};
use tatami_file::interleave;
use tatami_runtime::{ErrorKind, Result};
use tatami_storage::Object;

use crate::change::copies::Copies;
use crate::commit::edit::Edit;
use crate::format::blocklist::{KeyHash, hash_keys};
use crate::format::data_file::DataFile;
use crate::format::key_values::plain;
use crate::read::key_search::RowsByFile;
use crate::read::snapshot::Snapshot;
use crate::rewrite::new_parts::NewParts;
use crate::rewrite::part_writer::PartWriter;
use crate::store::object::{DATA_FOLDER, ObjectId, ObjectKind};

/// The key in a column's metadata that says that it holds marks.
#[doc(hidden)]
pub const MARKS_LABEL: &str = "tatami:marks";

/// What new marks are called in errors.
const INPUT: &str = "the marks of duplicates";

/// Tells which marks name a purged key.
struct PurgedKeys {
    /// The key of the latest version, or else its sort key.
    key: KeyColumns,
    hashes: HashSet<KeyHash>,
    /// The purge's conditions on nothing but the key. They also find a key whose row is long gone.
    conditions: Option<Predicate>,
    /// Every name that a column of marks has been written under.
    names: HashSet<String>,
}

/// One purge's work on marks, in the latest version and in the tagged ones.
pub(crate) struct MarkEraser {
    purged: PurgedKeys,
    /// Versions that have the same file, and need the same marks in it, share the parts.
    written: Vec<(NewMarks, NewParts)>,
    /// Whether each object that was read stores a purged key.
    verdicts: HashMap<ObjectId, bool>,
}

/// Positions in one file, and a mark for each.
type NewMarks = Vec<(Vec<u32>, RecordBatch)>;

/// The heirs so far in one column of one version.
struct Heirs {
    /// Arrays of rows' keys, in the form of marks. The first holds just a null.
    keys: Vec<ArrayRef>,
    /// For each purged key, where its heir's key is among those.
    places: HashMap<KeyHash, (usize, usize)>,
    /// Purged keys that several rows had, such as the chunks of a text. Their marks may be of different clusters.
    shared: HashSet<KeyHash>,
}

impl MarkEraser {
    /// `edit` has stored the deletion of the `copies`, and `hashes` are the keys that it blocks. It gives `None` if no mark can hold a key.
    pub fn new(edit: &Edit<'_>, filter: &Filter, copies: &Copies, hashes: &[KeyHash]) -> Result<Option<Self>> {
        let base = edit.base;
        let Some(key) = base.lookup_column() else { return Ok(None) };
        let tagged = copies.tagged.iter().map(|tagged| (&tagged.table, &tagged.rows));
        let tables: Vec<_> = tagged.chain([(base, &copies.rows)]).collect();
        let names: HashSet<String> = tables.iter().flat_map(|(table, _)| table.names_of_marks()).collect();
        // Marks may also have been dropped, or left behind by a restore.
        if names.is_empty() && base.history().unstable.is_empty() {
            return Ok(None);
        }
        let mut hashes: HashSet<KeyHash> = hashes.iter().copied().collect();
        if base.key().is_none() {
            hashes.extend(sort_keys_that_go(&edit.table(), &tables)?);
        }
        let key = KeyColumns::new(base.schema(), key)?;
        let purged = PurgedKeys { conditions: conditions_on_key(base, &key, filter)?, key, hashes, names };
        Ok(Some(Self { purged, written: Vec::new(), verdicts: HashMap::new() }))
    }

    /// Gives the live rows of `edit` new marks, and taints the files that still store a purged key. It says whether
    /// anything changed. `rows` are the purged ones of its base, which it has deleted.
    pub fn erase(&mut self, edit: &mut Edit<'_>, rows: &RowsByFile) -> Result<bool> {
        edit.store_deletions()?;
        let base = edit.base;
        let mut has_changed = false;
        if let Some(key) = base.lookup_column() {
            let columns: Vec<_> =
                base.columns_of_marks().filter(|column| self.purged.fits(column.data_type())).collect();
            for column in columns {
                has_changed |= self.replace_marks(edit, column, key, base.keys_of_several(rows, key)?)?;
            }
        }
        let collection = base.collection();
        let stored = edit.files.iter().filter(|file| !file.tainted).flat_map(|file| file.column_files());
        let unread = stored.filter(|stored| !self.verdicts.contains_key(&stored.id));
        let read = collection
            .scanning()
            .map(unread, |stored| Ok((stored.id, self.purged.is_in(base, collection.open_listed(stored)?)?)))?;
        self.verdicts.extend(read);
        for file in edit.files.iter_mut().filter(|file| !file.tainted) {
            if file.column_files().any(|stored| self.verdicts[&stored.id]) {
                Arc::make_mut(file).tainted = true;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// Whether a file that only earlier versions hold stores a purged key.
    pub fn is_left_behind(&self, base: &Snapshot) -> Result<bool> {
        let listed = base.collection().root.join(DATA_FOLDER).list()?;
        let is_unread = |id: ObjectId| id.kind == ObjectKind::Rows && !self.verdicts.contains_key(&id);
        let unread = listed.iter().filter(|entry| ObjectId::parse(entry.location.name()).is_some_and(is_unread));
        let verdicts = base.collection().scanning().map(unread, |entry| {
            match entry.open().and_then(|object| self.purged.is_in(base, object)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
                // What cannot be read may hold anything.
                Err(error) if error.kind() == ErrorKind::Corrupt => Ok(true),
                verdict => verdict,
            }
        })?;
        Ok(verdicts.contains(&true))
    }

    fn replace_marks(
        &mut self,
        edit: &mut Edit<'_>,
        column: &Field,
        key: &str,
        shared: HashSet<KeyHash>,
    ) -> Result<bool> {
        let table = edit.table();
        let mut heirs = Heirs { keys: Vec::new(), places: HashMap::new(), shared };
        let mut has_changed = false;
        for (index, file) in table.data_files().iter().enumerate() {
            let marks = self.new_marks(&table, file, column, key, &mut heirs)?;
            let Some((_, first)) = marks.first() else { continue };
            let schema = edit.make_room_for(first.schema_ref(), INPUT, 0..0)?;
            let table = edit.table();
            let mut reusable = None;
            for (_, parts) in
                self.written.iter().filter(|(other, parts)| parts.source.id() == file.id() && *other == marks)
            {
                if parts.schema == schema && parts.fit(&table, file)? {
                    reusable = Some(parts.clone());
                }
            }
            let parts = match reusable {
                Some(parts) => parts,
                None => {
                    let mut writer = PartWriter::new(&table, file, &schema, &edit.draft)?;
                    marks.iter().try_for_each(|(positions, values)| writer.write(positions, values))?;
                    let mut parts = NewParts::new(&table, file, &schema, &[]);
                    parts.complete(&table, writer.finish()?, &edit.draft)?;
                    self.written.push((marks, parts.clone()));
                    parts
                }
            };
            parts.attach(edit, index, INPUT)?;
            // A dictionary keeps values that no row has, until its file is rewritten.
            if matches!(schema.field(0).data_type(), DataType::Dictionary(..)) {
                Arc::make_mut(&mut edit.files[index]).tainted = true;
            }
            has_changed = true;
        }
        Ok(has_changed)
    }

    /// For the live rows of `file` whose mark names a purged key.
    fn new_marks(
        &self,
        table: &Snapshot,
        file: &Arc<DataFile>,
        column: &Field,
        key: &str,
        heirs: &mut Heirs,
    ) -> Result<NewMarks> {
        let collection = table.collection();
        let dataset = table.dataset_of(&[file.whole()], &collection.resources);
        let positions = self.purged.rows_naming(&dataset, column.name())? - file.load_deleted(collection)?;
        let mut names = KeyColumns::new(table.schema(), key)?.names();
        names.insert(0, column.name().clone());
        let rows = positions.iter().map(u64::from).collect();
        let mut positions = positions.into_iter();
        let mut marks = NewMarks::new();
        for batch in dataset.take_batches(rows, dataset.projection(Some(&names))?) {
            let batch = batch?;
            let named = hash_keys(&self.purged.key.typed(batch.column(0))?)?;
            let values = heirs.succeed(&named, as_marks(&batch.columns()[1..], column.data_type())?)?;
            let positions = positions.by_ref().take(batch.num_rows()).collect();
            marks.push((positions, RecordBatch::try_from_iter([(column.name(), values)])?));
        }
        Ok(marks)
    }
}

impl Heirs {
    /// The new marks of the next rows, which have `keys`, and whose marks `named` purged keys.
    fn succeed(&mut self, named: &[Option<KeyHash>], keys: ArrayRef) -> Result<ArrayRef> {
        const NO_MARK: (usize, usize) = (0, 0);
        if self.keys.is_empty() {
            self.keys.push(new_null_array(keys.data_type(), 1));
        }
        let mut picks = vec![NO_MARK; named.len()];
        for (row, purged) in named.iter().enumerate() {
            let Some(purged) = purged.filter(|purged| !self.shared.contains(purged)) else { continue };
            if let Some(&heir) = self.places.get(&purged) {
                picks[row] = heir;
            } else if keys.is_valid(row) {
                self.places.insert(purged, (self.keys.len(), row));
            }
        }
        self.keys.push(keys);
        interleave(&self.keys, &picks)
    }
}

/// The columns of a key as one array, which has the field names of `marks` if that is a struct.
fn as_marks(key: &[ArrayRef], marks: &DataType) -> Result<ArrayRef> {
    let key = key.iter().map(plain).collect::<Result<Vec<_>>>()?;
    // Text that was made plain may have a wider type than the marks need.
    let fitted = |values: &ArrayRef, wanted: &DataType| match values.data_type().is_string() && wanted.is_string() {
        true => Ok(arrow::compute::cast(values, wanted)?),
        false => Result::Ok(values.clone()),
    };
    let DataType::Struct(fields) = marks else { return fitted(&key[0], marks) };
    let mut columns = Vec::new();
    for (values, field) in key.iter().zip(fields) {
        let values = fitted(values, field.data_type())?;
        columns.push((Arc::new(Field::new(field.name(), values.data_type().clone(), true)), values));
    }
    Ok(Arc::new(StructArray::from(columns)))
}

impl PurgedKeys {
    /// Whether marks of this type can be keys. Those that came from another collection may not be.
    fn fits(&self, marks: &DataType) -> bool {
        let marks: Vec<&DataType> = match marks {
            DataType::Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
            other => vec![other],
        };
        marks.len() == self.key.paths().count()
            && marks.iter().zip(self.key.types()).all(|(marks, key)| common_type(marks, key).is_some())
    }

    /// The rows of `file` whose mark in `column` is one of these keys.
    fn rows_naming(&self, file: &Dataset, column: &str) -> Result<RoaringBitmap> {
        let mut rows = RoaringBitmap::new();
        let mut start = 0;
        for batch in file.scan().columns([column]).batches()? {
            let keys = self.key.typed(batch?.column(0))?;
            let passing = match &self.conditions {
                Some(conditions) => {
                    let read = key_batch(&self.key, &keys)?.project(&conditions.columns())?;
                    Some(evaluate(conditions, &read, &[])?)
                }
                None => None,
            };
            for (row, hash) in hash_keys(&keys)?.iter().enumerate() {
                let passes = passing.as_ref().is_some_and(|passing| passing.value(row));
                if hash.is_some_and(|hash| passes || self.hashes.contains(&hash)) {
                    rows.insert(start + row as u32);
                }
            }
            start += keys.len() as u32;
        }
        Ok(rows)
    }

    /// Whether a data file or a part stores one of these keys as a mark, in any row and whatever became of the column.
    fn is_in(&self, table: &Snapshot, object: Object) -> Result<bool> {
        let file = table.collection().file_alone(object, None)?;
        for field in file.schema().fields() {
            let holds_marks = field.metadata().contains_key(MARKS_LABEL) || self.names.contains(field.name());
            if holds_marks && self.fits(field.data_type()) && !self.rows_naming(&file, field.name())?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Typed keys as a batch with the key's columns.
fn key_batch(key: &KeyColumns, keys: &ArrayRef) -> Result<RecordBatch> {
    let columns = keys.as_struct_opt().map_or(std::slice::from_ref(keys), StructArray::columns);
    let nullable = key.names().into_iter().zip(columns).map(|(name, values)| (name, values.clone(), true));
    Ok(RecordBatch::try_from_iter_with_nullable(nullable)?)
}

/// The alternatives of `filter` that read nothing but the key's columns, bound to a [`key_batch`].
fn conditions_on_key(table: &Snapshot, key: &KeyColumns, filter: &Filter) -> Result<Option<Predicate>> {
    let empty: Vec<ArrayRef> = key.types().map(new_empty_array).collect();
    let schema: Arc<Schema> = key_batch(key, &key.typed(&KeyColumns::join(&empty)?)?)?.schema();
    let is_on_key = |condition: &Filter| {
        let columns = table.columns_named_by(condition);
        !columns.is_empty()
            && columns.iter().all(|column| schema.index_of(column).is_ok())
            && !condition.has_match()
            && condition.bind(&schema).is_ok()
    };
    filter.disjuncts().into_iter().filter(is_on_key).reduce(Filter::or).map(|filter| filter.bind(&schema)).transpose()
}

/// With no key, marks hold the sort key. A value of it goes with the last live row that has it. `tables` are all
/// versions, each with the rows that it loses.
fn sort_keys_that_go(survivors: &Snapshot, tables: &[(&Snapshot, &RowsByFile)]) -> Result<Vec<KeyHash>> {
    let survivors = survivors.dataset(&survivors.collection().resources);
    let mut gone = Vec::new();
    for (table, rows) in tables {
        let Some(key) = table.lookup_column() else { continue };
        for (&index, rows) in *rows {
            for keys in table.keys_at(&table.data_files()[index], rows, key)? {
                let keys = keys?;
                let hashes = hash_keys(&keys)?;
                let missing = survivors.find(&keys, FindOptions::default())?.missing;
                gone.extend(missing.into_iter().filter_map(|row| hashes[row]));
            }
        }
    }
    Ok(gone)
}

impl Snapshot {
    fn lookup_column(&self) -> Option<&str> {
        self.settings()?.lookup_column()
    }

    fn columns_of_marks(&self) -> impl Iterator<Item = &Field> {
        let holds_marks = |field: &&Field| {
            field.metadata().contains_key(MARKS_LABEL) && self.lookup_column() != Some(field.name().as_str())
        };
        self.schema().fields().iter().map(AsRef::as_ref).filter(holds_marks)
    }

    /// A file that was copied in has its own metadata, so its marks are known only by their name.
    fn names_of_marks(&self) -> Vec<String> {
        let history = self.history();
        let mut names = Vec::new();
        for column in self.columns_of_marks() {
            let written = (0..=history.epoch()).filter_map(|epoch| history.name_at(epoch, column.name()));
            names.extend(written.map(str::to_owned));
        }
        names
    }

    /// The keys that more than one live row among `rows` has.
    fn keys_of_several(&self, rows: &RowsByFile, key: &str) -> Result<HashSet<KeyHash>> {
        let mut seen = HashSet::new();
        let mut shared = HashSet::new();
        for (&index, rows) in rows {
            let file = &self.data_files()[index];
            for keys in self.keys_at(file, &(rows - file.load_deleted(self.collection())?), key)? {
                shared.extend(hash_keys(&keys?)?.into_iter().flatten().filter(|&hash| !seen.insert(hash)));
            }
        }
        Ok(shared)
    }
}
