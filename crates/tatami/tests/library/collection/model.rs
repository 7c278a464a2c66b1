//! Changes that can be made both to a collection and to a list of rows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tatami::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use tatami::arrow::datatypes::Int64Type;
use tatami::collection::{Collection, InputRecord, Settings, Staged};
use tatami::{Compression, Dataset, IndexSpec, Layout, Location, Resources, Result, WriteOptions, col};

use super::at;
use crate::corpus::WORDS;

/// A key, and a value from which the text is made.
pub type Row = (i64, i64);

#[derive(Clone, Debug)]
pub enum Change {
    /// Inputs, each with its name, ETag and rows.
    Add(Vec<(u32, u32, Vec<Row>)>),
    /// The rows with this value.
    Delete(i64),
    Purge(i64),
    Compact,
    Vacuum,
    Index,
    Restore(u64),
}

pub fn settings(key: Option<&str>, sort_key: Option<&str>) -> Settings {
    let columns =
        WriteOptions { sort_key: sort_key.map(Into::into), compression: Compression::Fast, ..WriteOptions::default() };
    Settings { key: key.map(Into::into), layout: Layout { index: Some(IndexSpec::parse("text").unwrap()), columns } }
}

pub fn batch(rows: &[Row]) -> RecordBatch {
    let text = rows.iter().map(|&(id, value)| format!("{} {}", WORDS[value as usize % 8], WORDS[id as usize % 3]));
    let columns: [(_, ArrayRef); 3] = [
        ("id", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)))),
        ("value", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.1)))),
        ("text", Arc::new(StringArray::from_iter_values(text))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

pub fn rows_of(batches: &[RecordBatch]) -> Vec<Row> {
    let numbers =
        |name| batches.iter().flat_map(move |batch| batch[name].as_primitive::<Int64Type>().values().to_vec());
    numbers("id").zip(numbers("value")).collect()
}

pub fn stage(collection: &Collection, settings: &Settings, inputs: &[(u32, u32, Vec<Row>)]) -> Result<Staged> {
    let mut stager = collection.stager(settings.clone())?;
    for (name, etag, rows) in inputs {
        let input = InputRecord {
            path: format!("input-{name}"),
            etag: etag.to_string(),
            modified: Default::default(),
            format: "test".into(),
            content: None,
        };
        stager.begin(&input.path, &batch(rows).schema(), std::slice::from_ref(&input))?;
        stager.write(&batch(rows), Some(&input))?;
    }
    stager.finish()
}

impl Change {
    pub fn apply(&self, folder: &Location, settings: &Settings) -> Result<()> {
        let collection = at(folder);
        match self {
            Self::Add(inputs) => collection.add(&[stage(&collection, settings, inputs)?]).map(drop),
            Self::Delete(value) => collection.delete(&col("value").eq(*value)).map(drop),
            Self::Purge(value) => collection.purge(&col("value").eq(*value)).map(drop),
            Self::Compact => collection.compact().map(drop),
            Self::Vacuum => collection.vacuum(Duration::ZERO).map(drop),
            Self::Index => {
                collection.snapshot(None)?.dataset(collection.resources()).reindex(&IndexSpec::parse("text")?)
            }
            Self::Restore(version) => collection.restore(*version).map(drop),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Model {
    pub settings: Settings,
    /// Each with its input.
    rows: Vec<(Row, u32)>,
    etags: BTreeMap<u32, u32>,
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        Self { settings, rows: Vec::new(), etags: BTreeMap::new() }
    }

    /// `history` has the model of each version that can be restored.
    #[must_use]
    pub fn after(mut self, change: &Change, history: &BTreeMap<u64, Self>) -> Self {
        match change {
            Change::Add(inputs) => {
                for (name, _, rows) in
                    inputs.iter().filter(|(name, etag, _)| self.etags.insert(*name, *etag) != Some(*etag))
                {
                    self.rows.retain(|(_, input)| input != name);
                    for &row in rows {
                        self.rows.retain(|(earlier, _)| self.settings.key.is_none() || earlier.0 != row.0);
                        self.rows.push((row, *name));
                    }
                }
            }
            Change::Delete(value) | Change::Purge(value) => self.rows.retain(|(row, _)| row.1 != *value),
            Change::Restore(version) => return history[version].clone(),
            Change::Compact | Change::Vacuum | Change::Index => {}
        }
        self
    }

    fn in_order(&self, mut rows: Vec<Row>) -> Vec<Row> {
        if self.settings.layout.columns.sort_key.is_some() {
            rows.sort_unstable();
        }
        rows
    }

    pub fn describes(&self, dataset: &Dataset) -> bool {
        self.in_order(rows_of(&dataset.scan().collect().unwrap()))
            == self.in_order(self.rows.iter().map(|row| row.0).collect())
    }

    /// Checks scans, lookups and searches.
    pub fn check(&self, dataset: &Dataset) {
        assert!(self.describes(dataset), "{:?} is not {:?}", rows_of(&dataset.scan().collect().unwrap()), self.rows);
        let found = dataset.find(&Int64Array::from_iter_values(0..40), Some("id")).unwrap().rows;
        let mut by_key = rows_of(&dataset.scan().collect().unwrap());
        by_key.sort_by_key(|row| row.0);
        assert_eq!(rows_of(&[dataset.take(&found).unwrap()]), by_key);
        let mut hits = rows_of(&[dataset.search("fir").columns(["id", "value"]).top(1000).unwrap()]);
        by_key.retain(|row| row.1 % 8 == 4);
        [&mut hits, &mut by_key].into_iter().for_each(|rows| rows.sort_unstable());
        assert_eq!(hits, by_key);
    }
}

pub fn open(folder: &Location) -> Dataset {
    at(folder).snapshot(None).unwrap().dataset(&Resources { threads: 1, ..Resources::default() })
}

/// A collection in memory with three versions, replaced rows and deleted rows, and the model of each version.
pub fn fixture(settings: &Settings) -> (Location, BTreeMap<u64, Model>) {
    let (folder, mut history, mut model) =
        (Location::in_memory("fixture"), BTreeMap::new(), Model::new(settings.clone()));
    let changes = [
        Change::Add(vec![(1, 0, vec![(1, 4), (2, 5), (3, 6)]), (2, 0, vec![(4, 3), (5, 4)])]),
        Change::Add(vec![(3, 0, vec![(2, 7), (6, 5), (7, 4), (8, 1)])]),
        Change::Delete(6),
    ];
    for (version, change) in (1..).zip(changes) {
        change.apply(&folder, settings).unwrap();
        model = model.after(&change, &history);
        history.insert(version, model.clone());
    }
    (folder, history)
}

/// One of each kind, all of which change the fixture.
pub fn changes() -> [Change; 7] {
    let add = Change::Add(vec![(2, 1, vec![(1, 3), (9, 4)])]);
    [add, Change::Delete(4), Change::Purge(5), Change::Compact, Change::Vacuum, Change::Index, Change::Restore(2)]
}

#[test]
fn random_changes_keep_to_the_model() {
    let kinds = [(None, None), (Some("id"), None), (Some("id"), Some("value")), (None, Some("id"))];
    for (seed, (key, sort_key)) in (0..).zip(kinds) {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), Location::in_memory("collection"));
        let (mut model, mut history) = (Model::new(settings(key, sort_key)), BTreeMap::<u64, Model>::new());
        for step in 0..45 {
            let mut input =
                |name| (name, step, (0..random.usize(..9)).map(|_| (random.i64(0..40), random.i64(0..12))).collect());
            let inputs = vec![input(step % 11), input(20 + step)];
            let change = match if step == 0 { 0 } else { random.u32(..20) } {
                ..12 => Change::Add(inputs),
                12 | 13 => Change::Delete(random.i64(0..12)),
                14 => Change::Purge(random.i64(0..12)),
                15 => Change::Compact,
                16 => Change::Vacuum,
                17 => Change::Index,
                _ => Change::Restore(random.choice(history.keys().copied().collect::<Vec<_>>()).unwrap()),
            };
            change.apply(&folder, &model.settings).unwrap();
            at(&folder).current().unwrap().merge_due().unwrap();
            model = model.after(&change, &history);
            let latest = at(&folder).snapshot(None).unwrap();
            history.insert(latest.version(), model.clone());
            history.retain(|&version, _| version >= latest.oldest_version());
            model.check(&open(&folder));
        }
        for (&version, model) in &history {
            model.check(&at(&folder).snapshot(Some(version)).unwrap().dataset(&Resources::default()));
        }
        open(&folder).verify().unwrap();
    }
}
