//! Fills a column by calling a function, file by file, so that work that takes days can stop and go on.
//!
//! Each commit gives some files their values and marks those rows as done. Files that are added meanwhile have no mark, and a
//! merge carries the marks over to its rows. The last commit takes all marks away.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch};
use serde::{Deserialize, Serialize};
use tatami_expr::Filter;
use tatami_runtime::{Cancel, Error, ErrorKind, Resources, Result};

use crate::columns::update::Updated;
use crate::commit::edit::Edit;
use crate::commit::protocol::settle;
use crate::format::columns::describe_widenings;
use crate::format::data_file::DataFile;
use crate::format::key_values::digest_bytes;
use crate::format::log::Operation;
use crate::format::progress::{BackfillId, Progress};
use crate::read::snapshot::Snapshot;
use crate::rewrite::new_parts::{NewParts, note_stale_vectors};
use crate::store::collection::Collection;
use crate::store::object::{ObjectId, ObjectRef};
use crate::store::record::{decode, encode};
use crate::store::signing_key::KEY_VARIABLE;

const DEFAULT_BATCH_ROWS: usize = 1024;
const DEFAULT_COMMIT_AFTER: Duration = Duration::from_secs(10 * 60);
/// A file is given up when other writers have spoilt its values this often. A rule of thumb.
const MAX_TRIES: u32 = 20;
/// What the values are called in errors.
pub(super) const INPUT: &str = "the function";

/// Makes a value for each row of a batch.
pub type BatchFunction<'a> = dyn FnMut(&RecordBatch) -> Result<ArrayRef> + 'a;

/// What a backfill writes and reads. One that is the same but for its last two fields resumes where an earlier one stopped.
#[derive(Clone, Debug)]
pub struct Backfill {
    /// The column to add or overwrite.
    pub column: String,
    /// The columns that the function is given, in order.
    pub columns: Vec<String>,
    /// Only these rows get a value.
    pub filter: Option<Filter>,
    /// Stands for the function. Under another name, all rows are done anew.
    pub name: String,
    /// The most rows that the function is given at once.
    pub batch_rows: usize,
    /// The values of a file that takes longer than this are committed in steps.
    pub commit_after: Duration,
}

/// One file's values: written, but not committed.
#[doc(hidden)]
#[derive(Serialize, Deserialize)]
pub struct StagedValues {
    pub(super) parts: NewParts,
    /// A record of the file's rows that are done with these; `None` if all are.
    pub(super) some_rows: Option<ObjectRef>,
    pub(super) is_signed: bool,
}

/// What came of working on one file.
#[doc(hidden)]
#[derive(Default)]
pub struct StageOutcome {
    /// `None` if another writer has done or replaced the file, or if the function failed at once.
    pub values: Option<StagedValues>,
    /// Why the function stopped. What it had made until then is worth committing all the same.
    pub failure: Option<Error>,
}

impl StagedValues {
    fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.parts.objects().chain(self.some_rows.map(|stored| stored.id))
    }

    /// A short description, to send to the process that commits it.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }

    /// Reads what [`StagedValues::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }
}

/// What the process that drives a backfill keeps track of.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct BackfillState {
    has_begun: bool,
    /// How often each file has been handed out since its last commit.
    tries: HashMap<ObjectId, u32>,
    /// What it has done so far.
    pub updated: Updated,
}

impl Collection {
    /// Gives rows the values that `function` makes of them, with a commit for each file. It ends when no row is left,
    /// those that other writers add meanwhile included. If it fails or is cancelled, it first commits the values so far.
    pub fn backfill(&self, backfill: &Backfill, function: &mut BatchFunction<'_>) -> Result<Updated> {
        let mut state = BackfillState::default();
        loop {
            let files = backfill.pending(self, &mut state)?;
            if files.is_empty() {
                return Ok(state.updated);
            }
            for file in files {
                let StageOutcome { values, failure } = backfill.stage(self, &file, function)?;
                let committed = self.to_the_end(|this| backfill.commit(this, Vec::from_iter(values), &mut state));
                failure.map_or(committed, Err)?;
            }
        }
    }

    /// Runs `work` even if the job is cancelled, before or meanwhile. A function's values may have taken long, or been
    /// paid for, so those that are there are stored and committed.
    pub(super) fn to_the_end<T>(&self, work: impl FnOnce(&Self) -> T) -> T {
        let resources = Resources { cancel: Cancel::default(), ..self.resources.clone() };
        resources.cancel.clone().scope(|| work(&Self { resources, ..self.clone() }))
    }
}

impl Backfill {
    /// For all rows.
    pub fn new(column: &str, columns: &[&str], name: &str) -> Self {
        let columns = columns.iter().map(|&name| name.to_owned()).collect();
        Self {
            column: column.to_owned(),
            columns,
            filter: None,
            name: name.to_owned(),
            batch_rows: DEFAULT_BATCH_ROWS,
            commit_after: DEFAULT_COMMIT_AFTER,
        }
    }

