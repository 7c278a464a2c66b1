//! Marks or deletes the duplicates of a collection, as one commit.
//!
//! Another writer may commit first. If it only added rows or changed other columns, the outcome still holds for the
//! rows that were compared. Otherwise a row that was to stay may be gone, and the search starts again.

use std::cell::RefCell;

use arrow::datatypes::DataType;
use tatami_collection::{Collection, QueryResult, Snapshot};
use tatami_dataset::{Dataset, column_of_field};
use tatami_runtime::{Error, Result, message, option};

use super::marks::Marks;
use super::outcome::Outcome;
use super::{DedupeJob, Deduped};
use crate::columns::is_text;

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
            check_holds_marks(source, &marks)?;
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

/// A column of another type is not that of an earlier run, but the user's own data.
fn check_holds_marks(source: &Dataset, marks: &Marks) -> Result<()> {
    let mark = marks.schema.field(1);
    let Ok(existing) = source.schema().field_with_name(mark.name()) else { return Ok(()) };
    let theirs = existing.data_type();
    let ours = mark.data_type();
    let are_both = |is: fn(&DataType) -> bool| is(ours) && is(theirs);
    if theirs == ours
        || theirs.is_null()
        || are_both(is_text)
        || are_both(DataType::is_integer)
        || are_both(DataType::is_nested)
    {
        return Ok(());
    }
    let cause = format!("column {:?} holds {theirs}, and the marks are {ours}", mark.name());
    Err(Error::usage(cause).at(source.location()).with_hint(message!["give ", option("mark"), " a new name"]))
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
