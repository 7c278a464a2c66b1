//! Finds all that a purge must erase: the rows that match, and every other copy of their keys.
//!
//! A key goes as a whole if its live row matches, or if it has none and an old copy does. A key whose live row does
//! not match loses only the old copies that do, so that purging a page's bad version does not take its good one.

use std::collections::HashSet;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::compute::{filter, is_not_null, take};
use arrow::datatypes::SchemaRef;
use tatami_dataset::{Dataset, FindOptions, Fragment, KeyColumns};
use tatami_expr::Filter;
use tatami_file::Reader;
use tatami_runtime::{ErrorKind, Resources, Result};
use tatami_storage::{Entry, Object};

use crate::change::delete::{MatchingRows, is_positional};
use crate::change::purge_tagged::TaggedCopies;
use crate::commit::edit::RowsById;
use crate::format::blocklist::{KeyHash, hash_keys};
use crate::format::key_values::{key_names, keys_in, plain};
use crate::read::key_search::{KeySearch, RowsByFile};
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;
use crate::store::object::{DATA_FOLDER, ObjectId, ObjectKind};

/// The memory for each file that is searched by itself. A rule of thumb.
const SCAN_BYTES: usize = 32 << 20;

pub(crate) struct Copies {
    /// Those in the version's own files, deleted already or not.
    pub rows: RowsByFile,
    pub tagged: Vec<TaggedCopies>,
    /// The keys that go as a whole.
    pub key_hashes: Vec<KeyHash>,
    /// Whether a match may lie in a file that the version does not hold.
    pub may_be_left_behind: bool,
}

impl Copies {
    /// `matches` must have been run on `base`.
    pub fn find(base: &Snapshot, matches: &MatchingRows) -> Result<Self> {
        let files = base.data_files().iter().enumerate();
        let rows = files.filter_map(|(index, file)| Some((index, matches.in_file(file)?.clone()))).collect();
        let mut tagged = Vec::new();
        for table in base.all_tagged()? {
            let place = base.place_of_tag(table.version());
            let found = TaggedCopies::find(table, base, &matches.filter, &rows);
            tagged.push(found.map_err(|error| error.at(place).at(&base.collection().root))?);
        }
        let mut copies = Self { rows, tagged, key_hashes: Vec::new(), may_be_left_behind: false };
        let mut left_behind = Vec::new();
        // Without a key, one match is reason enough to remove every other file.
        if !is_positional(&matches.filter, base) && (base.key().is_some() || copies.rows.is_empty()) {
            (left_behind, copies.may_be_left_behind) = base.left_behind(&matches.filter)?;
        }
        if let Some(key) = base.key() {
            copies.add_other_copies(base, key, &matches.filter, &left_behind)?;
        }
        copies.add_copies_in_shared_files(base)?;
        Ok(copies)
    }

    /// Versions that share a file have the same row at each position, whatever their columns say of it. A row that the
    /// latest loses goes from all. One that a tagged version loses goes from those that have deleted it too.
    fn add_copies_in_shared_files(&mut self, base: &Snapshot) -> Result<()> {
        if self.tagged.is_empty() {
            return Ok(());
        }
        let add_to = |by_id: &mut RowsById, table: &Snapshot, rows: &RowsByFile| {
            for (&index, rows) in rows.iter().filter(|(_, rows)| !rows.is_empty()) {
                *by_id.entry(table.data_files()[index].id()).or_default() |= rows;
            }
        };
        let mut of_latest = RowsById::new();
        add_to(&mut of_latest, base, &self.rows);
        let mut of_any = of_latest.clone();
        self.tagged.iter().for_each(|tagged| add_to(&mut of_any, &tagged.table, &tagged.rows));
        let tagged = self.tagged.iter_mut().map(|tagged| (&tagged.table, &mut tagged.rows));
        for (table, rows) in tagged.chain([(base, &mut self.rows)]) {
            for (index, file) in table.data_files().iter().enumerate() {
                let Some(purged) = of_any.get(&file.id()) else { continue };
                let rows = rows.entry(index).or_default();
                *rows |= purged & file.load_deleted(base.collection())?;
                *rows |= of_latest.get(&file.id()).cloned().unwrap_or_default();
            }
        }
        Ok(())
    }

