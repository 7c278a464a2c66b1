//! Changes that can be made both to a collection and to a list of rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tatami::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use tatami::arrow::datatypes::Int64Type;
use tatami::collection::{Changed, Collection, InputRecord, Missing, NewInput, Settings, Staged, Target};
use tatami::internal::FindOptions;
use tatami::{Compression, Dataset, IndexSpec, Layout, Location, Resources, Result, WriteOptions, col};

use super::at;
use crate::corpus::WORDS;

/// A key, and a value from which the text is made.
pub type Row = (i64, i64);
/// An input's name, ETag and rows.
pub type Input = (u32, u32, Vec<Row>);

#[derive(Clone, Debug)]
pub enum Change {
    /// Inputs that replace what they gave before.
    Add(Vec<Input>),
    /// Inputs whose earlier rows stay.
    Append(Vec<Input>),
    /// A stream of keys and values with no text, which keeps the text of the rows that it replaces.
    Rescore(Vec<Row>),
    /// The rows with this value.
    Delete(i64),
    Purge(i64),
    Block(i64),
    Unblock(i64),
    /// The rows with these keys.
    BlockKeys(Vec<i64>),
    UnblockKeys(Vec<i64>),
    Compact,
    Vacuum,
    Index,
    Restore(u64),
}

pub fn settings(key: Option<&str>, sort_key: Option<&str>) -> Settings {
    let columns =
        WriteOptions { sort_key: sort_key.map(Into::into), compression: Compression::Fast, ..WriteOptions::default() };
    let layout = Layout { index: Some(IndexSpec::parse("text").unwrap()), columns };
    Settings { key: key.map(Into::into), layout, ..Settings::default() }
}

fn text_of((id, value): Row) -> String {
    format!("{} {}", WORDS[value as usize % 8], WORDS[id as usize % 3])
}

