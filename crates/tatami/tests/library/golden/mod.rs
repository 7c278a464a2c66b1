//! Files that released versions wrote must read the same for ever. `tests/golden/README.md` describes them.

mod coverage;
mod newer;
mod orders;
mod reading;
mod remembered;
mod vectors;
mod writing;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tatami::arrow::array::RecordBatch;
use tatami::arrow::ipc::reader::FileReader;
use tatami::collection::{Collection, SigningKey};
use tatami::{Dataset, Location, RankingMode, Resources};

/// A file, or a version of a collection, and what it holds.
#[derive(Deserialize)]
struct Case {
    source: String,
    version: Option<u64>,
    twin: String,
    /// The rows of the twin that it holds, in order, as starts and ends.
    runs: Vec<(usize, usize)>,
    filters: Vec<Filtered>,
    #[serde(default)]
    searches: Vec<Searched>,
    #[serde(default)]
    nearest: Vec<vectors::Nearest>,
    #[serde(default)]
    shuffles: Vec<orders::Shuffled>,
    #[serde(default)]
    scans: Vec<orders::SavedScan>,
    /// What its input was read with.
    #[serde(default)]
    read_options: BTreeMap<String, String>,
    #[serde(skip)]
    set: PathBuf,
}

#[derive(Deserialize)]
struct Filtered {
    filter: String,
    rows: Vec<u64>,
}

#[derive(Deserialize)]
struct Searched {
    query: String,
    #[serde(default)]
    ranking: RankingMode,
    count: u64,
    top: Vec<(u64, f32)>,
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The cases of every set.
fn cases() -> Vec<Case> {
    let folders = fs::read_dir(in_project("tests/golden")).unwrap().map(|entry| entry.unwrap().path());
    let mut cases = Vec::new();
    for set in folders.filter(|folder| folder.file_name().unwrap().to_string_lossy().starts_with('v')) {
        let lines = fs::read_to_string(set.join("expected.jsonl")).unwrap();
        cases.extend(lines.lines().map(|line| Case { set: set.clone(), ..serde_json::from_str(line).unwrap() }));
    }
    cases
}

/// The latest version of a source. No two sets have one of the same name.
fn released(source: &str) -> Case {
    cases().into_iter().rfind(|case| case.source == source).unwrap()
}

/// The latest version of each collection.
fn collections() -> Vec<Case> {
    let mut latest: Vec<Case> = cases().into_iter().filter(|case| !case.is_file()).rev().collect();
    latest.dedup_by_key(|case| case.location());
    latest
}

fn collection(folder: &Location) -> Collection {
    Collection::with_key(folder, Some(SigningKey::PUBLIC), &Resources::default())
}

impl Case {
    fn is_file(&self) -> bool {
        self.source.ends_with(".tatami")
    }

    fn location(&self) -> Location {
        self.set.join(&self.source).as_path().into()
    }

    fn open(&self) -> Dataset {
        self.open_at(&self.location())
    }

    /// Opens a copy of the source.
    fn open_at(&self, location: &Location) -> Dataset {
        match self.is_file() {
            true => Dataset::open(location, None, &Resources::default()).unwrap(),
            false => collection(location).snapshot(self.version).unwrap().dataset(&Resources::default()),
        }
    }

    fn twin(&self) -> RecordBatch {
        let file = File::open(self.set.join(format!("rows/{}.arrow", self.twin))).unwrap();
        FileReader::try_new(file, None).unwrap().next().unwrap().unwrap()
    }

    /// For each of its rows, the twin's.
    fn twin_rows(&self) -> Vec<usize> {
        self.runs.iter().flat_map(|&(start, end)| start..end).collect()
    }

    /// A copy in memory, under the same name.
    fn copy(&self) -> Location {
        let (from, to) = (self.location(), Location::in_memory("copy").join(&self.source));
        if self.is_file() {
            to.write(&from.read().unwrap(), false).unwrap();
            return to;
        }
        crate::collection::copy(&from, to)
    }
}