    fn add_other_copies(&mut self, base: &Snapshot, key: &str, matching: &Filter, left_behind: &[Entry]) -> Result<()> {
        let collection = base.collection();
        let live = base.variant(base.state().clone(), base.data_files().to_vec()).dataset(&collection.resources);
        let without_live_row = |keys: ArrayRef| -> Result<ArrayRef> {
            let keys = filter(&keys, &is_not_null(&keys)?)?;
            let missing = live.find(&keys, FindOptions::default())?.missing.into_iter().map(|index| index as u64);
            Ok(take(&keys, &UInt64Array::from_iter_values(missing), None)?)
        };
        // The latest version comes first, and then each tagged one. A restore may have left one with no key.
        let tables: Vec<Snapshot> =
            std::iter::once(base).chain(self.tagged.iter().map(|tagged| &tagged.table)).cloned().collect();
        let mut searches = Vec::new();
        for table in &tables {
            searches.push(
                table
                    .key()
                    .zip(table.state().key_columns()?)
                    .map(|(key, columns)| (KeySearch::new(table, key), columns)),
            );
        }
        let mut take_whole = |keys: ArrayRef| -> Result<()> {
            self.key_hashes.extend(hash_keys(&keys)?.into_iter().flatten());
            for (search, columns) in searches.iter_mut().flatten() {
                search.push(&in_types_of(columns, &keys)?, |_, _| true)?;
            }
            Ok(())
        };
        for (&index, rows) in &self.rows {
            let file = &base.data_files()[index];
            let deleted = file.load_deleted(collection)?;
            for keys in base.keys_at(file, &(rows - &deleted), key)? {
                take_whole(keys?)?;
            }
            for keys in base.keys_at(file, &(rows & &deleted), key)? {
                take_whole(without_live_row(keys?)?)?;
            }
        }
        for entry in left_behind {
            let file = collection.file_alone(entry.open()?, Some(base.schema()))?;
            for batch in file.scan().columns(key_names(&file, key)?).filter(matching.clone()).batches()? {
                take_whole(without_live_row(keys_in(&batch?)?)?)?;
            }
        }
        for TaggedCopies { table, rows, .. } in &self.tagged {
            let Some(key) = table.key() else { continue };
            for (&index, rows) in rows {
                for keys in table.keys_at(&table.data_files()[index], rows, key)? {
                    take_whole(without_live_row(keys?)?)?;
                }
            }
        }
        let all_rows = std::iter::once(&mut self.rows).chain(self.tagged.iter_mut().map(|tagged| &mut tagged.rows));
        for (search, found) in searches.into_iter().zip(all_rows) {
            let Some((search, _)) = search else { continue };
            for (index, rows) in search.finish()? {
                *found.entry(index).or_default() |= rows;
            }
        }
        Ok(())
    }
}

/// Plain keys of one version as those of another, whose key may be narrower or wider. Compound keys are alike in all.
fn in_types_of(key: &KeyColumns, keys: &ArrayRef) -> Result<ArrayRef> {
    if key.is_compound() {
        return Ok(keys.clone());
    }
    let keys = plain(&key.typed(keys)?)?;
    Ok(filter(&keys, &is_not_null(&keys)?)?)
}

impl Collection {
    /// The resources for scanning many files, each [alone](Self::file_alone).
    pub(crate) fn scanning(&self) -> Resources {
        self.io_resources().at_bytes_per_thread(SCAN_BYTES)
    }

    /// All that a data file holds, under `schema` or else its own.
    pub(crate) fn file_alone(&self, object: Object, schema: Option<&SchemaRef>) -> Result<Dataset> {
        let location = object.location().clone();
        let reader = Reader::open(object)?;
        let schema = schema.unwrap_or(reader.schema()).clone();
        let resources = Resources { threads: 1, memory: SCAN_BYTES, ..self.resources.clone() };
        Ok(Dataset::from_fragments(location, schema, None, vec![Fragment::from_reader(reader)], &resources))
    }
}

impl Snapshot {
    /// The files that this version does not hold and that have a row that passes `filter`; and whether any file may.
    fn left_behind(&self, filter: &Filter) -> Result<(Vec<Entry>, bool)> {
        let held: HashSet<ObjectId> = self.objects().collect();
        let listed = self.collection().root.join(DATA_FOLDER).list()?;
        let holds_match = |entry: &Entry| match ObjectId::parse(entry.location.name()) {
            Some(id) if id.kind == ObjectKind::Rows && !held.contains(&id) => self.holds_match(entry, filter),
            None if entry.location.is_unfinished() => Ok(None),
            _ => Ok(Some(false)),
        };
        let answers = self.collection().scanning().map(&listed, holds_match)?;
        let may_hold = answers.iter().any(|&answer| answer != Some(false));
        let holders = listed.into_iter().zip(answers).filter(|(_, answer)| *answer == Some(true));
        Ok((holders.map(|(entry, _)| entry).collect(), may_hold))
    }

    /// Whether a row of the file passes `filter`, or `None` if the file cannot be read as part of this table.
    fn holds_match(&self, entry: &Entry, filter: &Filter) -> Result<Option<bool>> {
        let test = || -> Result<Option<bool>> {
            let file = self.collection().file_alone(entry.open()?, Some(self.schema()))?;
            let is_unstable = |column: &String| self.history().unstable.contains(column);
            // Its values of such a column may be in a part of their own, or under another name.
            if self.columns_read_by(filter).iter().any(is_unstable) {
                return Ok(None);
            }
            // A side part has no other columns, so the filter finds its rows in their main file.
            if file.fragments()[0].written_schema()?.fields().iter().all(|field| is_unstable(field.name())) {
                return Ok(Some(false));
            }
            let has_match = file.scan().filter(filter.clone()).count()? > 0;
            let key = self.settings().map(|settings| settings.columns_of_key(self.schema())).unwrap_or_default();
            Ok(if has_match && key.iter().any(is_unstable) { None } else { Some(has_match) })
        };
        match test() {
            Ok(verdict) => Ok(verdict),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Some(false)),
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled) => Err(error),
            // It is damaged, or has other types or no index.
            Err(_) => Ok(None),
        }
    }
}
