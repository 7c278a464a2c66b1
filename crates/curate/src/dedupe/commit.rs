//! Marks or deletes the duplicates of a collection, as one commit.
//!
//! Another writer may commit first. If it only added rows or changed other columns, the outcome still holds for the
//! rows that were compared. Otherwise a row that was to stay may be gone, and the search starts again.

use std::cell::RefCell;

use tatami_collection::{Collection, MARKS_LABEL, QueryResult, Snapshot};
use tatami_dataset::{Dataset, column_of_field};
use tatami_runtime::{Error, Result, message, option};

use super::marks::Marks;
use super::outcome::Outcome;
use super::{DedupeJob, Deduped};

/// A search may take hours, so it is not repeated for as long as a busy writer keeps winning.
const MAX_SEARCHES: usize = 5;

impl DedupeJob<'_> {
    /// Sets `column` to null in the rows that stay, and in each other row to the key of the one kept in its place.
    pub fn mark(self, collection: &Collection, column: &str) -> Result<Deduped> {
        let snapshot = collection.snapshot(None)?;
        snapshot.check_may_set(column)?;
        if self.stored_columns(&snapshot).iter().any(|read| read == column) {
            let cause =
                message![option("mark"), format!(" would overwrite column {column:?}, which decides the marks")];
            return Err(Error::usage(cause).at(collection.location()));
        }
        let attempts = Attempts { job: self, latest: RefCell::default() };
        let values_of = |source: &Dataset| -> Result<QueryResult> {
            let marks = Marks::new(column, source, self.options.against.as_ref())?;
            check_holds_marks(source, column)?;
            Ok((marks.schema.clone(), Box::new(marks.batches(attempts.outcome(source)?))))
        };
        let updated = collection.set_from(&values_of, false)?;
        if snapshot.dataset(self.resources).key().is_none() {
            self.resources.note("the collection has no key, so each mark is the _row that the kept row has now");
        }
        attempts.summary(updated.version)
    }

    /// Deletes the rows that do not stay. If there are none, nothing is committed.
    pub fn delete(self, collection: &Collection) -> Result<Deduped> {
        let attempts = Attempts { job: self, latest: RefCell::default() };
        let deleted = collection.delete_chosen(&|source| Ok(attempts.outcome(source)?.duplicates))?;
        attempts.summary(deleted.version)
    }

    /// The columns that hold the fields which decide the result.
    fn stored_columns(self, snapshot: &Snapshot) -> Vec<String> {
        let schema = snapshot.schema();
        let columns = self.options.columns().filter_map(|name| column_of_field(schema, name));
        columns.map(|column| schema.field(column).name().clone()).collect()
    }
}

/// Fails if the column is there, and is the user's own data and not that of an earlier run.
fn check_holds_marks(source: &Dataset, column: &str) -> Result<()> {
    match source.schema().field_with_name(column) {
        Ok(existing) if !existing.metadata().contains_key(MARKS_LABEL) && !existing.data_type().is_null() => {
            let cause = message![option("mark"), format!(" would overwrite column {column:?}, which holds no marks")];
            Err(Error::usage(cause).at(source.location()).with_hint("give it a new name, or drop that column first"))
        }
        _ => Ok(()),
    }
}

struct Attempts<'a> {
    job: DedupeJob<'a>,
    latest: RefCell<Option<Attempt>>,
}

struct Attempt {
    number: usize,
    version: Snapshot,
    outcome: Outcome,
}

impl Attempts<'_> {
    /// The outcome for a version that is about to be changed.
    fn outcome(&self, source: &Dataset) -> Result<Outcome> {
        let version = Snapshot::of(source).ok_or_else(|| Error::internal("a collection's rows have no version"))?;
        let mut latest = self.latest.borrow_mut();
        if let Some(earlier) = &*latest {
            if version.starts_with(&earlier.version, &self.job.stored_columns(version)) {
                return Ok(earlier.outcome.clone());
            }
            if earlier.number == MAX_SEARCHES {
                let cause = format!("other writers changed the rows {MAX_SEARCHES} times, and nothing was committed");
                return Err(Error::limit(cause).at(source.location()).with_hint("run it again when they have ended"));
            }
            self.job.resources.note("another writer changed the rows, so they are compared again");
        }
        let number = latest.take().map_or(1, |earlier| earlier.number + 1);
        let outcome = self.job.run(source)?;
        *latest = Some(Attempt { number, version: version.clone(), outcome: outcome.clone() });
        Ok(outcome)
    }

    fn summary(self, version: u64) -> Result<Deduped> {
        let attempt = self.latest.into_inner().ok_or_else(|| Error::internal("a commit with no search"))?;
        Ok(Deduped { version: Some(version), ..attempt.outcome.summary })
    }
}
