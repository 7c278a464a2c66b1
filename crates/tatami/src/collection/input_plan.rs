//! Tells the inputs that are new, have grown or have changed from those that a collection has.

use std::collections::{HashMap, HashSet};

use tatami_formats::{InputFile, Rejects, hash_contents};
use tatami_runtime::{message, option};

use super::{AddJob, Changed, InputRecord, NewInput, Snapshot};
use crate::{Error, Location, Resources, Result};

const OWN_FORMAT: &str = "tatami";

/// Inputs, as the ledger sees them.
#[derive(Default)]
pub(crate) struct InputPlan {
    /// The files to read, each once. Of one that has grown, only the new rows are read.
    pub files: Vec<InputFile>,
    /// The names of the others.
    pub skipped: Vec<String>,
    /// Those of the others that have only a new time. Taking one again would undo what has happened to its rows since.
    pub touched: Vec<InputRecord>,
    /// What the ledger says of the files that have grown, by their paths.
    grown_from: HashMap<String, InputRecord>,
}

/// How a file compares with the one that was taken from its path.
enum InputStatus {
    Unchanged,
    Touched(InputRecord),
    /// Records were appended to it. The bytes that were taken before gave this many rows.
    Grown(u64),
    Changed(&'static str),
}

impl AddJob<'_> {
    /// Fails if a file has changed, and the options do not say what is to become of its earlier rows.
    pub fn plan_inputs(&self, base: &Snapshot) -> Result<InputPlan> {
        let paths: Vec<String> = self.files.iter().map(|file| file.entry.location.canonical()).collect();
        let taken = base.taken(&paths.iter().map(String::as_str).collect::<Vec<_>>())?;
        let mut plan = InputPlan::default();
        let mut seen = HashSet::new();
        for ((file, path), taken) in self.files.iter().zip(&paths).zip(taken) {
            let name = file.entry.location.to_string();
            if !file.is_pipe() && !seen.insert(path) {
                plan.skipped.push(name);
                continue;
            }
            let Some(taken) = taken.filter(|_| !file.is_pipe()) else {
                plan.files.push(file.clone());
                continue;
            };
            match self.compare(file, &taken, base)? {
                InputStatus::Unchanged => plan.skipped.push(name),
                InputStatus::Touched(record) => {
                    plan.touched.push(record);
                    plan.skipped.push(name);
                }
                InputStatus::Grown(rows) => {
                    plan.files.push(file.clone().after_rows(rows));
                    plan.grown_from.insert(path.clone(), taken);
                }
                InputStatus::Changed(_) if self.options.changed.is_some() => plan.files.push(file.clone()),
                InputStatus::Changed(how) => {
                    return Err(Error::input(format_args!("it was added before, {how}")).at(name).with_hint(message![
                        option("changed").choose("add"),
                        " keeps the rows that it gave then, and ",
                        option("changed").choose("replace"),
                        " removes them"
                    ]));
                }
            }
        }
        Ok(plan)
    }

    fn compare(&self, file: &InputFile, taken: &InputRecord, base: &Snapshot) -> Result<InputStatus> {
        const OTHER_OPTIONS: InputStatus = InputStatus::Changed("with other options for its rows or columns");
        const OTHER_CONTENT: InputStatus = InputStatus::Changed("and has changed since");
        let now = InputRecord { content: taken.content, format: taken.format.clone(), ..self.record_of(file) };
        let has_options = taken.has_options_of(&now, self.options.changed);
        if taken.etag == now.etag {
            return Ok(if has_options { InputStatus::Unchanged } else { OTHER_OPTIONS });
        }
        let resources = self.collection.resources();
        let Some(size) = size_of(taken).filter(|&size| size <= file.entry.size && taken.content.is_some()) else {
            return Ok(OTHER_CONTENT);
        };
        if !file.can_be_hashed() || hash_contents(&[(&file.entry, size)], resources)?.pop() != taken.content {
            return Ok(OTHER_CONTENT);
        }
        if size == file.entry.size {
            return Ok(if has_options { InputStatus::Touched(now) } else { OTHER_OPTIONS });
        }
        // One count cannot say where the rows of several sets of options ended.
        if !taken.has_options_of(&now, Some(Changed::Replace)) {
            return Ok(OTHER_OPTIONS);
        }
        // A limit or a sample is of the whole input.
        if self.options.selection.limit.is_some() || self.options.selection.sample.is_some() {
            return Ok(OTHER_CONTENT);
        }
        let mut read = self.read_options(base, base.key());
        let mut rows = file.rows_before(size, &read, resources)?;
        if rows.is_none() && read.rejects.is_none() {
            // The earlier add may have set aside a last record that was cut short, and that is whole by now.
            read.rejects = Some(Rejects::create(&Location::in_memory("rejects"), true)?);
            rows = file.rows_before(size, &read, resources)?;
        }
        Ok(rows.map_or(OTHER_CONTENT, InputStatus::Grown))
    }

    /// What the ledger is to say of a file, but for the hash of its bytes.
    fn record_of(&self, file: &InputFile) -> InputRecord {
        let format = file.format.map_or(OWN_FORMAT.to_owned(), |format| format.to_string());
        InputRecord { options: Vec::from_iter(self.options_hash), ..InputRecord::new(&file.entry, &format) }
    }

    /// Describes files that are among `plan`, once they have been read. The ledger says nothing of a pipe.
    pub(super) fn describe(
        &self,
        files: &[InputFile],
        plan: &InputPlan,
        resources: &Resources,
    ) -> Result<Vec<NewInput>> {
        let files: Vec<&InputFile> = files.iter().filter(|file| !file.is_pipe()).collect();
        // A remote file is not fetched again for its hash. It has one if it was read from start to end.
        let is_local = |file: &InputFile| file.can_be_hashed() && !file.entry.location.is_remote();
        let local: Vec<_> =
            files.iter().filter(|file| is_local(file)).map(|file| (&file.entry, file.entry.size)).collect();
        let mut hashes = hash_contents(&local, resources)?.into_iter();
        let describe = |file: &InputFile| {
            let content = if is_local(file) { hashes.next() } else { file.hash_of_reads() };
            let record = InputRecord { content, ..self.record_of(file) };
            let grown_from = plan.grown_from.get(&record.path).cloned();
            NewInput { record, changed: self.options.changed, grown_from }
        };
        Ok(files.into_iter().map(describe).collect())
    }
}

/// The ledgers of release 0.1 have a local file's size only as the start of its ETag.
fn size_of(input: &InputRecord) -> Option<u64> {
    input.size.or_else(|| u64::from_str_radix(input.etag.split_once('-')?.0, 16).ok())
}
