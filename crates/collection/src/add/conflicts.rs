//! Decides which copy of a key stays, where that is not simply the last one.
//!
//! The rows that take part are sorted by their key and then by their arrival, so that memory does not limit how many
//! there are. Each copy of a key is then compared with the winner so far.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, Int64Array, LargeBinaryArray, RecordBatch, UInt32Array,
    new_null_array,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type, Schema, UInt32Type};
use roaring::RoaringBitmap;
use tatami_dataset::Dataset;
use tatami_expr::{Filter, Keys, col};
use tatami_file::Sorter;
use tatami_runtime::Result;

use crate::add::staged::StagedFile;
use crate::commit::edit::RowsById;
use crate::format::bitmap::span;
use crate::format::data_file::DataFile;
use crate::format::key_values::{DIGEST_BYTES, digest, key_names, keys_in};
use crate::format::settings::{CHUNK_COLUMN, Missing, Settings};
use crate::read::key_search::KEYS_SHARE;
use crate::read::snapshot::Snapshot;
use crate::rewrite::fill::{ColumnSets, Fill, Fills, Patch};
use crate::store::object::ObjectId;

/// A row sorts by its key's digest, its file's index and its arrival in that file.
const ORDER_BYTES: i32 = 24;

/// The rows of a web archive that say only that a page has not changed, if `schema` is that of one.
pub(crate) fn revisit_filter(schema: &Schema) -> Option<Filter> {
    let has_type = schema.field_with_name("type").is_ok_and(|field| field.data_type().is_string());
    let content = ["title", "text", "body"].into_iter().filter(|name| schema.index_of(name).is_ok());
    let is_empty = content.map(|name| col(name).is_null()).reduce(Filter::and)?;
    has_type.then(|| col("type").eq("revisit").and(is_empty))
}

/// The rows of an add and of earlier files among which some keys come more than once.
pub(crate) struct KeyConflicts<'a> {
    /// The earlier files, and then the new ones.
    pub table: &'a Snapshot,
    pub settings: &'a Settings,
    /// The new files, all of whose live rows take part.
    pub staged: &'a HashMap<ObjectId, &'a StagedFile>,
    /// The rows of earlier files that take part.
    pub earlier: &'a RowsById,
    /// Earlier rows that go whoever wins, since their input is being replaced.
    pub outgoing: &'a RowsById,
}

/// The rows that must go, and the values that the winners take over from them.
pub(crate) struct Resolution {
    pub losers: RowsById,
    /// How many of them are new rows whose key keeps its earlier copy.
    pub outdated_rows: u64,
    fills: Fills,
}

impl Resolution {
    /// The values that a new file takes over, if any.
    pub fn fill_of(&self, file: ObjectId) -> Option<Fill<'_>> {
        self.fills.of(file)
    }
}

/// One version of a key: a row, or in a chunked collection all the chunks of one text.
struct KeyCopy {
    /// Each row's file and position.
    rows: Vec<(usize, u32)>,
    chunks: HashSet<Option<i64>>,
    /// Its value of the column that says which copy is the newest, as bytes that sort.
    age: Option<Vec<u8>>,
    /// The columns that its input lacked, as a set in [`ColumnSets`].
    lacking: u32,
    is_earlier: bool,
    is_outgoing: bool,
    is_revisit: bool,
}

/// Picks the winner of each key while the sorted rows go by.
struct ConflictResolver<'a> {
    conflicts: &'a KeyConflicts<'a>,
    whole: Dataset,
    sets: ColumnSets,
    newest: Option<usize>,
    /// The current key's winner so far comes last. Before it are the copies that it replaced and may take values from.
    accepted: Vec<KeyCopy>,
    /// The new rows that the current key has lost.
    dropped: u64,
    losers: Vec<RoaringBitmap>,
    outdated_rows: u64,
    patches: HashMap<ObjectId, Vec<Patch>>,
}

