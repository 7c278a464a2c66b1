//! The values that an upsert would lose, because its input lacks their columns: it keeps them, or is refused.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::nullif;
use roaring::RoaringBitmap;
use tatami_dataset::{Dataset, KeyColumns, Projection};
use tatami_file::interleave;
use tatami_runtime::{Action, Error, Result, action, message, option};

use crate::format::settings::{Missing, Settings};
use crate::rewrite::stale_vectors::stale_rows;
use crate::store::object::ObjectId;

/// About how many bytes of earlier values are fetched at a time. This and the limits on a step are rules of thumb.
const STEP_BYTES: usize = 16 << 20;
const FIRST_STEP_ROWS: usize = 128;
/// A step has at most four times the rows of the one before, and at most this many.
const MAX_STEP_ROWS: usize = 1 << 18;
/// A refusal names this many columns.
const NAMED_COLUMNS: usize = 5;

/// Sets of a table's columns, each with a number. Number 0 is the empty set.
pub(crate) struct ColumnSets {
    sets: Vec<Vec<usize>>,
    numbers: HashMap<Vec<usize>, u32>,
    splits: HashMap<(u32, u32), (u32, u32)>,
}

impl Default for ColumnSets {
    fn default() -> Self {
        Self { sets: vec![Vec::new()], numbers: [(Vec::new(), 0)].into(), splits: HashMap::new() }
    }
}

impl ColumnSets {
    /// `columns` must ascend.
    pub fn number(&mut self, columns: Vec<usize>) -> u32 {
        *self.numbers.entry(columns).or_insert_with_key(|columns| {
            self.sets.push(columns.clone());
            self.sets.len() as u32 - 1
        })
    }

    pub fn columns(&self, set: u32) -> &[usize] {
        &self.sets[set as usize]
    }

    /// The columns of `set` that are not in `other`, and those that are.
    pub fn split(&mut self, set: u32, other: u32) -> (u32, u32) {
        if let Some(&known) = self.splits.get(&(set, other)) {
            return known;
        }
        let is_outside = |column: &&usize| self.columns(other).binary_search(column).is_err();
        let (outside, inside): (Vec<usize>, Vec<usize>) = self.columns(set).iter().partition(is_outside);
        let halves = (self.number(outside), self.number(inside));
        self.splits.insert((set, other), halves);
        halves
    }
}

/// Some columns that a new row lacks, and the row that had them.
#[derive(Clone, Copy)]
pub(crate) struct Patch {
    /// The new row's position in its file.
    pub position: u32,
    /// A set in [`ColumnSets`].
    pub columns: u32,
    /// The row that had them, as a `_row` of [`Fills::donors`].
    pub donor: u64,
}

/// The patches of all the new files that have a value to take over.
pub(crate) struct Fills {
    /// All files with their deleted rows. A *donor* is a replaced row that gives its values to a new one.
    donors: Dataset,
    sets: ColumnSets,
    patches: HashMap<ObjectId, Vec<Patch>>,
    /// As in [`Settings::embedded`].
    embedded: BTreeMap<String, String>,
}

impl Fills {
    /// Fails if a value would be lost, and the user has not said what is to become of it.
    pub fn new(
        donors: Dataset,
        sets: ColumnSets,
        patches: HashMap<ObjectId, Vec<Patch>>,
        settings: &Settings,
    ) -> Result<Self> {
        let mut fills = Self { donors, sets, patches: HashMap::new(), embedded: settings.embedded.clone() };
        if settings.missing == Some(Missing::Null) {
            return Ok(fills);
        }
        for (file, mut patches) in patches {
            let columns = fills.columns_with_values(&patches)?;
            if columns.is_empty() {
                continue;
            }
            if settings.missing.is_none() || settings.chunked {
                return Err(would_lose(&columns, settings));
            }
            patches.sort_unstable_by_key(|patch| patch.position);
            fills.patches.insert(file, patches);
        }
        Ok(fills)
    }

    pub fn of(&self, file: ObjectId) -> Option<Fill<'_>> {
        self.patches.get(&file).map(|patches| Fill { fills: self, patches })
    }

    /// Some of the columns in which a donor has a value, or none if no donor has any.
    fn columns_with_values(&self, patches: &[Patch]) -> Result<Vec<String>> {
        let mut donors_by_set = BTreeMap::<u32, Vec<u64>>::new();
        for patch in patches {
            donors_by_set.entry(patch.columns).or_default().push(patch.donor);
        }
        for (set, mut donors) in donors_by_set {
            donors.sort_unstable();
            for batch in self.donors.take_batches(donors, self.projection(self.sets.columns(set))) {
                let batch = batch?;
                let columns = batch.schema_ref().fields().iter().zip(batch.columns());
                let with_values = columns.filter(|(_, values)| values.logical_null_count() < values.len());
                let names: Vec<String> = with_values.map(|(field, _)| field.name().clone()).collect();
                if !names.is_empty() {
                    return Ok(names);
                }
            }
        }
        Ok(Vec::new())
    }

    fn projection(&self, columns: &[usize]) -> Projection {
        Projection::everything(self.donors.schema()).subset(columns)
    }
}

