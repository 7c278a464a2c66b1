//! Changes that can be made both to a collection and to a list of rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tatami::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use tatami::arrow::datatypes::Int64Type;
use tatami::collection::{
    self, Backfill, Changed, Collection, InputRecord, MergeOptions, Missing, NewInput, Settings, Snapshot, Staged,
    Target, Version,
};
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
    /// Keys, each once, and their scores.
    Merge(Vec<Row>),
    /// Keys, each once, and the values that their new texts are made from. The index has to follow.
    MergeText(Vec<Row>),
    /// Gives the rows with this value a score, by SQL.
    Set(i64),
    /// Gives every row a score, by a function.
    Backfill,
    /// To one of [`TEXT_NAMES`].
    RenameText(&'static str),
    /// To one of [`SCORE_NAMES`].
    RenameScore(&'static str),
    DropScore,
    PurgeScore,
    Tag(&'static str),
    Untag(&'static str),
}

const TEXT_NAMES: [&str; 2] = ["text", "body"];
const SCORE_NAMES: [&str; 2] = ["score", "rank"];

/// Which of `names` the collection has now.
fn name_in(collection: &Collection, names: [&'static str; 2]) -> Result<Option<&'static str>> {
    let latest = collection.current()?;
    Ok(names.into_iter().find(|name| latest.schema().index_of(name).is_ok()))
}

/// `settings`, for a collection whose text is called `text`.
fn with_text_name(settings: &Settings, text: &str) -> Settings {
    let mut settings = settings.clone();
    settings.layout.index.iter_mut().for_each(|index| index.fields[0].name = text.into());
    settings.layout.columns.sort_key.iter_mut().filter(|key| *key == "text").for_each(|key| *key = text.into());
    settings
}

fn with_names(batch: &RecordBatch, names: &[&str]) -> RecordBatch {
    RecordBatch::try_from_iter(names.iter().zip(batch.columns().to_vec())).unwrap()
}

pub fn settings(key: Option<&str>, sort_key: Option<&str>) -> Settings {
    let columns =
        WriteOptions { sort_key: sort_key.map(Into::into), compression: Compression::Fast, ..WriteOptions::default() };
    let layout = Layout { index: Some(IndexSpec::parse("text").unwrap()), columns, ..Layout::default() };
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
    let base = collection.prepared()?;
    let text = TEXT_NAMES.into_iter().find(|name| base.schema().index_of(name).is_ok()).unwrap_or("text");
    // The rows that these replace may have scores.
    let missing = settings.missing.or(settings.key.as_ref().map(|_| Missing::Null));
    let mut stager = base.stager(Settings { missing, ..with_text_name(settings, text) })?;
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
        let rows = with_names(&batch(rows), &["id", "value", text]);
        stager.begin(&record.path, &rows.schema())?;
        stager.write(&rows, Some(&record.path))?;
        stager.record(NewInput { changed: Some(changed), ..record.into() });
    }
    stager.finish()
}

fn rescore(collection: &Collection, settings: &Settings, rows: &[Row]) -> Result<Staged> {
    let settings = with_text_name(settings, name_in(collection, TEXT_NAMES)?.unwrap_or("text"));
    let mut stager = collection.stager(Settings { missing: Some(Missing::Keep), ..settings })?;
    let scores = batch(rows).project(&[0, 1])?;
    stager.begin("scores", &scores.schema())?;
    stager.write(&scores, None)?;
    stager.finish()
}

impl Change {
    pub fn apply(&self, folder: &Location, settings: &Settings) -> Result<()> {
        let collection = at(folder);
        let keys = |keys: &[i64]| Target::Keys(Arc::new(Int64Array::from(keys.to_vec())));
        let text = || Ok::<_, tatami::Error>(name_in(&collection, TEXT_NAMES)?.unwrap_or("text"));
        let score = || Ok::<_, tatami::Error>(name_in(&collection, SCORE_NAMES)?.unwrap_or("score"));
        let merge = |rows: &[Row], column: usize, name: &str| {
            let rows = with_names(&batch(rows).project(&[0, column])?, &["id", name]);
            collection::merge_rows(
                &collection,
                rows.into(),
                &MergeOptions { on: Some("id".into()), ..Default::default() },
            )
        };
        // Each of the changes to names does nothing if it has been made already, so that it can be tried again.
        let rename = |names, to: &str| match name_in(&collection, names)? {
            Some(from) if from != to => collection.rename(from, to).map(drop),
            _ => Ok(()),
        };
        let has_tag =
            |name: &str| Ok::<_, tatami::Error>(collection.current()?.tags().iter().any(|(tag, _)| tag == name));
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
                collection.snapshot(None)?.dataset(collection.resources()).reindex(&IndexSpec::parse(text()?)?)
            }
            Self::Restore(version) => collection.restore(*version).map(drop),
            Self::Merge(rows) => merge(rows, 1, score()?).map(drop),
            Self::MergeText(rows) => merge(rows, 2, text()?).map(drop),
            Self::Set(value) => {
                let assignment = format!("{} = id + 100", score()?).parse()?;
                collection::set(&collection, &[assignment], Some(&col("value").eq(*value))).map(drop)
            }
            Self::Backfill => {
                let mut double = |rows: &RecordBatch| -> Result<ArrayRef> {
                    Ok(Arc::new(rows["value"].as_primitive::<Int64Type>().unary::<_, Int64Type>(|value| 2 * value)))
                };
                collection.backfill(&Backfill::new(score()?, &["value"], "double"), &mut double).map(drop)
            }
            Self::RenameText(to) => rename(TEXT_NAMES, to),
            Self::RenameScore(to) => rename(SCORE_NAMES, to),
            Self::DropScore | Self::PurgeScore => match (name_in(&collection, SCORE_NAMES)?, self) {
                (Some(name), Self::DropScore) => collection.drop_columns(&[name]).map(drop),
                (Some(name), _) => collection.purge_columns(&[name]).map(drop),
                (None, _) if collection.current()?.is_purging() => collection.vacuum(Duration::ZERO).map(drop),
                (None, _) => Ok(()),
            },
            Self::Tag(name) if !has_tag(name)? => collection.tag(name, None).map(drop),
            Self::Untag(name) if has_tag(name)? => collection.untag(name).map(drop),
            Self::Tag(_) | Self::Untag(_) => Ok(()),
        }
    }
}

#[derive(Clone, Debug)]
struct ModelRow {
    row: Row,
    text: Option<String>,
    score: Option<i64>,
    input: Option<u32>,
    /// In a tagged version: a purge took it if some file still held a matching copy of its key, which the model cannot know.
    may_be_gone: bool,
}

/// All that can be read of a row.
type Values = (Row, Option<String>, Option<i64>);

impl ModelRow {
    fn values(&self) -> Values {
        (self.row, self.text.clone(), self.score)
    }
}

#[derive(Clone, Debug)]
pub struct Model {
    pub settings: Settings,
    rows: Vec<ModelRow>,
    etags: BTreeMap<u32, u32>,
    blocked_values: BTreeSet<i64>,
    blocked_keys: BTreeSet<i64>,
    text_name: &'static str,
    score_name: Option<&'static str>,
    /// The renames and drops so far, by which a purge of the scores finds them in a tagged version.
    reshapings: Vec<(&'static str, Option<&'static str>)>,
    tags: BTreeMap<&'static str, Model>,
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        let (rows, etags, blocked_values, blocked_keys, reshapings, tags) = Default::default();
        Self {
            settings,
            rows,
            etags,
            blocked_values,
            blocked_keys,
            text_name: "text",
            score_name: None,
            reshapings,
            tags,
        }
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
                        let text = Some(text_of(row));
                        self.upsert(ModelRow { row, text, score: None, input: Some(*name), may_be_gone: false });
                    }
                }
            }
            Change::Rescore(rows) => {
                for &row in rows {
                    let earlier = self.rows.iter().find(|earlier| earlier.row.0 == row.0);
                    let (_, text, score) = earlier.map(ModelRow::values).unwrap_or_default();
                    self.upsert(ModelRow { row, text, score, input: None, may_be_gone: false });
                }
            }
            Change::Delete(value) => self.rows.retain(|kept| kept.row.1 != *value),
            Change::Purge(value) => {
                let purged: Vec<ModelRow> = self.rows.extract_if(.., |purged| purged.row.1 == *value).collect();
                if self.settings.key.is_some() {
                    self.blocked_keys.extend(purged.iter().map(|purged| purged.row.0));
                }
                let has_key =
                    |rows: &[ModelRow], key| self.settings.key.is_some() && rows.iter().any(|row| row.row.0 == key);
                for tagged in self.tags.values_mut() {
                    tagged.rows.retain(|kept| kept.row.1 != *value && !has_key(&purged, kept.row.0));
                    for kept in &mut tagged.rows {
                        kept.may_be_gone |= self.settings.key.is_some() && !has_key(&self.rows, kept.row.0);
                    }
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
            Change::Restore(version) => return Self { tags: self.tags, ..history[version].clone() },
            Change::Merge(rows) if !rows.is_empty() => {
                self.score(|kept| rows.iter().find(|row| row.0 == kept.0).map(|row| row.1));
            }
            Change::MergeText(rows) => {
                for kept in &mut self.rows {
                    kept.text =
                        rows.iter().find(|row| row.0 == kept.row.0).map(|&row| text_of(row)).or(kept.text.take());
                }
            }
            Change::Set(value) => self.score(|kept| (kept.1 == *value).then_some(kept.0 + 100)),
            Change::Backfill if !self.rows.is_empty() => self.score(|kept| Some(2 * kept.1)),
            Change::RenameText(to) if self.text_name != *to => {
                self.reshapings.push((self.text_name, Some(to)));
                self.text_name = to;
            }
            Change::RenameScore(to) if let Some(from) = self.score_name.filter(|from| from != to) => {
                self.reshapings.push((from, Some(to)));
                self.score_name = Some(to);
            }
            Change::DropScore => self.drop_score(),
            Change::PurgeScore if self.score_name.is_some() => {
                for tagged in self.tags.values_mut() {
                    let names = [tagged.score_name_after(&self.reshapings), tagged.score_dropped_as(&self.reshapings)];
                    if names.contains(&self.score_name) {
                        tagged.drop_score();
                    }
                }
                self.drop_score();
            }
            Change::Tag(name) if !self.tags.contains_key(name) => {
                self.tags.insert(name, Self { tags: BTreeMap::new(), ..self.clone() });
            }
            Change::Untag(name) => drop(self.tags.remove(name)),
            _ => {}
        }
        self
    }

    fn score(&mut self, score_of: impl Fn(Row) -> Option<i64>) {
        self.score_name.get_or_insert("score");
        self.rows.iter_mut().for_each(|kept| kept.score = score_of(kept.row).or(kept.score));
    }

    fn drop_score(&mut self) {
        self.reshapings.extend(self.score_name.take().map(|name| (name, None)));
        self.rows.iter_mut().for_each(|kept| kept.score = None);
    }

    /// What its scores are called in a later version that has been through `reshapings`.
    fn score_name_after(&self, reshapings: &[(&'static str, Option<&'static str>)]) -> Option<&'static str> {
        let mut name = self.score_name?;
        let shared = self.reshapings.iter().zip(reshapings).take_while(|(ours, theirs)| ours == theirs).count();
        let undone = self.reshapings[shared..].iter().rev().filter_map(|&(from, to)| Some((to?, Some(from))));
        for (from, to) in undone.chain(reshapings[shared..].iter().copied()) {
            match to {
                Some(to) if from == name => name = to,
                Some(to) if to == name => return None,
                _ => {}
            }
        }
        Some(name)
    }

    /// The name under which a later version that has been through `reshapings` dropped its scores.
    fn score_dropped_as(&self, reshapings: &[(&'static str, Option<&'static str>)]) -> Option<&'static str> {
        let mut name = self.score_name?;
        let shared = self.reshapings.iter().zip(reshapings).take_while(|(ours, theirs)| ours == theirs).count();
        for &(from, to) in self.reshapings[shared..].iter().rev() {
            if to == Some(name) {
                name = from;
            } else if from == name {
                return None;
            }
        }
        for &(from, to) in &reshapings[shared..] {
            match to {
                Some(to) if from == name => name = to,
                None if from == name => return Some(name),
                _ => {}
            }
        }
        None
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

    /// The rows of `dataset`, if it has the right columns.
    fn read(&self, dataset: &Dataset) -> Option<Vec<Values>> {
        let names = dataset.schema().fields().iter().map(|field| field.name().as_str());
        if !names.eq(["id", "value", self.text_name].into_iter().chain(self.score_name)) {
            return None;
        }
        let mut values = Vec::new();
        for batch in dataset.scan().collect().unwrap() {
            let texts = batch[self.text_name].as_string::<i32>().iter().map(|text| text.map(Into::into));
            let mut scores = self.score_name.iter().flat_map(|&name| batch[name].as_primitive::<Int64Type>());
            let rows = rows_of(std::slice::from_ref(&batch)).into_iter().zip(texts);
            values.extend(rows.map(|(row, text)| (row, text, scores.next().flatten())));
        }
        Some(values)
    }

    /// Whether the latest version, and every tagged one, is as it says.
    pub fn describes(&self, dataset: &Dataset) -> bool {
        let latest = Snapshot::of(dataset).unwrap();
        let tags = latest.tags();
        let is_as_tagged = |(name, version): &(String, u64)| {
            self.tags[name.as_str()].describes_rows(&latest.at(*version).unwrap().dataset(dataset.resources()))
        };
        self.describes_rows(dataset)
            && tags.iter().map(|(name, _)| name).eq(self.tags.keys())
            && tags.iter().all(is_as_tagged)
    }

    fn describes_rows(&self, dataset: &Dataset) -> bool {
        let Some(mut found) = self.read(dataset) else { return false };
        let is_there = |kept: &&ModelRow| !kept.may_be_gone || found.contains(&kept.values());
        let mut expected: Vec<Values> = self.rows.iter().filter(is_there).map(ModelRow::values).collect();
        if self.settings.layout.columns.sort_key.is_some() {
            found.sort_unstable();
            expected.sort_unstable();
        }
        let rules =
            Snapshot::of(dataset).unwrap().blocked().unwrap()["where"].as_string::<i64>().iter().flatten().count();
        found == expected && rules == self.blocked_values.len()
    }

    /// Checks scans, lookups and searches.
    pub fn check(&self, dataset: &Dataset) {
        assert!(self.describes(dataset), "{:?} is not {self:?}", self.read(dataset));
        let found = dataset.find(&Int64Array::from_iter_values(0..40), FindOptions::by("id")).unwrap().rows;
        let mut by_key = rows_of(&dataset.scan().collect().unwrap());
        by_key.sort_by_key(|row| row.0);
        assert_eq!(rows_of(&[dataset.take(&found).unwrap()]), by_key);
        let mut hits = rows_of(&[dataset.search("fir").columns(["id", "value"]).top(1000).unwrap()]);
        let has_word = |kept: &&ModelRow| kept.text.as_ref().is_some_and(|text| text.starts_with("fir"));
        let mut expected: Vec<Row> = self.rows.iter().filter(has_word).map(|kept| kept.row).collect();
        [&mut hits, &mut expected].into_iter().for_each(|rows| rows.sort_unstable());
        assert_eq!(hits, expected);
        let count = |filter| dataset.scan().filter(filter).count().unwrap() as usize;
        assert_eq!(count(tatami::matches(format!("{}:fir", self.text_name))), expected.len());
        if let Some(name) = self.score_name {
            let expected = |passes: fn(&&ModelRow) -> bool| self.rows.iter().filter(passes).count();
            assert_eq!(count(col(name).is_null()), expected(|kept| kept.score.is_none()));
            assert_eq!(
                count(col(name).gt(9).or(col("value").eq(4))),
                expected(|kept| kept.score > Some(9) || kept.row.1 == 4)
            );
        }
    }

    /// Checks the difference from version `from`, which `earlier` describes, to the latest.
    fn check_diff(&self, earlier: &Self, collection: &Collection, from: u64) {
        let mut expected = Vec::new();
        let mut gone: Vec<Values> = earlier.rows.iter().map(ModelRow::values).collect();
        for values in self.rows.iter().map(ModelRow::values) {
            let is_same_row =
                |other: &Values| *other == values || (self.settings.key.is_some() && other.0.0 == values.0.0);
            match gone.iter().position(is_same_row).map(|index| gone.remove(index)) {
                Some(other) if other == values => {}
                Some(_) => expected.push((values.0.0, "changed".to_owned())),
                None => expected.push((values.0.0, "added".to_owned())),
            }
        }
        expected.extend(gone.iter().map(|values| (values.0.0, "removed".to_owned())));
        let mut found = Vec::new();
        for batch in collection.diff(&Version::Number(from), None).unwrap().batches {
            let batch = batch.unwrap();
            let changes = batch["_change"].as_string::<i32>().iter().flatten().map(str::to_owned);
            found.extend(batch["id"].as_primitive::<Int64Type>().values().iter().copied().zip(changes));
        }
        [&mut found, &mut expected].into_iter().for_each(|rows| rows.sort_unstable());
        assert_eq!(found, expected);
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

/// The same, with three more versions: it has side parts, a renamed column and a tag.
pub fn fixture_with_parts(settings: &Settings) -> (Location, BTreeMap<u64, Model>) {
    let (folder, mut history) = fixture(settings);
    let changes = [Change::Merge(vec![(1, 11), (7, 12), (30, 1)]), Change::Tag("old"), Change::RenameScore("rank")];
    for (version, change) in (4..).zip(changes) {
        change.apply(&folder, settings).unwrap();
        history.insert(version, history[&(version - 1)].clone().after(&change, &history));
    }
    (folder, history)
}

/// One of each kind that has to do with columns or tags, all of which change [`fixture_with_parts`].
pub fn column_changes() -> [Change; 9] {
    [
        Change::Merge(vec![(8, 3), (1, 20), (9, 9)]),
        Change::MergeText(vec![(1, 1), (6, 4), (9, 4)]),
        Change::Set(4),
        Change::Backfill,
        Change::RenameText("body"),
        Change::DropScore,
        Change::PurgeScore,
        Change::Tag("new"),
        Change::Untag("old"),
    ]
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
    let each_once = BTreeMap::from_iter(scores.clone()).into_iter().rev().collect();
    let is_text_sorted = model.settings.layout.columns.sort_key.as_deref() == Some("text");
    match if step == 0 { 0 } else { random.u32(..48) } {
        30..33 => Change::Merge(each_once),
        33..36 if !is_text_sorted => Change::MergeText(each_once),
        36 | 37 => Change::Set(random.i64(0..12)),
        38 => Change::Backfill,
        39 => Change::RenameText(TEXT_NAMES[usize::from(model.text_name == "text")]),
        40 | 41 => Change::RenameScore(SCORE_NAMES[usize::from(model.score_name == Some("score"))]),
        42 => Change::DropScore,
        43 => Change::PurgeScore,
        44..47 => Change::Tag(["a", "b"][random.usize(..2)]),
        47 => Change::Untag(["a", "b"][random.usize(..2)]),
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

/// Every data file and part in the folder, whether a version holds it or not.
pub fn stored_files(folder: &Location) -> Vec<Dataset> {
    let files = folder.join("data").list().unwrap().into_iter().filter(|file| file.location.name().ends_with(".rows"));
    files.map(|file| Dataset::of_file(&file.location, &Resources::default()).unwrap()).collect()
}

fn assert_no_file_has(folder: &Location, value: i64) {
    for file in stored_files(folder).iter().filter(|file| file.schema().index_of("value").is_ok()) {
        assert_eq!(file.scan().filter(col("value").eq(value)).count().unwrap(), 0, "{file:?}");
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
        for step in 0..90 {
            let mut changes = vec![random_change(&mut random, step, &model, &history)];
            if let (Change::Purge(_), Some(_)) = (&changes[0], &model.settings.key) {
                // It also blocks the keys of deleted rows that some file still holds, which the model cannot know.
                let has_no_row = |key: &i64| model.rows.iter().all(|kept| kept.row.0 != *key);
                changes.push(Change::UnblockKeys((0..40).filter(has_no_row).collect()));
            }
            for change in &changes {
                change
                    .apply(&folder, &model.settings)
                    .unwrap_or_else(|error| panic!("{seed}, {step}, {change:?}: {error}"));
                model = model.after(change, &history);
            }
            if let Change::Purge(value) = changes[0] {
                assert_no_file_has(&folder, value);
            }
            at(&folder).current().unwrap().merge_due().unwrap();
            let latest = at(&folder).snapshot(None).unwrap();
            history.retain(|&version, _| version >= latest.oldest_version());
            // Across a restore, scores of two names may be two columns, which the model does not tell apart.
            if let Some((&from, earlier)) =
                history.last_key_value().filter(|_| !matches!(changes[0], Change::Restore(_)))
            {
                model.check_diff(earlier, &at(&folder), from);
            }
            history.insert(latest.version(), model.clone());
            model.check(&open(&folder));
            assert_eq!(latest.blocked().unwrap().num_rows(), model.blocked_values.len() + model.blocked_keys.len());
        }
        for (&version, model) in &history {
            assert!(model.describes_rows(&at(&folder).snapshot(Some(version)).unwrap().dataset(&Resources::default())));
        }
        open(&folder).verify().unwrap();
    }
}