impl KeyConflicts<'_> {
    pub fn resolve(&self) -> Result<Resolution> {
        let files = self.table.data_files();
        let resources = self.table.collection().resources.share(KEYS_SHARE);
        let whole: Vec<_> = files.iter().map(|file| file.whole()).collect();
        let mut resolver = ConflictResolver {
            conflicts: self,
            whole: self.table.dataset_of(&whole, &resources),
            sets: ColumnSets::default(),
            newest: self.settings.newest.as_ref().and_then(|name| self.table.schema().index_of(name).ok()),
            accepted: Vec::new(),
            dropped: 0,
            losers: vec![RoaringBitmap::new(); files.len()],
            outdated_rows: 0,
            patches: HashMap::new(),
        };
        let mut sorter = Sorter::new(entry_schema(), 0, &resources)?;
        let mut revisits = Vec::new();
        for (index, file) in files.iter().enumerate() {
            let rows = match self.staged.contains_key(&file.id()) {
                true => span(0..file.rows) - file.load_deleted(self.table.collection())?,
                false => self.earlier.get(&file.id()).cloned().unwrap_or_default(),
            };
            revisits.push(if rows.is_empty() { RoaringBitmap::new() } else { self.revisits_in(file)? });
            resolver.push_rows(index, &rows, &mut sorter)?;
        }
        resolver.resolve_sorted(sorter.finish()?, &revisits)?;

        let ConflictResolver { whole, sets, losers, outdated_rows, patches, .. } = resolver;
        let losers = files.iter().map(|file| file.id()).zip(losers).collect();
        let fills = Fills::new(whole, sets, patches, self.settings)
            .map_err(|error| error.at(self.table.collection().location()))?;
        Ok(Resolution { losers, outdated_rows, fills })
    }

    fn revisits_in(&self, file: &Arc<DataFile>) -> Result<RoaringBitmap> {
        let Some(filter) = revisit_filter(self.table.schema()) else { return Ok(RoaringBitmap::new()) };
        let dataset = self.table.dataset_of(&[file.whole()], &self.table.collection().resources);
        Ok(dataset.scan().filter(filter).passing_positions()?.pop().unwrap_or_default())
    }
}

/// What is sorted of each row.
fn entry_schema() -> Arc<Schema> {
    Arc::new(Schema::new(vec![
        Field::new("order", DataType::FixedSizeBinary(ORDER_BYTES), false),
        Field::new("file", DataType::UInt32, false),
        Field::new("position", DataType::UInt32, false),
        Field::new("lacking", DataType::UInt32, false),
        Field::new("age", DataType::LargeBinary, true),
        Field::new("chunk", DataType::Int64, true),
    ]))
}

