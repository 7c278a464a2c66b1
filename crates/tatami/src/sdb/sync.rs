//! Brings one table up to date with the objects that its patterns select.

use std::collections::HashMap;

use tatami_formats::{Input, InputFile, InputFormat};
use tatami_runtime::{message, option};

use super::Database;
use super::definition::Definition;
use crate::collection::{AddJob, AddOptions, Added, Collection, Snapshot, canonical_folder};
use crate::{Error, ErrorKind, Location, Result};

/// A sync commits after about this much input, so that a crash loses little work. A rule of thumb.
const ROUND_BYTES: u64 = 16 << 30;

/// What a sync did to one table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Synced {
    /// The table's name.
    pub table: String,
    /// Its version now.
    pub version: u64,
    /// Its rows now.
    pub rows: u64,
    /// The new and changed objects that were taken, and what became of their rows.
    pub added: Added,
    /// Objects that were taken once, and that no pattern selects now. Their rows stay.
    pub vanished: Vec<String>,
    /// Patterns that select nothing.
    pub unmatched: Vec<String>,
}

/// What a definition selects now.
pub(super) struct SyncPlan {
    options: AddOptions,
    files: Vec<InputFile>,
    /// The pattern that selects each file, by the file's name in the ledger.
    selected: HashMap<String, String>,
    unmatched: Vec<String>,
}

impl SyncPlan {
    /// Fails if the table's rows were written under another key or sort key.
    pub fn check_settings(&self, table: &Snapshot) -> Result<()> {
        let options = AddOptions { index: None, ..self.options.clone() };
        if let Some(settings) = table.settings() {
            options.within(settings, table.collection().location())?;
        }
        Ok(())
    }
}

impl Database {
    pub(super) fn plan(&self, definition: &Definition, table: &Collection) -> Result<SyncPlan> {
        let mut plan = SyncPlan {
            options: definition.options()?,
            files: Vec::new(),
            selected: HashMap::new(),
            unmatched: Vec::new(),
        };
        plan.options.read.refuse_ion = !self.allow_unsafe;
        // Tables' own files are never input, though a pattern may well cover the root.
        let tables = canonical_folder(&self.root.join("db"));
        for input in &definition.input {
            let pattern = input.location(&self.root)?;
            let mut read = plan.options.read.clone();
            read.format = input.input_format()?;
            self.check_format(read.format, &pattern)?;
            let files = match Input::discover(&[pattern.to_string()], &read, table.resources()) {
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                files => files?,
            };
            let before = plan.files.len();
            for mut file in files {
                let path = file.entry.location.canonical();
                if file.is_pipe() || path.starts_with(&tables) {
                    continue;
                }
                file.format = read.format.or(file.format);
                self.check_format(file.format.or_else(|| InputFormat::from_name(&path)), &file.entry.location)?;
                if let Some(other) = plan.selected.insert(path.clone(), input.pattern.clone()) {
                    return Err(Error::input(format_args!(
                        "{path} is selected twice: by {other} and by {}",
                        input.pattern
                    ))
                    .with_hint("patterns must not overlap"));
                }
                plan.files.push(file);
            }
            if plan.files.len() == before {
                plan.unmatched.push(input.pattern.clone());
            }
        }
        Ok(plan)
    }

    pub(super) fn apply(&self, plan: SyncPlan, snapshot: Snapshot) -> Result<Synced> {
        let table = snapshot.collection();
        let SyncPlan { options, files, selected, unmatched } = plan;
        let mut synced = Synced { table: table.location().name().to_owned(), unmatched, ..Synced::default() };
        let mut latest = snapshot.clone();
        let take = || -> Result<()> {
            if let (Some(index), Some(settings)) = (&options.index, snapshot.settings())
                && options.asks_for_another_index(settings)
            {
                crate::index_afresh(&snapshot.dataset(table.resources()), index)?;
                latest = table.current()?;
            }
            // A new definition applies to the objects that are taken from then on.
            let job = |files| AddJob { collection: table, options: &options, files, options_hash: None };
            let input_plan = job(files).plan_inputs(&latest)?;
            latest = latest.note_touched(&input_plan.touched)?;
            for round in rounds(input_plan.files) {
                let added;
                (latest, added) = job(round).add(latest.clone())?;
                synced.added.extend(added);
            }
            Ok(())
        };
        // Whatever was committed before a failure belongs in the index too.
        let taken = take();
        let repaired = self.repair_index(latest);
        taken?;
        let latest = repaired?;
        synced.vanished = snapshot
            .inputs()?
            .into_iter()
            .map(|input| input.path)
            .filter(|path| !selected.contains_key(path))
            .collect();
        Ok(Synced { version: latest.version(), rows: latest.commit().rows, ..synced })
    }

    fn check_format(&self, format: Option<InputFormat>, input: &Location) -> Result<()> {
        if format == Some(InputFormat::Ion) && !self.allow_unsafe {
            return Err(Error::input(message!["Ion input is read only with ", option("unsafe").on()]).at(input));
        }
        Ok(())
    }
}

fn rounds(files: Vec<InputFile>) -> Vec<Vec<InputFile>> {
    let mut rounds = Vec::<Vec<InputFile>>::new();
    let mut bytes = 0;
    for file in files {
        match rounds.last_mut() {
            Some(round) if bytes < ROUND_BYTES => {
                bytes += file.entry.size;
                round.push(file);
            }
            _ => {
                bytes = file.entry.size;
                rounds.push(vec![file]);
            }
        }
    }
    rounds
}
