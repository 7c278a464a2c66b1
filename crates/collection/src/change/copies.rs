//! Finds all that a purge must erase: the rows that match, and every other copy of their keys.
//!
//! A key goes as a whole if its live row matches, or if it has none and an old copy does. A key whose live row does
//! not match loses only the old copies that do, so that purging a page's bad version does not take its good one.

use std::collections::HashSet;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::compute::{filter, is_not_null, take};
use arrow::datatypes::SchemaRef;
use tatami_dataset::{Dataset, FindOptions, Fragment};
use tatami_expr::Filter;
use tatami_file::Reader;
use tatami_runtime::{ErrorKind, Resources, Result};
use tatami_storage::{Entry, Object};

use crate::change::delete::{MatchingRows, is_positional};
use crate::format::blocklist::{KeyHash, hash_keys};
use crate::format::key_values::plain;
use crate::read::key_search::{KeySearch, RowsByFile};
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;
use crate::store::object::{DATA_FOLDER, ObjectId, ObjectKind};

/// The memory for each file that is searched by itself. A rule of thumb.
const SCAN_BYTES: usize = 32 << 20;

pub(crate) struct Copies {
    /// Those in the version's own files, deleted already or not.
    pub rows: RowsByFile,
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
        let mut copies = Self { rows, key_hashes: Vec::new(), may_be_left_behind: false };
        let mut left_behind = Vec::new();
        // Without a key, one match is reason enough to remove every other file.
        if !is_positional(&matches.filter, base) && (base.key().is_some() || copies.rows.is_empty()) {
            (left_behind, copies.may_be_left_behind) = base.left_behind(&matches.filter)?;
        }
        if let Some(key) = base.key() {
            copies.add_other_copies(base, key, &matches.filter, &left_behind)?;
        }
        Ok(copies)
    }

    fn add_other_copies(&mut self, base: &Snapshot, key: &str, matching: &Filter, left_behind: &[Entry]) -> Result<()> {
        let collection = base.collection();
        let live = base.variant(base.state().clone(), base.data_files().to_vec()).dataset(&collection.resources);
        let without_live_row = |keys: ArrayRef| -> Result<ArrayRef> {
            let keys = filter(&keys, &is_not_null(&keys)?)?;
            let missing = live.find(&keys, FindOptions::default())?.missing.into_iter().map(|index| index as u64);
            Ok(take(&keys, &UInt64Array::from_iter_values(missing), None)?)
        };
        let mut search = KeySearch::new(base, key);
        let mut take_whole = |keys: ArrayRef| {
            self.key_hashes.extend(hash_keys(&keys)?.into_iter().flatten());
            search.push(&keys, |_, _| true)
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
            for batch in file.scan().columns([key]).filter(matching.clone()).batches()? {
                take_whole(without_live_row(plain(batch?.column(0))?)?)?;
            }
        }
        for (index, rows) in search.finish()? {
            *self.rows.entry(index).or_default() |= rows;
        }
        Ok(())
    }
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
        let count =
            || self.collection().file_alone(entry.open()?, Some(self.schema()))?.scan().filter(filter.clone()).count();
        match count() {
            Ok(rows) => Ok(Some(rows > 0)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Some(false)),
            Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled) => Err(error),
            // It is damaged, or has other types or no index.
            Err(_) => Ok(None),
        }
    }
}
