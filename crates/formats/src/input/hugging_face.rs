//! Folders that Hugging Face `datasets` wrote, which hold descriptions and cached results beside their data.

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use serde_json::Value;
use tatami_runtime::{Error, Result};
use tatami_storage::{Entry, Location};

use super::InputFile;

const INFO: &str = "dataset_info.json";
const STATE: &str = "state.json";
const SPLITS: &str = "dataset_dict.json";
const DESCRIPTIONS: [&str; 3] = [INFO, SPLITS, "dataset_infos.json"];
/// The column that says which of a `DatasetDict`'s splits a row is from.
const SPLIT_COLUMN: &str = "split";

/// What the descriptions among a folder's files say.
#[derive(Default)]
pub(super) struct Descriptions {
    /// Each folder that is one dataset, with the names of its data files if `save_to_disk` listed them.
    datasets: HashMap<Location, Option<HashSet<String>>>,
    /// The folders that have one such folder for each split.
    dictionaries: HashSet<Location>,
}

impl Descriptions {
    pub fn read(entries: &[Entry], read: impl Fn(&Entry) -> Result<Bytes>) -> Result<Self> {
        let named = |name: &'static str| {
            let found = entries.iter().filter(move |entry| entry.location.name() == name);
            found.filter_map(|entry| Some((entry.location.parent()?, entry)))
        };
        let mut datasets: HashMap<_, _> = named(INFO).map(|(folder, _)| (folder, None)).collect();
        for (folder, state) in named(STATE) {
            if let Some(listed) = datasets.get_mut(&folder) {
                *listed = Some(
                    read(state)
                        .and_then(|text| data_files(&text, &folder, entries))
                        .map_err(|error| error.at(&state.location))?,
                );
            }
        }
        Ok(Self { datasets, dictionaries: named(SPLITS).map(|(folder, _)| folder).collect() })
    }

    /// False for a description, a cached result, and a file that an earlier save left.
    pub fn is_data(&self, entry: &Entry) -> bool {
        let name = entry.location.name();
        if self.datasets.is_empty() {
            return !DESCRIPTIONS.contains(&name);
        }
        match entry.location.parent().and_then(|folder| self.datasets.get(&folder)) {
            Some(Some(listed)) => listed.contains(name),
            Some(None) if name.starts_with("cache-") && name.ends_with(".arrow") => false,
            _ => !DESCRIPTIONS.contains(&name),
        }
    }

    /// Gives the file a column that names its split, if it is in one. Without it, training and test rows would mingle.
    pub fn with_split(&self, mut file: InputFile) -> InputFile {
        if !self.dictionaries.is_empty()
            && let Some(split) = file.entry.location.parent()
            && split.parent().is_some_and(|folder| self.dictionaries.contains(&folder))
        {
            file.partition = file.partition.within(SPLIT_COLUMN, split.name());
        }
        file
    }
}

/// The names that a `state.json` lists, all of which must be among `entries`.
fn data_files(state: &[u8], folder: &Location, entries: &[Entry]) -> Result<HashSet<String>> {
    let state: Value = serde_json::from_slice(state).map_err(Error::input)?;
    if state["_indices_data_files"].as_array().is_some_and(|files| !files.is_empty()) {
        return Err(Error::input("the dataset is a selection of the rows of its files")
            .with_hint("load it with a recent version of Hugging Face datasets, and save it again"));
    }
    let files = state["_data_files"].as_array().ok_or_else(|| Error::input("it lists no data files"))?;
    let listed: HashSet<String> = files.iter().filter_map(|file| Some(file["filename"].as_str()?.to_owned())).collect();
    let beside = entries.iter().filter(|entry| entry.location.parent().as_ref() == Some(folder));
    let present: HashSet<&str> = beside.map(|entry| entry.location.name()).collect();
    match listed.iter().filter(|name| !present.contains(name.as_str())).min() {
        Some(missing) => Err(Error::input(format_args!("it lists the file {missing:?}, which is not there"))),
        None => Ok(listed),
    }
}