impl ConflictResolver<'_> {
    /// Gives the sorter some rows of the file at `index`.
    fn push_rows(&mut self, index: usize, rows: &RoaringBitmap, sorter: &mut Sorter) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let KeyConflicts { table, settings, staged, .. } = self.conflicts;
        let staged = staged.get(&table.data_files()[index].id());
        let lacking = staged.map_or_else(Vec::new, |staged| staged.lacking_by_position(table.schema(), &mut self.sets));
        let chunk = settings.chunked.then_some(CHUNK_COLUMN);
        let mut names = key_names(&self.whole, settings.key.as_deref().unwrap_or_default())?;
        let key_columns: Vec<usize> = (0..names.len()).collect();
        names.extend(settings.newest.iter().cloned().chain(chunk.map(str::to_owned)));

        let first_row = self.whole.first_row(index).0;
        let numbers = rows.iter().map(|position| first_row + u64::from(position)).collect();
        let mut rows = rows.iter();
        for batch in self.whole.take_batches(numbers, self.whole.projection(Some(&names))?) {
            let batch = batch?;
            let count = batch.num_rows();
            let column = |name: Option<&str>| name.and_then(|name| batch.column_by_name(name));
            let positions: Vec<u32> = rows.by_ref().take(count).collect();
            let keys = Keys::of(&keys_in(&batch.project(&key_columns)?)?)?;
            let mut order = Vec::with_capacity(count * ORDER_BYTES as usize);
            for (row, &position) in positions.iter().enumerate() {
                let (high, low) = digest(&keys, row);
                order.extend(high.to_be_bytes());
                order.extend(low.to_be_bytes());
                order.extend((index as u32).to_be_bytes());
                order.extend(staged.map_or(position, |staged| staged.repeats.arrival(position)).to_be_bytes());
            }
            let ages: ArrayRef = match column(settings.newest.as_deref()).map(|ages| Keys::of(ages)).transpose()? {
                Some(ages) => Arc::new((0..count).map(|row| ages.get(row)).collect::<LargeBinaryArray>()),
                None => new_null_array(&DataType::LargeBinary, count),
            };
            let chunks = match column(chunk) {
                Some(chunks) => cast(chunks, &DataType::Int64)?,
                None => Arc::new(Int64Array::new_null(count)),
            };
            let sets = positions.iter().map(|&position| lacking.get(position as usize).copied().unwrap_or_default());
            let columns: Vec<ArrayRef> = vec![
                Arc::new(FixedSizeBinaryArray::try_new(ORDER_BYTES, order.into(), None)?),
                Arc::new(UInt32Array::from_value(index as u32, count)),
                Arc::new(UInt32Array::from(positions.clone())),
                Arc::new(UInt32Array::from_iter_values(sets)),
                ages,
                chunks,
            ];
            sorter.push(RecordBatch::try_new(entry_schema(), columns)?)?;
        }
        Ok(())
    }

    /// Gathers the sorted rows into copies, and compares those of each key.
    fn resolve_sorted(
        &mut self,
        sorted: impl Iterator<Item = Result<RecordBatch>>,
        revisits: &[RoaringBitmap],
    ) -> Result<()> {
        let KeyConflicts { table, settings, staged, outgoing, .. } = self.conflicts;
        let mut key = Vec::new();
        let mut open: Option<KeyCopy> = None;
        for batch in sorted {
            let batch = batch?;
            let order = batch.column(0).as_fixed_size_binary();
            let [files, positions, lacking] = [1, 2, 3].map(|index| batch.column(index).as_primitive::<UInt32Type>());
            let ages = batch.column(4).as_binary::<i64>();
            let chunks = batch.column(5).as_primitive::<Int64Type>();
            for row in 0..batch.num_rows() {
                let file = files.value(row) as usize;
                let position = positions.value(row);
                let id = table.data_files()[file].id();
                let is_earlier = !staged.contains_key(&id);
                let chunk = chunks.is_valid(row).then(|| chunks.value(row));
                let is_same_key = key == order.value(row)[..DIGEST_BYTES];
                // The chunks of one text have different numbers, so one that comes again starts another copy.
                if let Some(copy) = &mut open
                    && settings.chunked
                    && is_same_key
                    && copy.is_earlier == is_earlier
                    && (is_earlier || copy.chunks.insert(chunk))
                {
                    copy.rows.push((file, position));
                    continue;
                }
                if let Some(copy) = open.take() {
                    self.compare_with_winner(copy);
                }
                if !is_same_key {
                    self.end_key();
                    key = order.value(row)[..DIGEST_BYTES].to_vec();
                }
                open = Some(KeyCopy {
                    rows: vec![(file, position)],
                    chunks: settings.chunked.then_some(chunk).into_iter().collect(),
                    age: ages.is_valid(row).then(|| ages.value(row).to_vec()),
                    lacking: lacking.value(row),
                    is_earlier,
                    is_outgoing: outgoing.get(&id).is_some_and(|rows| rows.contains(position)),
                    is_revisit: revisits[file].contains(position),
                });
            }
        }
        if let Some(copy) = open {
            self.compare_with_winner(copy);
        }
        self.end_key();
        Ok(())
    }

    /// Makes `copy` the winner so far, or else a loser.
    fn compare_with_winner(&mut self, mut copy: KeyCopy) {
        let Some(winner) = self.accepted.last() else { return self.accepted.push(copy) };
        if self.newest.is_some_and(|column| self.sets.columns(copy.lacking).contains(&column)) {
            copy.age.clone_from(&winner.age);
        }
        let wins = match (winner.is_revisit, copy.is_revisit) {
            _ if winner.is_outgoing => true,
            (true, false) => true,
            (false, true) => false,
            _ => copy.age >= winner.age,
        };
        let loser = if wins { winner } else { &copy };
        for &(file, position) in &loser.rows {
            self.losers[file].insert(position);
        }
        if !loser.is_earlier {
            self.dropped += loser.rows.len() as u64;
        }
        if wins {
            // A copy that lacks the same columns has no values to give. One whose input is being replaced gives
            // them only if the user asked to keep missing values.
            let keeps = self.conflicts.settings.missing == Some(Missing::Keep);
            self.accepted.retain(|donor| donor.lacking != copy.lacking && (keeps || !donor.is_outgoing));
            self.accepted.push(copy);
        }
    }

    /// Notes, for each column that the winner lacks, the latest copy that had it.
    fn end_key(&mut self) {
        let dropped = std::mem::take(&mut self.dropped);
        let Some(winner) = self.accepted.pop() else { return };
        if winner.is_earlier {
            self.outdated_rows += dropped;
        }
        let mut wanted = winner.lacking;
        while let Some(donor) = self.accepted.pop() {
            let (given, still_wanted) = self.sets.split(wanted, donor.lacking);
            wanted = still_wanted;
            if self.sets.columns(given).is_empty() {
                continue;
            }
            let (file, position) = winner.rows[0];
            let patches = self.patches.entry(self.conflicts.table.data_files()[file].id()).or_default();
            for (donor_file, donor_position) in donor.rows {
                let donor = self.whole.first_row(donor_file).0 + u64::from(donor_position);
                patches.push(Patch { position, columns: given, donor });
            }
        }
    }
}