pub fn batch(rows: &[Row]) -> RecordBatch {
    let text = rows.iter().copied().map(text_of);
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

pub fn stage(collection: &Collection, settings: &Settings, inputs: &[Input]) -> Result<Staged> {
    stage_as(collection, settings, inputs, Changed::Replace)
}

fn stage_as(collection: &Collection, settings: &Settings, inputs: &[Input], changed: Changed) -> Result<Staged> {
    let mut stager = collection.stager(settings.clone())?;
    for (name, etag, rows) in inputs {
        let record = InputRecord {
            path: format!("input-{name}"),
            etag: etag.to_string(),
            modified: Default::default(),
            format: "test".into(),
            content: None,
            size: None,
            options: Vec::new(),
        };
        stager.begin(&record.path, &batch(rows).schema())?;
        stager.write(&batch(rows), Some(&record.path))?;
        stager.record(NewInput { changed: Some(changed), ..record.into() });
    }
    stager.finish()
}

fn rescore(collection: &Collection, settings: &Settings, rows: &[Row]) -> Result<Staged> {
    let mut stager = collection.stager(Settings { missing: Some(Missing::Keep), ..settings.clone() })?;
    let scores = batch(rows).project(&[0, 1])?;
    stager.begin("scores", &scores.schema())?;
    stager.write(&scores, None)?;
    stager.finish()
}

impl Change {
    pub fn apply(&self, folder: &Location, settings: &Settings) -> Result<()> {
        let collection = at(folder);
        let keys = |keys: &[i64]| Target::Keys(Arc::new(Int64Array::from(keys.to_vec())));
        match self {
            Self::Add(inputs) => collection.add(&[stage(&collection, settings, inputs)?]).map(drop),
            Self::Append(inputs) => collection.add(&[stage_as(&collection, settings, inputs, Changed::Add)?]).map(drop),
            Self::Rescore(rows) => collection.add(&[rescore(&collection, settings, rows)?]).map(drop),
            Self::Delete(value) => collection.delete(&col("value").eq(*value)).map(drop),
            Self::Purge(value) => collection.purge(&col("value").eq(*value)).map(drop),
            Self::Block(value) => collection.block(&col("value").eq(*value)).map(drop),
            Self::Unblock(value) => collection.unblock(&col("value").eq(*value)).map(drop),
            Self::BlockKeys(blocked) => collection.block(keys(blocked)).map(drop),
            Self::UnblockKeys(freed) => collection.unblock(keys(freed)).map(drop),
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
struct ModelRow {
    row: Row,
    text: Option<String>,
    input: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub settings: Settings,
    rows: Vec<ModelRow>,
    etags: BTreeMap<u32, u32>,
    blocked_values: BTreeSet<i64>,
    blocked_keys: BTreeSet<i64>,
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        let (rows, etags, blocked_values, blocked_keys) = Default::default();
        Self { settings, rows, etags, blocked_values, blocked_keys }
    }

    /// `history` has the model of each version that can be restored.
    #[must_use]
    pub fn after(mut self, change: &Change, history: &BTreeMap<u64, Self>) -> Self {
        match change {
            Change::Add(inputs) | Change::Append(inputs) => {
                let is_new = |(name, etag, _): &&Input| self.etags.insert(*name, *etag) != Some(*etag);
                let new: Vec<&Input> = inputs.iter().filter(is_new).collect();
                if let Change::Add(_) = change {
                    self.rows.retain(|earlier| new.iter().all(|(name, ..)| earlier.input != Some(*name)));
                }
                for (name, _, rows) in new {
                    for &row in rows {
                        self.upsert(ModelRow { row, text: Some(text_of(row)), input: Some(*name) });
                    }
                }
            }
            Change::Rescore(rows) => {
                for &row in rows {
                    let earlier = self.rows.iter().find(|earlier| earlier.row.0 == row.0);
                    self.upsert(ModelRow { row, text: earlier.and_then(|earlier| earlier.text.clone()), input: None });
                }
            }
            Change::Delete(value) => self.rows.retain(|kept| kept.row.1 != *value),
            Change::Purge(value) => {
                let purged: Vec<ModelRow> = self.rows.extract_if(.., |purged| purged.row.1 == *value).collect();
                if self.settings.key.is_some() {
                    self.blocked_keys.extend(purged.iter().map(|purged| purged.row.0));
                }
            }
            Change::Block(value) => {
                self.rows.retain(|kept| kept.row.1 != *value);
                self.blocked_values.insert(*value);
            }
            Change::Unblock(value) => drop(self.blocked_values.remove(value)),
            Change::BlockKeys(keys) => {
                self.rows.retain(|kept| !keys.contains(&kept.row.0));
                self.blocked_keys.extend(keys);
            }
            Change::UnblockKeys(keys) => self.blocked_keys.retain(|key| !keys.contains(key)),
            Change::Restore(version) => return history[version].clone(),
            Change::Compact | Change::Vacuum | Change::Index => {}
        }
        self
    }

    fn upsert(&mut self, new: ModelRow) {
        let (key, value) = new.row;
        let is_same_key = |earlier: &ModelRow| self.settings.key.is_some() && earlier.row.0 == key;
        let is_older = self.settings.newest.is_some()
            && self.rows.iter().any(|earlier| is_same_key(earlier) && earlier.row.1 > value);
        if !is_older && !self.blocked_keys.contains(&key) && !self.blocked_values.contains(&value) {
            self.rows.retain(|earlier| !is_same_key(earlier));
            self.rows.push(new);
        }
    }

    pub fn describes(&self, dataset: &Dataset) -> bool {
        let batches = dataset.scan().collect().unwrap();
        let texts = batches.iter().flat_map(|batch| batch["text"].as_string::<i32>()).map(|text| text.map(Into::into));
        let mut found: Vec<(Row, Option<String>)> = rows_of(&batches).into_iter().zip(texts).collect();
        let mut expected: Vec<_> = self.rows.iter().map(|kept| (kept.row, kept.text.clone())).collect();
        if self.settings.layout.columns.sort_key.is_some() {
            found.sort_unstable();
            expected.sort_unstable();
        }
        let rules = tatami::collection::Snapshot::of(dataset).unwrap().blocked().unwrap()["where"]
            .as_string::<i64>()
            .iter()
            .flatten()
            .count();
        found == expected && rules == self.blocked_values.len()
    }

    /// Checks scans, lookups and searches.
    pub fn check(&self, dataset: &Dataset) {
        assert!(self.describes(dataset), "{:?} is not {:?}", rows_of(&dataset.scan().collect().unwrap()), self.rows);
        let found = dataset.find(&Int64Array::from_iter_values(0..40), FindOptions::by("id")).unwrap().rows;
        let mut by_key = rows_of(&dataset.scan().collect().unwrap());
        by_key.sort_by_key(|row| row.0);
        assert_eq!(rows_of(&[dataset.take(&found).unwrap()]), by_key);
        let mut hits = rows_of(&[dataset.search("fir").columns(["id", "value"]).top(1000).unwrap()]);
        let has_word = |kept: &&ModelRow| kept.text.as_ref().is_some_and(|text| text.starts_with("fir"));
        let mut expected: Vec<Row> = self.rows.iter().filter(has_word).map(|kept| kept.row).collect();
        [&mut hits, &mut expected].into_iter().for_each(|rows| rows.sort_unstable());
        assert_eq!(hits, expected);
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

/// One of each kind, all of which change the fixture if it has a key.
pub fn changes() -> [Change; 11] {
    [
        Change::Add(vec![(2, 1, vec![(1, 3), (9, 4)])]),
        Change::Delete(4),
        Change::Purge(5),
        Change::Compact,
        Change::Vacuum,
        Change::Index,
        Change::Restore(2),
        Change::Append(vec![(3, 1, vec![(6, 2), (10, 1), (7, 5)])]),
        Change::Rescore(vec![(1, 8), (7, 3), (11, 2)]),
        Change::Block(3),
        Change::BlockKeys(vec![1, 9]),
    ]
}

fn random_change(random: &mut fastrand::Rng, step: u32, model: &Model, history: &BTreeMap<u64, Model>) -> Change {
    let mut rows = || (0..random.usize(..9)).map(|_| (random.i64(0..40), random.i64(0..12))).collect::<Vec<Row>>();
    let inputs = vec![(step % 11, step, rows()), (20 + step, step, rows())];
    let scores = rows();
    let keys = scores.iter().map(|row| row.0).collect();
    let has_key = model.settings.key.is_some();
    match if step == 0 { 0 } else { random.u32(..30) } {
        ..10 => Change::Add(inputs),
        10..13 => Change::Append(inputs),
        13..17 if has_key => Change::Rescore(scores),
        17 | 18 => Change::Delete(random.i64(0..12)),
        19 | 20 => Change::Purge(random.i64(0..12)),
        21 => Change::Block(random.i64(0..12)),
        22 | 23 if let Some(&value) = model.blocked_values.first() => Change::Unblock(value),
        24 if has_key => Change::BlockKeys(keys),
        25 if has_key => Change::UnblockKeys(keys),
        26 => Change::Vacuum,
        27 => Change::Index,
        28 => Change::Restore(random.choice(history.keys().copied().collect::<Vec<_>>()).unwrap()),
        _ => Change::Compact,
    }
}

#[test]
fn random_changes_keep_to_the_model() {
    let newest = |settings| Settings { newest: Some("value".into()), ..settings };
    let kinds = [
        settings(None, None),
        settings(Some("id"), None),
        settings(Some("id"), Some("value")),
        settings(None, Some("id")),
        newest(settings(Some("id"), None)),
        newest(settings(Some("id"), Some("text"))),
    ];
    for (seed, settings) in (0..).zip(kinds) {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = Location::in_memory("collection");
        let mut model = Model::new(settings);
        let mut history = BTreeMap::<u64, Model>::new();
        for step in 0..60 {
            let mut changes = vec![random_change(&mut random, step, &model, &history)];
            if let (Change::Purge(_), Some(_)) = (&changes[0], &model.settings.key) {
                // It also blocks the keys of deleted rows that some file still holds, which the model cannot know.
                let has_no_row = |key: &i64| model.rows.iter().all(|kept| kept.row.0 != *key);
                changes.push(Change::UnblockKeys((0..40).filter(has_no_row).collect()));
            }
            for change in changes {
                change.apply(&folder, &model.settings).unwrap();
                model = model.after(&change, &history);
            }
            at(&folder).current().unwrap().merge_due().unwrap();
            let latest = at(&folder).snapshot(None).unwrap();
            history.insert(latest.version(), model.clone());
            history.retain(|&version, _| version >= latest.oldest_version());
            model.check(&open(&folder));
            assert_eq!(latest.blocked().unwrap().num_rows(), model.blocked_values.len() + model.blocked_keys.len());
        }
        for (&version, model) in &history {
            model.check(&at(&folder).snapshot(Some(version)).unwrap().dataset(&Resources::default()));
        }
        open(&folder).verify().unwrap();
    }
}