fn would_lose(columns: &[String], settings: &Settings) -> Error {
    let mut names: Vec<String> = columns.iter().take(NAMED_COLUMNS).map(|name| format!("{name:?}")).collect();
    if columns.len() > NAMED_COLUMNS {
        names.push(format!("{} more", columns.len() - NAMED_COLUMNS));
    }
    let noun = if columns.len() == 1 { "column" } else { "columns" };
    let message =
        format!("the input lacks the {noun} {}, in which the rows that it replaces have values", names.join(", "));
    Error::input(message).with_hint(if settings.chunked {
        message![option("missing").choose("null"), " lets those values go"]
            .and(message![option("missing").choose("keep"), " cannot merge them in, since a new text has other chunks"])
    } else {
        message![
            option("missing").choose("keep"),
            " gives the new rows those values, and ",
            option("missing").choose("null"),
            " lets them go"
        ]
        .and(message![action(Action::CollectionMerge), " writes just the input's columns, and leaves the rest"])
    })
}

/// The patches of one file, in the order of its rows.
pub(crate) struct Fill<'a> {
    fills: &'a Fills,
    patches: &'a [Patch],
}

impl Fill<'_> {
    /// The rows that take over values.
    pub fn positions(&self) -> RoaringBitmap {
        self.patches.iter().map(|patch| patch.position).collect()
    }

    /// Patches `batches`, which are the file's rows at `positions`, and hands them to `write` in pieces.
    pub fn apply(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        mut positions: impl Iterator<Item = u32>,
        mut write: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let sets: BTreeSet<u32> = self.patches.iter().map(|patch| patch.columns).collect();
        let columns: BTreeSet<usize> = sets.iter().flat_map(|&set| self.fills.sets.columns(set)).copied().collect();
        let columns = Vec::from_iter(columns);
        // The earlier values may be far larger than the new ones, so the steps follow their size.
        let mut step = FIRST_STEP_ROWS;
        for batch in batches {
            let mut rest = batch?;
            while rest.num_rows() > 0 {
                let rows = rest.slice(0, step.min(rest.num_rows()));
                rest = rest.slice(rows.num_rows(), rest.num_rows() - rows.num_rows());
                let positions: Vec<u32> = positions.by_ref().take(rows.num_rows()).collect();
                let (patched, row_bytes) = self.patch(rows, &positions, &columns)?;
                if let Some(row_bytes) = row_bytes {
                    step = (STEP_BYTES / row_bytes.max(1)).clamp(1, MAX_STEP_ROWS.min(4 * step));
                }
                write(patched)?;
            }
        }
        Ok(())
    }

    /// It also gives the mean size of the earlier rows that it read, if there were any.
    fn patch(&self, rows: RecordBatch, positions: &[u32], columns: &[usize]) -> Result<(RecordBatch, Option<usize>)> {
        let start = self.patches.partition_point(|patch| Some(&patch.position) < positions.first());
        let end = self.patches.partition_point(|patch| Some(&patch.position) <= positions.last());
        let patches = &self.patches[start..end];
        let donors: Vec<u64> = patches.iter().map(|patch| patch.donor).collect();
        let earlier = self.fills.donors.take_columns(&donors, &self.fills.projection(columns))?;
        let (schema, mut arrays, count) = rows.into_parts();
        let mut picks_by_column = Vec::new();
        for (&column, values) in columns.iter().zip(earlier.columns()) {
            let mut picks: Vec<(usize, usize)> = (0..count).map(|row| (0, row)).collect();
            for (donor, patch) in patches.iter().enumerate() {
                if let Ok(row) = positions.binary_search(&patch.position)
                    && self.fills.sets.columns(patch.columns).binary_search(&column).is_ok()
                {
                    picks[row] = (1, donor);
                }
            }
            arrays[column] = interleave(&[arrays[column].clone(), values.clone()], &picks)?;
            picks_by_column.push((column, picks));
        }
        // Only now do the rows have the texts that they end up with.
        let patched = RecordBatch::try_new(schema.clone(), arrays.clone())?;
        for (column, picks) in picks_by_column {
            if let Some(text) = self.fills.embedded.get(schema.field(column).name()) {
                arrays[column] = nullif(&arrays[column], &self.stale_vectors(&patched, text, &donors, &picks)?)?;
            }
        }
        Ok((RecordBatch::try_new(schema, arrays)?, earlier.get_array_memory_size().checked_div(patches.len())))
    }

    /// Which of `rows` have another `text` than the donor that `picks` gave them a vector of.
    fn stale_vectors(
        &self,
        rows: &RecordBatch,
        text: &str,
        donors: &[u64],
        picks: &[(usize, usize)],
    ) -> Result<BooleanArray> {
        let texts = KeyColumns::named(rows.schema_ref(), &[text.to_owned()])?.of_rows(rows)?;
        let of_donors = self.fills.donors.take_columns(donors, &self.fills.donors.projection(Some(&[text]))?)?;
        stale_rows(&interleave(&[texts.clone(), of_donors.column(0).clone()], picks)?, &texts)
    }
}