    /// The files that have rows left to do. If there are none, it ends the backfill.
    #[doc(hidden)]
    pub fn pending(&self, collection: &Collection, state: &mut BackfillState) -> Result<Vec<String>> {
        let mut pending = Vec::new();
        let (latest, _) = collection.snapshot(None)?.transact(Operation::Set, |edit| {
            let base = edit.base;
            let id = self.id(base)?;
            let has_rows = |file| Ok(!self.rows_to_do(base, file, &id)?.to_do.is_empty());
            let has_rows = collection.io_resources().map(base.data_files(), has_rows)?;
            pending =
                base.data_files().iter().zip(has_rows).filter(|(_, has)| *has).map(|(file, _)| file.id()).collect();
            Ok((pending.is_empty() && edit.forget_progress(&|other| *other == id)).then_some(()))
        })?;
        if !std::mem::replace(&mut state.has_begun, true) && !pending.is_empty() {
            let id = self.id(&latest)?;
            let begun = latest.data_files().iter().filter(|file| progress_of(file, &id).is_some()).count();
            if begun > 0 {
                let total = latest.data_files().len();
                collection.resources.note(format_args!("resuming: an earlier run got to {begun} of {total} files"));
            }
        }
        state.updated.version = latest.version();
        for file in &pending {
            let tries = state.tries.entry(*file).or_default();
            *tries += 1;
            if *tries > MAX_TRIES {
                return Err(Error::limit(format_args!(
                    "other writers have changed its columns {MAX_TRIES} times meanwhile"
                ))
                .at(collection.locate(*file))
                .with_hint("the same call resumes"));
            }
        }
        Ok(pending.iter().map(ToString::to_string).collect())
    }

    /// Writes the values of a [pending](Self::pending) file, or its next ones.
    #[doc(hidden)]
    pub fn stage(&self, collection: &Collection, file: &str, function: &mut BatchFunction<'_>) -> Result<StageOutcome> {
        let base = collection.snapshot(None)?;
        base.check_writable()?;
        let id = ObjectId::parse(file);
        let Some(file) = base.data_files().iter().find(|file| Some(file.id()) == id) else {
            return Ok(StageOutcome::default());
        };
        match self.write(&base, file, function) {
            Err(error) if error.kind() == ErrorKind::NotFound && base.is_overtaken_by_vacuum()? => {
                Ok(StageOutcome::default())
            }
            outcome => outcome,
        }
    }

    /// Commits those of `staged` that other writers have not spoilt, as one version. The others stay pending.
    #[doc(hidden)]
    pub fn commit(&self, collection: &Collection, staged: Vec<StagedValues>, state: &mut BackfillState) -> Result<()> {
        if staged.is_empty() {
            return Ok(());
        }
        let base = collection.snapshot(None)?;
        let draft = base.draft();
        draft.claim(staged.iter().flat_map(StagedValues::objects));
        let mut widenings = Vec::new();
        let outcome = base.transact(Operation::Set, |edit| {
            let mut attached = Vec::new();
            for staged in &staged {
                if self.attach(edit, staged)? {
                    attached.push(&staged.parts);
                }
            }
            widenings = describe_widenings(edit.base.schema(), &edit.state.columns.schema);
            Ok((!attached.is_empty()).then_some(attached))
        });
        let (latest, attached) = settle(draft, outcome)?;
        widenings.iter().for_each(|widening| collection.resources.note(widening));
        state.updated.version = latest.version();
        let attached = attached.unwrap_or_default();
        note_stale_vectors(attached.iter().map(|parts| parts.stale_vectors).sum(), &collection.resources);
        for parts in attached {
            state.updated.rows += parts.rows;
            state.tries.remove(&parts.source.id());
        }
        Ok(())
    }

    fn attach(&self, edit: &mut Edit<'_>, staged: &StagedValues) -> Result<bool> {
        let StagedValues { parts, some_rows, is_signed } = staged;
        let base = edit.base;
        if *is_signed != base.collection().is_signed {
            let cause = format!("only some of the table's writers have {KEY_VARIABLE}");
            return Err(Error::input(cause).at(&base.collection().root));
        }
        let Some(index) = edit.files.iter().position(|file| file.id() == parts.source.id()) else { return Ok(false) };
        if !parts.fit(base, &edit.files[index])? {
            return Ok(false);
        }
        match base.check_not_condemned(&staged.objects().collect::<HashSet<_>>()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            checked => checked?,
        }
        // This also takes away any earlier mark of this backfill.
        parts.attach(edit, index, INPUT)?;
        edit.files[index].parts_mut().progress.push(Progress { backfill: self.id(base)?, some_rows: *some_rows });
        Ok(true)
    }

    /// The columns that the function is given, or that hold the fields that it is given.
    pub(super) fn columns_read(&self, table: &Snapshot) -> Result<Vec<String>> {
        let projection = table.dataset_of(&[], &table.collection().resources).projection(Some(&self.columns))?;
        if projection.stored().count() < self.columns.len() || self.columns.is_empty() {
            return Err(Error::usage("the function needs one or more of the collection's own columns"));
        }
        Ok(projection.stored().map(|column| table.schema().field(column).name().clone()).collect())
    }

    /// It also checks the backfill against the table.
    pub(super) fn id(&self, table: &Snapshot) -> Result<BackfillId> {
        table.check_has_named_columns()?;
        table.check_name(&self.column)?;
        table.check_values_may_change(&self.column, "overwritten")?;
        let read = self.columns_read(table)?;
        let mut columns = vec![self.column.clone()];
        // A function of the column's own values must not run twice on a row, whatever else changes.
        if !read.contains(&self.column) {
            columns.extend(read);
        }
        let described = encode(&(&self.name, &self.columns, self.filter.as_ref().map(ToString::to_string)))?;
        Ok(BackfillId { hash: digest_bytes(&described), columns })
    }
}

pub(super) fn progress_of<'a>(file: &'a DataFile, id: &BackfillId) -> Option<&'a Progress> {
    file.parts().progress.iter().find(|progress| progress.backfill == *id)
}

impl Edit<'_> {
    /// Takes away the marks of some backfills, and says whether there were any.
    pub fn forget_progress(&mut self, is_over: &dyn Fn(&BackfillId) -> bool) -> bool {
        let mut has_changed = false;
        for file in &mut self.files {
            if file.parts().progress.iter().any(|progress| is_over(&progress.backfill)) {
                file.parts_mut().progress.retain(|progress| !is_over(&progress.backfill));
                has_changed = true;
            }
        }
        has_changed
    }
}
